"""Project Gutenberg's books: mirrors, stripping, rights and chapters."""
