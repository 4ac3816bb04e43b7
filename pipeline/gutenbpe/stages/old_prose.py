"""Finding the pinned books whose first section begins below some of their text."""

from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import read_bytes
from gutenbpe.gutenberg.guess import Guess
from gutenbpe.gutenberg.guessing import fit
from gutenbpe.gutenberg.mirrors import Store
from gutenbpe.gutenberg.replay import section_starts
from gutenbpe.gutenberg.sections.choose import has_text_above
from gutenbpe.workspace.guesses import read_guesses
from gutenbpe.workspace.params import Book, Params
from gutenbpe.workspace.paths import Workspace
from gutenbpe.workspace.pins import all_books


def warn_of_lost_prose(ws: Workspace, params: Params) -> None:
    """Name those books, and the command that mends them. Nothing is changed or downloaded."""
    guesses = read_guesses(ws)
    losing, unread = [], []
    for book in all_books(ws, params):
        guess = guesses.get(book.ebook)
        if guess and guess.sections and params.split.heading_of(book.ebook) == "auto":
            try:
                losing += [str(book.ebook)] if _loses_prose(ws, book, guess) else []
            except (OSError, GutenbpeError):
                unread.append(str(book.ebook))
    if losing:
        warn(
            f"ebook {', '.join(losing)}: text above the first chapter, such as a preface, is in no "
            f"split. To take it in, run `gutenbpe add --update {' '.join(losing)}`, which guesses "
            f"again and so replaces any corrections of yours in {ws.guesses_file.name}"
        )
    if unread:
        warn(
            f"ebook {', '.join(unread)} could not be checked for text that is in no split, as the "
            "pinned text is not here; run `dvc pull` or `dvc repro download`, and upgrade again"
        )


def _loses_prose(ws: Workspace, book: Book, guess: Guess) -> bool:
    download = ws.raw(book.ebook) if ws.raw(book.ebook).exists() else ws.local_mirror / book.path
    raw = Store(ws.store_dir).get(book.source_sha256) or read_bytes(download)
    decoded, placed = fit(raw, guess, book.body_sha256)
    first = min(section_starts(placed.sections or {}, placed.kept).values(), default=1)
    return has_text_above(decoded.take(placed.kept), first - 1)
