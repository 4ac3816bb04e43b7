"""Derives everything again from the sources, in a temporary folder, and compares."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gutenbpe.audit import naming, upstream
from gutenbpe.audit.audit import audit, check_page
from gutenbpe.audit.claim import Claim
from gutenbpe.audit.links import Link, Status, any_broken, check_file
from gutenbpe.audit.mirrors import DRIFT, Answers, fetch_books
from gutenbpe.audit.replay import (
    check_headers,
    explain_other_rules,
    explain_other_sections,
    recorded_guesses,
)
from gutenbpe.audit.sources import Found, at_recorded_paths, find_sources
from gutenbpe.audit.verify import keeps_its_bytes, verify
from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import read_json, sha256_file, write_json
from gutenbpe.provenance.record import READ_LOCAL_SOURCES, outputs, write_document
from gutenbpe.provenance.shipped import file_placeholder, has_placeholders
from gutenbpe.stages import split as split_stage
from gutenbpe.stages.files import write_manifest
from gutenbpe.stages.provenance import builder
from gutenbpe.stages.runner import run_all
from gutenbpe.workspace.guesses import save_guesses
from gutenbpe.workspace.paths import SPLITS, Workspace

# What a book's boilerplate has a say in. The rest of its record must come out the same.
_BOILERPLATE_FACTS = {
    *("source_bytes", "source_sha256", "encoding", "line_endings", "stripping_rule", "kept"),
    *("dropped", "credit", "title", "author", "language", "header", "sections", "replay"),
    "blank_lines",
}
_REBUILT_ONLY = "rebuilt; no file here was read"


def rebuild_claim(
    here: Workspace,
    claim: Claim,
    then: Callable[[Workspace], object] = lambda scratch: None,
    *,
    compare_here: bool = True,
    places: Sequence[Path] = (),
) -> list[Link]:
    """Confirm a provenance file alone. It needs only the user's own files, `here` or at `places`.

    With `compare_here`, any file that lies at an output's path must be that output. `then` may
    read what was rebuilt, before that is removed.
    """
    sources, found = find_sources(here, claim, places)
    if any_broken(sources):
        return [*upstream.not_run(claim), *sources, *_not_rebuilt(claim, [])]
    with _scratch(found) as scratch:
        rebuilt = _rebuild(here, _with_file_names(claim, found), scratch, found)
        if not any(link.status is Status.UNREACHED for link in rebuilt):
            then(scratch)
    made = outputs(claim.provenance)
    for position, link in enumerate(rebuilt):
        if link.path in made and not link.status.is_broken:
            local = check_file(link.stage, here.root, link.path, link.expected)
            if not compare_here or local.status is Status.MISSING:
                rebuilt[position] = replace(link, detail=link.detail or _REBUILT_ONLY)
            elif local.status.is_broken:
                detail = local.detail or "the file in this folder is not the recorded one"
                rebuilt[position] = replace(local, detail=detail)
    return [*upstream.not_run(claim), *sources, *rebuilt]


def rebuild_workspace(ws: Workspace, claim: Claim) -> list[Link]:
    """Audit the workspace, and confirm its provenance. An output that is absent is no fault."""
    links = {link.path: link for link in audit(ws, claim) if link.stage != naming.STAGE}
    made = outputs(claim.provenance)
    sources = (link for link in links.values() if link.stage in READ_LOCAL_SOURCES)
    if any_broken([link for link in sources if link.path not in made]):
        rebuilt = _not_rebuilt(claim, [])
    else:
        found = at_recorded_paths(ws, claim)
        with _scratch(found) as scratch:
            rebuilt = _rebuild(ws, claim, scratch, found)
            if links[Workspace.page].status is Status.UNCHECKED and not any_broken(rebuilt):
                write_document(scratch.provenance, claim.provenance)
                links[Workspace.page] = check_page(ws, claim, scratch)
    if links[Workspace.page].status is Status.MISSING:
        del links[Workspace.page]
    for link in (*upstream.not_run(claim), *rebuilt):
        local = links.get(link.path)
        if local and link.path in made and local.status is Status.MISSING:
            links[link.path] = replace(link, detail=link.detail or _REBUILT_ONLY)
        elif local is None or not local.status.is_broken:
            links[link.path] = link
    return list(links.values())


def _not_rebuilt(claim: Claim, reached: list[Link]) -> list[Link]:
    """A link for each part of the claim that a rebuild stopped short of, so that it is counted."""
    steps = claim.provenance["stages"].items()
    links = [
        Link(name, path, Status.OK, sha256)
        for name, step in steps
        for path, sha256 in step["outputs"].items()
    ]
    known = {link.path for link in reached}
    rest = (link for link in (*links, claim.link) if link.path not in known)
    return [link.marked(Status.UNCHECKED, "the rebuild did not get this far") for link in rest]


def _with_file_names(claim: Claim, found: Found) -> Claim:
    """Where an export's `split` names a file by its place in a folder, give it the file's name."""
    split = claim.params.split
    if split.by != "name" or not has_placeholders(claim.provenance):
        return claim
    names = {
        file_placeholder(path, position): name
        for path, files in found.items()
        for position, name in enumerate(files, 1)
    }
    shares: dict[str, Any] = {
        key: [names.get(name, name) for name in share] for key, share in split.shares.items()
    }
    return replace(claim, params=replace(claim.params, split=replace(split, **shares)))


@contextmanager
def _scratch(found: Found) -> Iterator[Workspace]:
    """An empty workspace with copies of the local sources, which have been checked."""
    sources = {name: file for files in found.values() for name, file in files.items()}
    names = [name for name in sources if not Path(name).is_absolute()]
    depth = max((Path(name).parts.count("..") for name in names), default=0)
    with TemporaryDirectory(prefix="gutenbpe-rebuild-") as folder:
        # Deep enough that `../corpus` still lands inside the temporary folder.
        scratch = Workspace(Path(folder, *["workspace"] * depth))
        scratch.root.mkdir(parents=True, exist_ok=True)
        copies: dict[Path, Path] = {}
        for name in sorted(names, key=lambda name: sources[name].is_symlink()):
            source, target = sources[name], scratch.root / name
            target.parent.mkdir(parents=True, exist_ok=True)
            first = copies.setdefault(source.resolve(), target)
            if source.is_symlink() and first != target:  # the reader counts such a pair once
                target.symlink_to(first)
            else:
                shutil.copyfile(source, target)
        yield scratch


def _rebuild(here: Workspace, claim: Claim, scratch: Workspace, found: Found) -> list[Link]:
    links = explain_other_rules(_run_and_compare(here, claim, scratch, found), claim, scratch)
    return links + _not_rebuilt(claim, links)


def _run_and_compare(here: Workspace, claim: Claim, scratch: Workspace, found: Found) -> list[Link]:
    recorded, running = claim.provenance["software"], builder(claim.params)["software"]
    if recorded.get("regex") != running.get("regex"):
        warn(f"the pattern was run by regex {recorded.get('regex')}, and may cut otherwise now")
    try:
        claim.expect_the_sources_of_its_params()
        guesses = recorded_guesses(here, claim)
        save_guesses(scratch, guesses)
    except GutenbpeError as error:
        return [claim.link.marked(Status.CHANGED, str(error))]
    for stage in claim.stages:
        try:
            if stage == "download":
                answers = fetch_books(here, scratch, claim, guesses)
            elif stage == "files":
                for position, entry in enumerate(claim.params.files):
                    write_manifest(scratch, position, entry, found[entry.path])
            elif stage == "split":
                dealt = claim.provenance.get("shipped", {}).get("dealt_by_path", "")
                split_stage.run(scratch, claim.params, (SPLITS[int(digit)] for digit in dealt))
            else:
                run_all(scratch, claim.params, [stage])
            if stage == "report":  # the export, which follows, repeats the records
                header_of = partial(_header, scratch, answers)
                names = naming.check_names(claim.provenance, header_of, needs_header=True)
                drifted = _undo_drift(scratch, claim)
        except GutenbpeError as error:
            detail = str(error).replace(f"{scratch.root}/", "")
            links = [Link(stage, f"the {stage} stage", Status.FAILED, detail=detail)]
            break
    else:
        links = [*map(answers.applied_to, _compare(here, claim, scratch, drifted)), *names]
    return explain_other_sections(links, claim, guesses, scratch)


def _header(scratch: Workspace, answers: Answers, book: dict[str, Any]) -> naming.Header | None:
    """The mirror's. For a file that has lost its header there, the recorded one must do."""
    ebook = book["gutenberg_ebook"]
    header = answers.headers.get(ebook) or read_json(scratch.record(ebook))["header"]
    return header if header["title"] else None


