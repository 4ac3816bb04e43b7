"""Checks a workspace's files against its provenance, with neither DVC's cache nor git."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gutenbpe.audit.claim import Claim, as_meant_by
from gutenbpe.audit.links import Link, Status, Witness, any_broken, check_file
from gutenbpe.audit.naming import Header, check_names
from gutenbpe.audit.sources import check_sources
from gutenbpe.audit.upstream import check_upstream
from gutenbpe.audit.values import compare_values, describe_differences
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import read_bytes, read_json, sha256_bytes, sha256_file
from gutenbpe.common.terminal import progress
from gutenbpe.gutenberg.record import guess_from_record, header_facts
from gutenbpe.gutenberg.replay import decode
from gutenbpe.provenance.record import document_sha256, outputs
from gutenbpe.stages import graph
from gutenbpe.stages import provenance as stage
from gutenbpe.stages.chain import files_under
from gutenbpe.stages.strip import recorded_sections
from gutenbpe.workspace.guesses import read_guesses
from gutenbpe.workspace.paths import Workspace
from gutenbpe.workspace.validation import read_yaml


def audit(ws: Workspace, claim: Claim) -> list[Link]:
    """A link for the params, and one for each file, in the order of the stages."""
    params = _check_params(ws, claim)
    files = check_sources(ws, claim) + _check_outputs(ws, claim)
    order = list(claim.provenance["stages"])
    files.sort(key=lambda link: order.index(link.stage) if link.stage in order else len(order))
    own = _check_provenance(ws, claim, files, params.status is Status.OK)
    if claim.other_code and own.status is Status.OK:
        own = replace(own, detail=f"written by {claim.other_code}")
    page = check_page(ws, claim, None if any_broken([*files, own]) else ws)
    return [
        params,
        *_check_guesses(ws, claim),
        *check_upstream(ws, claim),
        *map(_on_the_builders_word, files),
        *check_names(claim.provenance, partial(_header_of_version_1, ws)),
        own,
        _check_statement(ws, claim, not own.status.is_broken),
        page,
    ]


def _on_the_builders_word(link: Link) -> Link:
    is_book = link.stage == "download" and link.status is Status.OK
    return replace(link, witness=Witness.BUILDER) if is_book else link


def _header_of_version_1(ws: Workspace, book: dict[str, Any]) -> Header | None:
    """Its provenance holds none, so the download is read."""
    raw = ws.relative(ws.raw(book["gutenberg_ebook"]))
    if "header" in book or check_file("", ws.root, raw, book["source_sha256"]).status.is_broken:
        return None
    with suppress(GutenbpeError):
        download = decode(read_bytes(ws.root / raw), book["encoding"])
        return header_facts(download, guess_from_record(book))
    return None


def _check_params(ws: Workspace, claim: Claim) -> Link:
    """Both sides get this release's defaults, so a param that is newer than the record is equal."""
    link = Link("params", ws.params_file.name, Status.OK)
    try:
        params = as_meant_by(claim.provenance, read_yaml(ws.params_file), ws.params_file.name)
        found = stage.recorded_params(stage.with_all_books(ws, params))
    except FileNotFoundError:
        return link.marked(Status.MISSING, None)
    except OSError as error:
        return link.marked(Status.UNREADABLE, str(error))
    except GutenbpeError as error:
        return link.marked(Status.CHANGED, str(error))
    recorded = stage.recorded_params(claim.params)
    if not (detail := describe_differences(recorded, found)):
        return link
    if found["books"] != recorded["books"]:
        detail += f" (books come from {ws.params_file.name}, then {ws.pins_file.name})"
    return link.marked(Status.CHANGED, detail)


def _check_guesses(ws: Workspace, claim: Claim) -> list[Link]:
    """By value, as the params are. A workspace of release 0.1.0 has no such file."""
    link = Link("params", Workspace.guesses_file, Status.OK)
    credits, pins = claim.params.strip.credits, {pin.ebook: pin for pin in claim.params.books}
    try:
        guesses = read_guesses(ws)
        for book in claim.provenance["books"]:
            guess = guesses.get(ebook := book["gutenberg_ebook"])
            if guess and book["source_sha256"] == book["pinned_source_sha256"]:
                kept = [list(lines) for lines in guess.lines(credits)]
                found: dict[str, object] = {"encoding": guess.encoding, "kept": kept}
                if guess.sections and "sections" in book:
                    found["sections"] = recorded_sections(guess, credits)
                for key in ("title", "author", "language"):
                    if getattr(guess, key) and not getattr(pins.get(ebook), key, None):
                        found[key] = getattr(guess, key)
                recorded = {key: book[key] for key in found}
                if detail := describe_differences(recorded, found):
                    raise GutenbpeError(f"ebook {ebook}: {detail}")
    except (GutenbpeError, OSError) as error:
        return [link.marked(Status.CHANGED, str(error))]
    return [link] if ws.guesses_file.exists() else []


