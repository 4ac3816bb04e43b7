"""`gutenbpe sections`: list a book's chapters or stories."""

import click

from gutenbpe.cli.strip import book_bytes, credits_option, encoding_option
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import json_bytes
from gutenbpe.corpus.books.decoding import warn_of_guesses
from gutenbpe.corpus.books.strip import strip_if_marked
from gutenbpe.corpus.document import Position, SourceMap
from gutenbpe.corpus.sections.find import find_sections


@click.command("sections")
@click.argument("file")
@click.option(
    "--heading",
    default="auto",
    show_default=True,
    metavar="EXPRESSION",
    help="A regular expression for heading lines; its first group names the section.",
)
@credits_option
@encoding_option
def command(file: str, heading: str, credits: str, encoding: str | None) -> None:
    """Print a book's chapters or stories as a JSON list.

    FILE is a Project Gutenberg download, or text that is clean already; - is standard input.
    Each section has the name that params.yaml calls it by, its title, the line of FILE that its
    heading is on, and its size in bytes.
    """
    with book_bytes(file) as raw:
        book = strip_if_marked(raw, credits=credits, encoding=encoding)
        if not book.body.strip():
            raise GutenbpeError("there is no text in it")
        sections = find_sections(book.body, heading)
        if not sections:
            raise GutenbpeError(
                f"no line matches the heading expression {heading!r}; "
                "it is tried on one line at a time, and without --heading they are found for you"
            )
    warn_of_guesses({} if encoding else {file: book.encoding})
    source_map = SourceMap.of_kept(book.kept)
    listing = [
        {
            "name": section.name,
            "title": section.title,
            "line": source_map.line_at(Position(section.heading_line)),
            "bytes": len(book.body[section.start : section.end].encode()),
        }
        for section in sections
    ]
    click.echo(json_bytes(listing), nl=False)
