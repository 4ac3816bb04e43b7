"""`gutenbpe add`: download books, guess how to read them, and pin them."""

import click

from gutenbpe.cli.books import encoding_option
from gutenbpe.gutenberg.catalog import Selection
from gutenbpe.stages.add import add_books
from gutenbpe.stages.entries import accept_corrections
from gutenbpe.workspace.paths import Workspace


@click.command("add")
@click.argument("ebooks", nargs=-1, type=click.IntRange(0, 999_999_999), metavar="[EBOOK]...")
@click.option("--update", is_flag=True, help="Fetch and guess again, and accept any change.")
@click.option("--accept", is_flag=True, help="Pin what your corrections to guesses.yaml give.")
@click.option("--catalog", is_flag=True, help="Select texts from Project Gutenberg's catalog.")
@click.option("--language", multiple=True, metavar="CODE", help="Such as en. May be repeated.")
@click.option("--author", multiple=True, metavar="WORDS", help="Of a name. May be repeated.")
@click.option("--subject", multiple=True, metavar="WORDS", help="Of a subject. May be repeated.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N matches.")
@encoding_option
def add_command(
    ebooks: tuple[int, ...],
    update: bool,
    accept: bool,
    catalog: bool,
    language: tuple[str, ...],
    author: tuple[str, ...],
    subject: tuple[str, ...],
    limit: int | None,
    encoding: str | None,
) -> None:
    """Download books by ebook number, pin them, and write their entries in guesses.yaml.

    GUTENBERG_MIRROR, a folder or a URL, replaces the default sources.
    """
    selection = Selection(language, author, subject, limit)
    if not catalog and selection != Selection():
        raise click.UsageError("--language, --author, --subject and --limit need --catalog")
    if encoding and (accept or catalog):
        raise click.UsageError(
            "--encoding is for books that you name, without --accept or --catalog"
        )
    if accept:
        if update or catalog:
            raise click.UsageError("--accept guesses nothing, so it takes no --update or --catalog")
        accept_corrections(Workspace.find(), ebooks, click.echo)
        return
    if not catalog and not ebooks:
        raise click.UsageError("give ebook numbers, as in `gutenbpe add 11 43`, or --catalog")
    ws = Workspace.find()
    add_books(
        ws, ebooks, selection if catalog else None, update=update, encoding=encoding, say=click.echo
    )
