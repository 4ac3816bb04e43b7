"""The split stage: bodies and the user's files become train, val and test."""

import shutil
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from operator import attrgetter
from pathlib import Path

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import read_bytes, write_json
from gutenbpe.common.parallel import ordered_map
from gutenbpe.common.terminal import progress
from gutenbpe.corpus.dealing import Dealer, Dealt, Fractions, Names
from gutenbpe.corpus.document import Document
from gutenbpe.corpus.edits import Outline, cut_sections, read_outlines
from gutenbpe.corpus.ledger_check import verify_ledger
from gutenbpe.corpus.splits import write_split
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
    dealer = Dealer(rule, books=len(ebooks), keep_whole=params.split.by == "book")
    scratch = ws.duplicates_scratch
    shutil.rmtree(scratch, ignore_errors=True)  # a killed run leaves it
    scratch.mkdir(parents=True)
    try:
        _write_splits(ws, params, dealer, scratch)
    finally:
        shutil.rmtree(scratch)
    if params.files:
        drawn = rule.by_path if isinstance(rule, Fractions) else ()
        digits = "".join(str(SPLITS.index(split)) for split in drawn)
        write_json(ws.dealt_by_path, {"version": 1, "splits": digits})
    else:
        ws.dealt_by_path.unlink(missing_ok=True)
    hold_open(ws.baselines_dir)


def _write_splits(ws: Workspace, params: Params, dealer: Dealer, scratch: Path) -> None:
    """Write the splits and the ledger, and then check each against the other."""
    dealt, drops_copies = _documents(ws, params, dealer), params.curate.duplicates != "keep"
    record, dropped = scratch / "record", scratch / "dropped"
    if drops_copies:
        from gutenbpe.corpus.duplicates.drop import Rules, drop_duplicates

        rules = Rules(
            near=params.curate.duplicates == "near",
            nfc=params.train.normalizer == "nfc",
            copyrighted=[book.ebook for book in read_outlines(ws.outlines) if book.copyrighted],
        )
        dealt = drop_duplicates(dealt, rules, scratch, record, dropped)
    paths = {split: (ws.split_text(split), ws.split_index(split)) for split in SPLITS}
    with ExitStack() as stack:
        writers = {
            split: stack.enter_context(write_split(*paths[split], edited=params.curate.is_on))
            for split in SPLITS
        }
        advance = stack.enter_context(progress("split", unit=" documents"))
        for split, document in dealt:
            writers[split].add(document)
            advance(1)
        _check_filled(
            {split: each.documents for split, each in writers.items()}, params, dealer.rule
        )
    if drops_copies:
        record.replace(ws.duplicates)
    else:
        ws.duplicates.unlink(missing_ok=True)
    kept = {split: sum(run.bytes for run in writer.runs) for split, writer in writers.items()}
    summary = dealer.ledger.write(ws.ledger, kept, ws.duplicates if drops_copies else None)
    verify_ledger(ws.ledger, paths, dealer.ledger.sizes, dropped)
    for line in summary:
        print(line, file=sys.stderr)


def _rule(split: SplitParams, replay: Iterable[str]) -> Names | Fractions:
    if split.by == "name":
        return Names(split.shares)
    return Fractions(split.shares, split.seed, replay)


def _documents(ws: Workspace, params: Params, dealer: Dealer) -> Dealt:
    readers, ledger = files.readers(ws, params), dealer.ledger
    is_lone = len(ws.clean_ebooks()) == 1 and not params.files
    cut = partial(_sections, ws, params.split)
    for sections, dropped in ordered_map(cut, read_outlines(ws.outlines), size=attrgetter("size")):
        ebook = sections[0].source
        ledger.sizes[ebook] += ws.clean(int(ebook)).stat().st_size
        for reason, count in dropped.items():
            ledger.drop(reason, ebook, count)
        yield from dealer.deal_book(sections, is_only_source=is_lone)
    for position, entry in enumerate(params.files):
        documents = ledger.counted(files.read_checked(ws, entry, position, readers[position]))
        yield from dealer.deal_files(documents, entry.path, ws.root, entry.kind, entry.split)
    dealer.check_names()


def _sections(
    ws: Workspace, split: SplitParams, outline: Outline
) -> tuple[list[Document], dict[str, int]]:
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
