"""What every layer needs: the error type, safe file access and progress bars."""