def _compare(
    here: Workspace, claim: Claim, scratch: Workspace, drifted: dict[int, str]
) -> list[Link]:
    """A link for each output that is recorded or should be, and one for the provenance."""
    pins = {scratch.raw(ebook): pin for ebook, pin in drifted.items()}
    records = set(map(scratch.record, drifted))
    derived = claim.derived_from(scratch, lambda path: pins.get(path) or sha256_file(path))
    recorded = outputs(claim.provenance)
    owners = {
        path: name
        for provenance in (claim.provenance, derived)
        for name, step in provenance["stages"].items()
        for path in step["outputs"]
        if path in recorded or keeps_its_bytes(path) or not claim.other_code
    }
    links = []
    for path, name in owners.items():
        link = verify(
            Link(name, path, Status.OK, recorded.get(path)), here, scratch, claim.other_code
        )
        is_pinned = scratch.at(path) in pins and pins[scratch.at(path)] == link.expected
        if is_pinned or (scratch.at(path) in records and link.status is Status.OK):
            link = link.marked(Status.DRIFTED, DRIFT)
        elif link.status.is_broken and not link.detail:
            link = replace(link, detail="the sources and params lead to something else")
        links.append(link)
    own = check_headers(scratch, claim, claim.against(derived))
    if claim.other_code and own.status is Status.OK:
        own = replace(own, detail=f"written by {claim.other_code}; {own.detail}")
    return [*links, own]


def _undo_drift(scratch: Workspace, claim: Claim) -> dict[int, str]:
    """Put the recorded facts into the record of each book that the mirror has since rewritten.

    That is so only where the recorded download is the pinned one. A download that matches neither
    the pin nor the mirror has nothing to vouch for it. Returns the pin of each such book.
    """
    pins = {}
    for old in claim.provenance["books"]:
        ebook = old["gutenberg_ebook"]
        if scratch.record(ebook).is_file():
            record = read_json(scratch.record(ebook))
            if old["source_sha256"] == record["pinned_source_sha256"] != record["source_sha256"]:
                facts = {key: old[key] for key in old.keys() & _BOILERPLATE_FACTS}
                if old["copyrighted"] == record["copyrighted"]:  # only the ground may differ
                    facts |= {key: old[key] for key in old.keys() & {"license", "rights"}}
                record.pop("blank_lines", None)
                write_json(scratch.record(ebook), record | facts)
                pins[ebook] = old["source_sha256"]
    return pins
