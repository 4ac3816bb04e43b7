"""From the bytes of a Project Gutenberg file to its header and body."""