def _check_outputs(ws: Workspace, claim: Claim) -> list[Link]:
    recorded = outputs(claim.provenance)
    links = []
    with progress("audit", len(recorded), " files") as advance:
        for name, step in claim.provenance["stages"].items():
            for path, sha256 in step["outputs"].items():
                links.append(check_file(name, ws.root, path, sha256))
                advance(1)
    for place, name in graph.places().items():
        if name in graph.recorded_stages():
            # For this code, deriving the provenance names a single output that it leaves out.
            is_single = claim.other_code and ws.at(place).is_file()
            files = [ws.at(place)] if is_single else files_under(ws.at(place))
            found = map(ws.relative, files)
            links += [Link(name, path, Status.UNRECORDED) for path in found if path not in recorded]
    return links


def _check_provenance(ws: Workspace, claim: Claim, files: list[Link], same_params: bool) -> Link:
    """Derive it again from intact files. What that cannot confirm rests on the in-toto file."""
    link = claim.link
    if not any_broken(files):
        hashes = {ws.root / file.path: file.found for file in files}

        def sha256(path: Path) -> str:
            return hashes.get(path) or sha256_file(path)

        try:
            if claim.other_code:
                derived = stage.describe_sources(ws, claim.params, sha256)
            else:
                derived = claim.derived_from(ws, sha256)
        except Exception as error:
            return link.marked(Status.CHANGED, _underivable(error))
        # It repeats the records that lie here, so no later wording can excuse a difference.
        if (compared := claim.against(derived)).status is not Status.OK:
            return link.marked(Status.CHANGED, compared.detail)
        if same_params and not claim.other_code:
            if document_sha256(derived) == link.found:
                return link
            detail = "its values are right, but its spacing or line endings have been altered"
            return link.marked(Status.CHANGED, detail)
    try:
        attested = str(read_json(ws.intoto)["subject"][-1]["digest"]["sha256"])
    except (GutenbpeError, OSError, LookupError, TypeError):
        detail = f"neither intact files nor {ws.relative(ws.intoto)} can confirm it"
        return link.marked(Status.UNCHECKED, detail)
    if attested != link.found:
        detail = f"{ws.relative(ws.intoto)} gives it another hash"
        return replace(link, status=Status.CHANGED, expected=attested, detail=detail)
    return link


def _underivable(error: Exception) -> str:
    """A file forged together with its hash may hold anything, so any error here is a finding."""
    if isinstance(error, GutenbpeError | OSError):
        return str(error)
    return f"the files that it is derived from are not as the pipeline writes them: {error!r}"


def _check_statement(ws: Workspace, claim: Claim, sound: bool) -> Link:
    statement = stage.statement(ws, claim.provenance, str(claim.link.found))
    expected = document_sha256(statement) if sound else None
    link = _check_derived("provenance", ws, ws.intoto, expected)
    if link.status is Status.CHANGED and claim.other_code:
        with suppress(GutenbpeError):
            compared = compare_values(link, read_json(ws.intoto), statement)
            return (
                compared if compared.status is Status.OK else replace(link, detail=compared.detail)
            )
    return link


def check_page(ws: Workspace, claim: Claim, source: Workspace | None) -> Link:
    """The page shows the provenance, so no hash of it is there: it is made again from `source`."""
    from gutenbpe.stages.page import build_page

    try:
        derived = build_page(source, claim.params) if source and ws.page.is_file() else None
        link = _check_derived("page", ws, ws.page, sha256_bytes(derived) if derived else None)
    except Exception as error:
        link = Link("page", ws.relative(ws.page), Status.FAILED, detail=_underivable(error))
    # The same code draws the same page from the same files, but a rebuild's may be other files.
    is_excused = claim.other_code and not (source is ws and claim.shares_the_code_of("page"))
    if is_excused and link.status in (Status.CHANGED, Status.FAILED):
        detail = f"{claim.other_code} drew it, and only that can draw it again"
        return replace(link, status=Status.UNCHECKED, expected=None, detail=detail)
    return link


def _check_derived(name: str, ws: Workspace, path: Path, expected: str | None) -> Link:
    link = check_file(name, ws.root, ws.relative(path), expected)
    if link.status is Status.UNRECORDED:
        detail = "it is derived from the files above, which are not all intact"
        return link.marked(Status.UNCHECKED, detail)
    return link
