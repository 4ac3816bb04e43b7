"""Gets a rebuild its books: from a mirror outside the workspace, or else on the builder's word."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from gutenbpe.audit.claim import Claim
from gutenbpe.audit.links import Link, Status, Witness, check_file
from gutenbpe.audit.naming import Header
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import read_bytes
from gutenbpe.gutenberg.guess import Guess
from gutenbpe.gutenberg.guessing import fit
from gutenbpe.gutenberg.mirrors import FolderMirror, Mirror, Sources, Store
from gutenbpe.gutenberg.record import header_facts
from gutenbpe.gutenberg.sample import SAMPLE_BOOK
from gutenbpe.stages.download import Failure, ask, explain
from gutenbpe.workspace.params import SAMPLE_EBOOK, Book
from gutenbpe.workspace.paths import Workspace, hold_open

DRIFT = "the mirror has rewritten the boilerplate; the body is the same"


@dataclass
class Answers:
    """What became known of each download, beyond the bytes that the rebuild uses."""

    links: dict[str, Link] = field(default_factory=dict)
    headers: dict[int, Header] = field(default_factory=dict)
    """Those on the mirror, for the books that it has under other boilerplate."""

    def applied_to(self, link: Link) -> Link:
        """A fault in the file itself comes before what the mirror said of it."""
        if (answer := self.links.get(link.path)) is None or link.status.is_broken:
            return link
        link = replace(link, witness=answer.witness)
        return link if answer.status is Status.OK else link.marked(answer.status, answer.detail)


def fetch_books(
    here: Workspace, scratch: Workspace, claim: Claim, guesses: dict[int, Guess]
) -> Answers:
    """Do the download stage's work in `scratch`. It raises for the books that nobody has."""
    store, answers, failures = Store(scratch.store_dir), Answers(), []
    recorded = {b["gutenberg_ebook"]: b["source_sha256"] for b in claim.provenance["books"]}
    mirrors = [mirror for mirror in Sources.outside() if not _is_the_builders(mirror, here)]
    books = [book for book in claim.params.books if book.ebook != SAMPLE_EBOOK]
    outcomes = list(ask(mirrors, store, guesses, books))
    for sample in (book for book in claim.params.books if book.ebook == SAMPLE_EBOOK):
        ours = store.put(read_bytes(SAMPLE_BOOK))
        other = Failure(sample, "it is not the sample that this gutenbpe has", saw_a_copy=False)
        outcomes.append((sample, ours if ours == recorded[SAMPLE_EBOOK] else other))
    hold_open(scratch.raw_dir)
    for book, outcome in outcomes:
        sha256 = recorded[book.ebook]
        link = Link("download", scratch.relative(scratch.raw(book.ebook)), Status.OK)
        if isinstance(outcome, Failure):
            if (used := _stand_in(here, store, guesses, book, sha256)) is None:
                failures.append(outcome)
                continue
            link = _unconfirmed(link, outcome)
        else:
            used, is_sample = outcome, book.ebook == SAMPLE_EBOOK
            link = replace(link, witness=Witness.PACKAGE if is_sample else Witness.MIRROR)
            if outcome != sha256:
                fitted = fit(store.get(outcome) or b"", guesses[book.ebook], book.body_sha256)
                answers.headers[book.ebook] = header_facts(*fitted)
                if _keeps_its_own(here, store, claim, book, sha256):
                    used, link = sha256, link.marked(Status.DRIFTED, DRIFT)
        store.link(used, scratch.raw(book.ebook))
        answers.links[link.path] = link
    if failures:
        raise GutenbpeError(explain(failures, not any(mirror.reached for mirror in mirrors)))
    return answers


def _is_the_builders(mirror: Mirror, here: Workspace) -> bool:
    """Pointing GUTENBERG_MIRROR at the workspace's mirror/ gives no second opinion."""
    own = here.local_mirror
    is_linked = own.is_symlink()  # then it is mirror/ that points at the outside one
    return not (mirror.is_remote or is_linked) and (
        Path(mirror.name).resolve().is_relative_to(own.resolve())
    )


def _unconfirmed(link: Link, failure: Failure) -> Link:
    link = replace(link, witness=Witness.BUILDER)
    if failure.saw_a_copy:
        detail = (
            "the mirror has other text than the builder's copy, from which the rest was rebuilt: "
            "one of them was edited, or Project Gutenberg has corrected the book since"
        )
        return link.marked(Status.CHANGED, detail)
    reason = failure.reason or "GUTENBERG_MIRROR is the workspace's own mirror/"
    return link.marked(Status.UNCHECKED, f"taken on the builder's word: {reason}")


def _stand_in(
    here: Workspace, store: Store, guesses: dict[int, Guess], book: Book, sha256: str
) -> str | None:
    """Store the builder's own copy, if there is one, and give its hash."""
    if _take(store, sha256, here.raw(book.ebook), here.local_mirror / book.path):
        return sha256
    ((_, found),) = ask([FolderMirror(here.local_mirror)], store, guesses, [book])
    return None if isinstance(found, Failure) else found


def _keeps_its_own(here: Workspace, store: Store, claim: Claim, book: Book, sha256: str) -> bool:
    """Whether the builder's copy is used, though the mirror has the same text in another file.

    The mirror's file would do, unless drift is refused or the build itself began with a drifted
    file. One that was saved in mirror/ is such, and one that was edited in data/raw is not.
    """
    saved = here.local_mirror / book.path
    if sha256 != book.source_sha256:
        return _take(store, sha256, saved)
    refuses = claim.params.strip.on_source_drift == "refuse"
    return refuses and _take(store, sha256, saved, here.raw(book.ebook))


def _take(store: Store, sha256: str, *files: Path) -> bool:
    """Store the first of the files that has this hash."""
    for file in files:
        if check_file("", file.parent, file.name, sha256).status is Status.OK:
            return store.put(read_bytes(file)) == sha256
    return False
