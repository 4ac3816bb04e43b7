"""`gutenbpe strip`: print a book's body."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import stable_read
from gutenbpe.corpus.books.decoding import recorded_name, warn_of_guesses
from gutenbpe.corpus.books.replay import MAX_BOOK_BYTES
from gutenbpe.corpus.books.strip import strip_book

credits_option = click.option(
    "--credits",
    type=click.Choice(["drop", "keep"]),
    default="drop",
    show_default=True,
    help="What to do with the credits, notes and closing line inside the markers.",
)


def _known_encoding(
    context: click.Context, option: click.Parameter, name: str | None
) -> str | None:
    try:
        return None if name is None else recorded_name(name)
    except GutenbpeError as error:
        raise click.BadParameter(str(error)) from None


encoding_option = click.option(
    "--encoding",
    metavar="NAME",
    callback=_known_encoding,
    help="Read the book in this encoding, such as windows-1250, rather than guess.",
)


@contextmanager
def book_bytes(file: str) -> Iterator[bytes]:
    """Yield a file's bytes, and name the file in any error about them.

    One byte past the limit is enough to refuse a file, however large it is.
    """
    if file == "-":
        raw = sys.stdin.buffer.read(MAX_BOOK_BYTES + 1)
    else:
        with stable_read(file) as stream:
            raw = stream.read(MAX_BOOK_BYTES + 1)
    try:
        yield raw
    except GutenbpeError as error:
        raise GutenbpeError(f"{'standard input' if file == '-' else file}: {error}") from None


@click.command("strip")
@click.argument("file")
@credits_option
@encoding_option
def command(file: str, credits: str, encoding: str | None) -> None:
    """Print a Project Gutenberg book without its header and licence.

    The output is UTF-8 with LF line endings. FILE may be - for standard input.
    """
    with book_bytes(file) as raw:
        book = strip_book(raw, credits=credits, encoding=encoding)
    warn_of_guesses({} if encoding else {file: book.encoding})
    click.echo(book.body.encode(), nl=False)
