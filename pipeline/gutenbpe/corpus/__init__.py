"""Books and other text: mirrors, decoding, markers, sections and splits."""
