"""The provenance stage: record the sources, the params and the hash of every file."""

import sys
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from gutenbpe import __version__
from gutenbpe.bpe import patterns
from gutenbpe.common.errors import GutenbpeError, check_version, warn
from gutenbpe.common.files import read_json, sha256_file
from gutenbpe.common.parallel import sha256_files
from gutenbpe.corpus.splits import Entry, read_index
from gutenbpe.gutenberg.record import RECORD_VERSION
from gutenbpe.provenance import intoto
from gutenbpe.provenance import record as listings
from gutenbpe.provenance import record as naming
from gutenbpe.provenance.record import VERSION, Provenance, schema, write_document
from gutenbpe.provenance.shipped import as_shipped, has_placeholders, with_placeholders
from gutenbpe.stages.chain import steps
from gutenbpe.stages.graph import recorded_stages
from gutenbpe.stages.plan import recorded_code
from gutenbpe.stages.upstream import Record, record_upstream
from gutenbpe.workspace.hashes import hashes_of_outputs
from gutenbpe.workspace.listing import names_under
from gutenbpe.workspace.params import Params, params_schema
from gutenbpe.workspace.paths import SPLITS, Workspace
from gutenbpe.workspace.pins import all_books

Hasher = Callable[[Path], str]


def run(ws: Workspace, params: Params) -> None:
    params = with_all_books(ws, params)
    upstream = record_upstream(ws, named_paths(params))
    provenance = build_provenance(ws, params, _hasher(ws, params), upstream=upstream)
    sha256 = write_document(ws.provenance, provenance)
    write_document(ws.intoto, statement(ws, provenance, sha256))
    _warn_of_other_names(provenance)


def _warn_of_other_names(provenance: Provenance) -> None:
    found = {book["gutenberg_ebook"]: naming.differences(book) for book in provenance["books"]}
    if ebooks := [ebook for ebook in found if found[ebook]]:
        first, others = ebooks[0], len(ebooks) - 1
        more = f". `gutenbpe audit` lists {others} more like it" if others else ""
        warn(f"ebook {first}: {naming.describe(found[first])}. Both are recorded{more}")


def _hasher(ws: Workspace, params: Params) -> Hasher:
    """Hash the outputs and the user's text on every core. Any other file is hashed when asked."""
    outputs = [path for step in steps(ws, params, {}).values() for path in step.outputs]
    manifests = (read_facts(ws.manifest(position)) for position in range(len(params.files)))
    texts = [ws.root / item["path"] for manifest in manifests for item in manifest["contents"]]
    known = hashes_of_outputs(ws, "provenance", outputs) | sha256_files(texts)
    return cache(lambda path: known.get(path) or sha256_file(path))


def with_all_books(ws: Workspace, params: Params) -> Params:
    """Params that stand alone, so that the provenance file is all that a rebuild needs."""
    return replace(params, books=all_books(ws, params))


def recorded_params(params: Params) -> dict[str, Any]:
    """The probe is not bit-exact across machines, so it stays out of the chain."""
    return {key: value for key, value in params.as_dict().items() if key != "probe"}


def statement(ws: Workspace, provenance: Provenance, sha256: str) -> dict[str, Any]:
    return intoto.statement(provenance, ws.relative(ws.provenance), sha256)


def published_schema() -> dict[str, Any]:
    return schema(params_schema(), recorded_stages())


def builder(params: Params) -> Provenance:
    """The running code, as a provenance names it. A custom pattern means what `regex` says."""
    versions = {"gutenbpe": __version__}
    if patterns.scanner_of(patterns.resolve(params.train.pattern)) is None:
        from importlib import metadata  # which takes a fifth of a small run's time

        versions["regex"] = metadata.version("regex")
    return {"software": versions, "code": recorded_code()}


def describe_sources(ws: Workspace, params: Params, sha256: Hasher) -> Provenance:
    """What a provenance repeats from records, manifests and summaries, of any version."""
    books = _books(ws, params, sha256)
    files = [_files_entry(ws, position, sha256) for position in range(len(params.files))]
    _expect(ws.tokenizer, sha256, read_json(ws.report).get("artifact_sha256"), ws.report)
    curation = {"curation": read_facts(ws.curation)} if params.curate.edits_books else {}
    return {"books": books, "files": files, **curation}


