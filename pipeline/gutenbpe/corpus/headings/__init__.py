"""Finding a book's chapters or stories as a reader would; `choose.py` is the way in."""
