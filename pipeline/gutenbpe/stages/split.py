"""The split stage: bodies and the user's files become train, val and test."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from operator import attrgetter

from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import atomic_write, read_bytes, write_json
from gutenbpe.common.progress import progress
from gutenbpe.corpus.curate.cutting import cut_sections
from gutenbpe.corpus.curate.outline import Outline, read_outlines
from gutenbpe.corpus.document import Document
from gutenbpe.corpus.sections.find import MUCH_FRONT_MATTER
from gutenbpe.corpus.splits.dealing import Dealer, Dealt, some
from gutenbpe.corpus.splits.index import write_split
from gutenbpe.corpus.splits.rules import Fractions, Names
from gutenbpe.parallel.ordered import ordered_map
from gutenbpe.stages import files
from gutenbpe.workspace.params import Params, SplitParams
from gutenbpe.workspace.paths import SPLITS, Workspace, hold_open


def run(ws: Workspace, params: Params, replay: Iterable[str] = ()) -> None:
    """`replay` gives the splits that an earlier run drew from the paths of the user's files."""
    ebooks = ws.clean_ebooks()
    if not ebooks and not params.files:
        raise GutenbpeError(
            "there is no text yet; add books with `gutenbpe add N`, "
            "or list your own under `files` in params.yaml"
        )
    rule = _rule(params.split, replay)
    with ExitStack() as stack:
        writers = {
            split: stack.enter_context(
                write_split(ws.split_text(split), ws.split_index(split), edited=params.curate.is_on)
            )
            for split in SPLITS
        }
        dealt = _documents(ws, params, len(ebooks), rule)
        if params.curate.duplicates != "keep":
            dealt = stack.enter_context(_without_duplicates(ws, params, dealt))
        advance = stack.enter_context(progress("split", unit=" documents"))
        for split, document in dealt:
            writers[split].add(document)
            advance(1)
        _check_filled({split: writer.documents for split, writer in writers.items()}, params, rule)
    if params.curate.duplicates == "keep":
        ws.duplicates.unlink(missing_ok=True)
    if params.files:
        drawn = rule.by_path if isinstance(rule, Fractions) else ()
        digits = "".join(str(SPLITS.index(split)) for split in drawn)
        write_json(ws.dealt_by_path, {"version": 1, "splits": digits})
    else:
        ws.dealt_by_path.unlink(missing_ok=True)
    hold_open(ws.baselines_dir)


@contextmanager
def _without_duplicates(ws: Workspace, params: Params, dealt: Dealt) -> Iterator[Dealt]:
    from gutenbpe.corpus.curate.duplicates.drop import drop_duplicates

    def is_fixed(document: Document) -> bool:
        return document.split in ("val", "test")

    scratch = ws.duplicates_scratch
    shutil.rmtree(scratch, ignore_errors=True)  # a killed run leaves it
    scratch.mkdir()
    try:
        with atomic_write(ws.duplicates) as record:
            yield drop_duplicates(dealt, is_fixed, scratch, record)
    finally:
        shutil.rmtree(scratch)


def _rule(split: SplitParams, replay: Iterable[str]) -> Names | Fractions:
    if split.by == "name":
        return Names(split.shares)
    return Fractions(split.shares, split.seed, replay)


def _documents(ws: Workspace, params: Params, books: int, rule: Names | Fractions) -> Dealt:
    dealer = Dealer(rule, books=books, keep_whole=params.split.by == "book")
    readers = files.readers(ws, params)
    shortened = []
    cut = partial(_sections, ws, params.split)
    for sections, above in ordered_map(cut, read_outlines(ws.outlines), size=attrgetter("size")):
        if above > MUCH_FRONT_MATTER:
            shortened.append(f"{above:.0%} of ebook {sections[0].source}")
        yield from dealer.deal_book(sections)
    if shortened:
        warn(
            f"text above the first heading is in no split, and that is {some(shortened)}; "
            "split.headings can give a book an expression of its own"
        )
    for position, entry in enumerate(params.files):
        documents = files.read_checked(ws, entry, position, readers[position])
        yield from dealer.deal_files(documents, entry.path, ws.root, entry.kind, entry.split)
    dealer.check_names()


def _sections(ws: Workspace, split: SplitParams, outline: Outline) -> tuple[list[Document], float]:
    if split.by == "name":
        _refuse_repeated_names(outline, split)
    body = read_bytes(path := ws.clean(outline.ebook))
    if len(body) != outline.size:
        raise GutenbpeError(f"{path} does not match {ws.outlines}; `dvc repro` writes both again")
    return cut_sections(body, outline)


def _refuse_repeated_names(outline: Outline, split: SplitParams) -> None:
    first_lines: dict[str, int] = {}
    for name, line in outline.sections:
        if (first := first_lines.setdefault(name, line)) != line:
            raise GutenbpeError(
                f"section {name} is repeated in ebook {outline.ebook}, on lines {first} and {line} "
                f"of its body; make {split.heading_key(outline.ebook)} stricter, or set split.by "
                "to section"
            )


def _check_filled(documents: Mapping[str, int], params: Params, rule: Names | Fractions) -> None:
    if not (params.split.val or documents["val"]):
        raise GutenbpeError("the entries of `files` with `split: val` hold no text; add some")
    empty = [split for split in params.split.shares if not documents[split]]
    if not empty:
        return
    keys = " and ".join(f"split.{split}" for split in empty)
    if isinstance(rule, Names):
        raise GutenbpeError(f"{keys} would be empty; name something that holds text")
    total = sum(documents.values())
    ways = ["add books or files"]
    if total >= len(params.split.shares):
        ways.insert(0, f"raise {keys}")
    if params.split.by == "book":
        ways.insert(0, "set split.by to section")
    if (seed := rule.seed_that_fills()) is not None:
        ways.insert(0, f"set split.seed to {seed}")
    if total < len(params.split.shares) and not params.files:
        ways.insert(0, "give split.heading an expression that finds more sections")
    raise GutenbpeError(
        f"{keys} would be empty, with {total} document{'s' * (total != 1)} to share out; "
        f"{', or '.join(ways)}"
    )
