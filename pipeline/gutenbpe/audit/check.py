"""Trains again from the bodies, and compares every hash on the way with what is stored."""

import shutil
from pathlib import Path
from typing import Any

from gutenbpe.audit.claim import Claim, read_claim
from gutenbpe.audit.links import Link, Status, any_broken, check_file
from gutenbpe.audit.replay import recorded_guesses
from gutenbpe.audit.scratch import split_aside
from gutenbpe.audit.sources import check_sources
from gutenbpe.audit.values import MAY_BE_RESTATED
from gutenbpe.audit.verify import expect_same_values, verify
from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import read_bytes, read_json, sha256_file
from gutenbpe.gutenberg.guess import Guess
from gutenbpe.gutenberg.record import RECORD_VERSION
from gutenbpe.provenance.record import outputs
from gutenbpe.stages import report, strip
from gutenbpe.stages.provenance import read_facts
from gutenbpe.stages.runner import run_all
from gutenbpe.stages.scoring import read_output
from gutenbpe.workspace.guesses import read_guesses
from gutenbpe.workspace.params import Book, Params
from gutenbpe.workspace.paths import SPLITS, Workspace
from gutenbpe.workspace.pins import all_books

_REBUILD = "`dvc repro` brings the files in step with params.yaml"


def check(ws: Workspace, params: Params) -> dict[str, Any]:
    """What was verified. The first fault is raised. Files that aren't built yet are passed over."""
    claim = read_claim(ws)
    older = claim if isinstance(claim, Claim) and claim.other_code else None
    guesses = (recorded_guesses(ws, older) if older else {}) | read_guesses(ws)
    verified: list[Path] = []
    records = {}
    for book in all_books(ws, params):
        files = [ws.record(book.ebook), ws.raw(book.ebook), ws.clean(book.ebook)]
        verified += filter(Path.exists, files)
        if record := _check_book(ws, book, params, guesses.get(book.ebook)):
            records[book.ebook] = record
    with split_aside(ws, params, records) as aside:
        if not ws.tokenizer.exists() and not ws.report.exists():
            raise GutenbpeError(
                f"there is neither {ws.tokenizer} nor {ws.report} to check against; "
                "run `dvc repro` or `gutenbpe train` first"
            )
        kinds = [ws.split_text, ws.split_index, ws.tokens, ws.offsets]
        if older and _is_split_otherwise(ws, older, params, aside):
            _take_stored_splits(ws, older, aside)
            kinds = [ws.tokens, ws.offsets]
        run_all(aside, params, ["train", "encode"] if ws.tokens_dir.exists() else ["train"])
        stored = [ws.tokenizer, *(path_of(split) for path_of in kinds for split in SPLITS)]
        verified += [_check_file(ws, path, aside) for path in stored if path.exists()]
        retrained = read_json(aside.tokenizer)
        hashes = {
            "corpus_sha256": report.corpus_sha256(aside, params),
            "train_sha256": retrained["train_sha256"],
            "artifact_sha256": sha256_file(aside.tokenizer),
        }
    if ws.report.exists():
        lasting = {key: hashes[key] for key in hashes if not (older and key in MAY_BE_RESTATED)}
        expect_same_values(str(ws.report), read_output(ws.report), lasting)
        verified.append(ws.report)
    return {
        "merges_match": True,
        "merges": len(retrained["merges"]),
        "vocab_size": retrained["vocab_size"],
        **hashes,
        "verified": [ws.relative(path) for path in verified],
    }


def _is_split_otherwise(ws: Workspace, older: Claim, params: Params, aside: Workspace) -> bool:
    """Whether other code made other splits of the same sources, as by a rule since corrected."""
    then, now = older.params.as_dict(), params.as_dict()
    same_params = all(then[key] == now[key] for key in ("files", "curate", "split"))
    if not (same_params and older.may_split_otherwise) or _holds(aside, older):
        return False
    same_books = set(older.params.books) == set(all_books(ws, params))
    return same_books and not any_broken(check_sources(ws, older))


def _take_stored_splits(ws: Workspace, older: Claim, aside: Workspace) -> None:
    """No release keeps a corrected rule, but the merges can still be checked from the splits on."""
    cause = f"this gutenbpe splits the text otherwise than {older.other_code} did"
    if not _holds(ws, older):
        raise GutenbpeError(
            f"{cause}, and {ws.splits_dir} lacks the recorded splits; run `dvc pull`, or check it "
            f"with {older.install}"
        )
    warn(f"{cause}, so training starts from the stored splits; check those with {older.install}")
    shutil.rmtree(aside.splits_dir)
    aside.splits_dir.symlink_to(ws.splits_dir.resolve())


def _holds(ws: Workspace, claim: Claim) -> bool:
    """Whether the splits and their indexes here are the recorded ones."""
    recorded, root = outputs(claim.provenance), ws.data_root or ws.root
    names = (f"{Workspace.splits_dir}/{s}.{end}" for s in SPLITS for end in ("txt", "index.jsonl"))
    return not any_broken([check_file("split", root, name, recorded.get(name)) for name in names])


def _check_book(
    ws: Workspace, book: Book, params: Params, guess: Guess | None
) -> dict[str, Any] | None:
    """Returns the record that stripping the download again gives, if the download is there."""
    raw, body, record = ws.raw(book.ebook), ws.clean(book.ebook), ws.record(book.ebook)
    if not body.exists():
        return None  # splitting says how to get it
    if params.strip.credits == "drop":
        _expect(body, book.body_sha256, "params.yaml pins")
    if record.exists():
        recorded = read_facts(record, RECORD_VERSION)
        _expect(body, recorded.get("output_sha256"), f"{record} gives")
        if raw.exists():
            _expect(raw, recorded.get("source_sha256"), f"{record} gives")
    if not raw.exists():
        return None
    cleaned = strip.clean(book, read_bytes(raw), params.strip.credits, guess)
    if cleaned.body_mismatch:
        raise GutenbpeError(f"{raw} is not the pinned book: {cleaned.body_mismatch}; {_REBUILD}")
    _expect(body, cleaned.record["output_sha256"], f"stripping {raw} gives")
    return cleaned.record


def _check_file(ws: Workspace, path: Path, aside: Workspace) -> Path:
    link = verify(Link("check", ws.relative(path), Status.OK, sha256_file(path)), ws, aside)
    if link.status.is_broken:
        other = f"{path} has SHA-256 {link.expected}, but deriving it again gives {link.found}"
        raise GutenbpeError(f"{link.detail or other}; {_REBUILD}")
    return path


def _expect(path: Path, sha256: object, authority: str) -> None:
    if (found := sha256_file(path)) != sha256:
        raise GutenbpeError(f"{path} has SHA-256 {found}, but {authority} {sha256}; {_REBUILD}")
