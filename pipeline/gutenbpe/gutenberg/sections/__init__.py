"""Finding a book's chapters or stories."""
