"""What the commands other than `stage` do to a workspace."""