def build_provenance(
    ws: Workspace,
    params: Params,
    sha256: Hasher,
    shipped: dict[str, Any] | None = None,
    upstream: Sequence[Record] = (),
) -> Provenance:
    """The provenance of a workspace's files. It refuses files that contradict each other.

    With `shipped`, the value of that key, it is the part that goes with an export.
    """
    wanted = recorded_stages(only_shipped=shipped is not None)
    described = describe_sources(ws, params, sha256)
    books, files = described["books"], described["files"]

    spell = cache(ws.relative)
    stages = {
        name: {
            side: {spell(path): sha256(path) for path in paths}
            for side, paths in step._asdict().items()
        }
        for name, step in steps(ws, params, {}).items()
        if name in wanted
    }
    for stage in stages.keys() & {"train", "export", "baseline"}:
        paths = sorted(named_paths(params, [stage]))
        hashes = {name: sha256(ws.root / name) for path in paths for name in names_under(ws, path)}
        stages[stage]["inputs"] |= listings.by_whole_paths(hashes, paths)
    if files:
        stages["files"]["inputs"] = {listings.name_of(entry): entry["sha256"] for entry in files}
    if books:
        pinned = {book.ebook: book.path for book in params.books}
        stages["download"]["inputs"] = {
            book["source_url"] or pinned[book["gutenberg_ebook"]]: book["source_sha256"]
            for book in books
        }
    whole = {
        "version": VERSION,
        **builder(params),
        **described,
        **({"upstream": list(upstream)} if upstream else {}),
        "params": recorded_params(params),
        "stages": stages,
    }
    if shipped is None:
        return whole
    part = as_shipped(whole, shipped)
    return with_placeholders(part, _positions(ws, params)) if has_placeholders(part) else part


def _positions(ws: Workspace, params: Params) -> dict[str, int]:
    """Each file's place in its folder, from 1, where `split` may name files."""
    entries = range(len(params.files) if params.split.by == "name" else 0)
    manifests = (listings.hashes_of(read_facts(ws.manifest(entry))) for entry in entries)
    return {name: place for names in manifests for place, name in enumerate(names, 1)}


def named_paths(params: Params, stages: Container[str] | None = None) -> dict[str, str]:
    """The paths that params name for these stages or for all, each with the first to read it."""
    by_stage = {
        "files": [entry.path for entry in params.files],
        "train": [params.train.base] if params.train.base else [],
        "export": params.export.template_files,
        "baseline": list(params.sweep.baselines.values()),
    }
    named: dict[str, str] = {}
    for stage, paths in by_stage.items():
        for path in paths if stages is None or stage in stages else ():
            named.setdefault(path, stage)
    return named


def read_facts(path: Path, supported: int = 1) -> dict[str, Any]:
    """A book's record or a manifest, without its format version."""
    facts = read_json(path, trusted=True)
    check_version(
        facts.pop("version", None) if isinstance(facts, dict) else None, supported, str(path)
    )
    return dict(facts)


def _books(ws: Workspace, params: Params, sha256: Hasher) -> list[dict[str, Any]]:
    sections = sections_by_book(ws)
    books = []
    for ebook in sorted(book.ebook for book in params.books):
        record = read_facts(ws.record(ebook), RECORD_VERSION)
        _expect(ws.raw(ebook), sha256, record.get("source_sha256"), ws.record(ebook))
        _expect(ws.clean(ebook), sha256, record.get("output_sha256"), ws.record(ebook))
        heading = params.split.heading_of(ebook)
        record |= {"split": sections[str(ebook)], "heading_regex": heading}
        # Each parse makes its own copy of the keys, which would outweigh the values.
        books.append({sys.intern(key): value for key, value in record.items()})
    return books


def sections_by_book(ws: Workspace) -> dict[str, dict[str, list[str]]]:
    sections: dict[str, dict[str, list[str]]] = defaultdict(lambda: {name: [] for name in SPLITS})
    for split, entry in book_entries(ws):
        sections[entry.source][split].append(sys.intern(entry.name))
    return sections


def book_entries(ws: Workspace) -> Iterator[tuple[str, Entry]]:
    """Each section with its split. Books come first, and the user's records may be millions."""
    for split in SPLITS:
        for entry in takewhile(lambda entry: entry.is_book, read_index(ws.split_index(split))):
            yield split, entry


def _files_entry(ws: Workspace, position: int, sha256: Hasher) -> listings.Entry:
    """Hashing the user's files again shows that they stood still while the stages read them."""
    manifest = read_facts(ws.manifest(position))
    for item in manifest["contents"]:
        _expect(ws.root / item["path"], sha256, item["sha256"], ws.manifest(position))
    return listings.summary(manifest)


def _expect(path: Path, sha256: Hasher, expected: object, witness: Path) -> None:
    if sha256(path) != expected:
        raise GutenbpeError(
            f"{path} is not the file that {witness} describes: one of them has changed since; "
            "run `dvc repro` again"
        )
