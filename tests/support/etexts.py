"""The parts of a made-up Project Gutenberg file."""

from gutenbpe.gutenberg import strip as decoding
from gutenbpe.gutenberg.strip import strip_book

HEAD = """The Project Gutenberg eBook of The Ferry

This eBook is for the use of anyone anywhere at no cost.

Title: The Ferry

Author: A. Writer

Release Date: May 1, 2001 [eBook #42]

Language: English

"""
START = "*** START OF THE PROJECT GUTENBERG EBOOK THE FERRY ***\n"
END = "*** END OF THE PROJECT GUTENBERG EBOOK THE FERRY ***\n"
LICENCE = """Updated editions will replace the previous one.

*** START: FULL LICENSE ***

Terms that share no wording with anything.

*** END: FULL LICENSE ***

Write to us:

See www.gutenberg.org to hear about new eBooks.
"""
SMALL_PRINT = """***START**THE SMALL PRINT!**FOR PUBLIC DOMAIN ETEXTS**START***
Terms, at length.

More terms.

*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*Ver.04.29.93*END*
"""
OLD_HEAD = """**The Project Gutenberg Etext of The Ferry, by A. Writer**

Copyright laws are changing all over the world.

March, 1994  [Etext #42]

"""
CLOSING = "End of the Project Gutenberg EBook of The Ferry, by A. Writer\n"
TEXT = "THE FERRY\n\n" + "The ferry left at six, and nobody was on it but the cook.\n" * 6
MORE = "It came back at nine.\n"


def book(text=TEXT, *, head=HEAD, start=START, end=END, tail="\n" + LICENCE):
    return head + start + text + end + tail


def strip(text, **options):
    """Strip, and check that the record accounts for every line and for exactly the body."""
    result = strip_book(text if isinstance(text, bytes) else text.encode(), **options)
    raw = text if isinstance(text, bytes) else text.encode()
    lines = decoding.decode_book(raw).text.removesuffix("\n").split("\n")
    ranges = sorted(result.kept + [(cut.first_line, cut.last_line) for cut in result.dropped])
    covered = [line for first, last in ranges for line in range(first, last + 1)]
    assert covered == list(range(1, len(lines) + 1))
    kept = [line for first, last in result.kept for line in lines[first - 1 : last]]
    assert result.body == "".join(f"{line}\n" for line in kept)
    return result


def filled(text):
    return [line for line in text.split("\n") if line]
