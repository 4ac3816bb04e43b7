"""Printing text that came from a book, a file name or someone else's provenance."""


def printable(text: str) -> str:
    """Spell out control characters, which could redraw the terminal or forge a line of output."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
