"""The guesses that a provenance holds, so that a rebuild need make none."""

import re
from collections import defaultdict
from dataclasses import asdict, replace
from pathlib import Path

from gutenbpe.audit.claim import Claim
from gutenbpe.audit.links import Link, Status, any_broken, check_file
from gutenbpe.common.files import read_bytes, read_json, sha256_bytes
from gutenbpe.corpus.splits import Entry
from gutenbpe.gutenberg.boilerplate import parse_header
from gutenbpe.gutenberg.guess import Guess, merged
from gutenbpe.gutenberg.record import guess_from_record
from gutenbpe.gutenberg.replay import decode
from gutenbpe.gutenberg.rights import find_rights
from gutenbpe.provenance.record import outputs
from gutenbpe.stages.provenance import book_entries, sections_by_book
from gutenbpe.workspace.paths import SPLITS, Workspace


def recorded_guesses(here: Workspace, claim: Claim) -> dict[int, Guess]:
    """By ebook number. Version 1 lacks section starts, which the files `here` may still show."""
    recorded = outputs(claim.provenance)

    def at_hand(path: Path) -> bool:
        name = here.relative(path)
        return check_file("", here.root, name, recorded.get(name)).status is Status.OK

    index: dict[str, list[Entry]] = defaultdict(list)
    if claim.provenance["version"] == 1 and all(at_hand(here.split_index(s)) for s in SPLITS):
        for _, entry in book_entries(here):
            index[entry.source].append(entry)
    guesses = {}
    for book in claim.provenance["books"]:
        ebook = book["gutenberg_ebook"]
        entries, body = index[str(ebook)], here.clean(ebook)
        text = read_bytes(body) if entries and at_hand(body) else None
        guess = guess_from_record(book, entries, text)
        # Release 0.1.0 gave the name 1 to the whole of a book in which it found no heading.
        is_whole = _names(book["split"]) == {"1"} and claim.params.split.by != "name"
        if guess.sections is None and (is_whole or book["heading_regex"] != "auto"):
            guess = replace(guess, sections={"1": book["kept"][0][0]})
        guesses[ebook] = guess
    return guesses


def explain_other_sections(
    links: list[Link], claim: Claim, guesses: dict[int, Guess], scratch: Workspace
) -> list[Link]:
    """Sections that had to be guessed again may have come out otherwise, which is no forgery."""
    first = next((link for link in links if link.status.is_broken and not link.witness), None)
    guessed = [ebook for ebook, guess in guesses.items() if guess.sections is None]
    if first is None or first.stage not in ("curate", "split") or not guessed:
        return links
    then = {book["gutenberg_ebook"]: book["split"] for book in claim.provenance["books"]}
    found = {ebook: set(read_json(scratch.record(ebook))["sections"]) for ebook in guessed}
    moved = [ebook for ebook in guessed if found[ebook] != _names(then[ebook])]
    if not moved and first.status is not Status.FAILED:
        # With the same names, dealt alike, only other starts can give another index.
        now = sections_by_book(scratch)
        indexes = {scratch.relative(scratch.split_index(split)) for split in SPLITS}
        if any_broken([link for link in links if link.path in indexes]):
            moved = guessed if all(now[str(ebook)] == then[ebook] for ebook in then) else []
    if not moved:
        return links
    release = f"gutenbpe {claim.provenance['software']['gutenbpe']}"
    detail = (
        f"{release} did not record where sections start, and its guess for ebook "
        f"{' or '.join(map(str, moved))} seems to have been corrected since; rebuild with "
        f"{release}, or in a folder that holds the build's {Workspace.splits_dir}"
    )
    unreached = Link("split", "the split stage", Status.UNREACHED, detail=detail)
    return [*links[: links.index(first)], unreached]


def explain_other_rules(links: list[Link], claim: Claim, scratch: Workspace) -> list[Link]:
    """A release keeps no rule that it has corrected, so only the builder's can repeat its splits.

    That is no sign of tampering, but it confirms nothing either.
    """
    first = next((link for link in links if link.status.is_broken and not link.witness), None)
    if first is None or first.status is Status.UNREACHED:
        return links
    if first.stage == "split" and first.status is Status.CHANGED and _is_misdealt(claim, scratch):
        return links
    if first.stage in ("files", "curate", "split") and claim.may_split_otherwise:
        cause = "splits the text otherwise"
    elif first.stage == "train" and claim.params.train.base and claim.provenance["version"] < 3:
        cause = "reads a base otherwise"
    else:
        return links
    if first.status is Status.FAILED:
        cause = f"refuses the sources ({first.detail})"
    detail = (
        f"this gutenbpe {cause}, as a release does where it has corrected a rule; rebuild with "
        f"{claim.install}"
    )
    unreached = Link(first.stage, f"the {first.stage} stage", Status.UNREACHED, detail=detail)
    return [*links[: links.index(first)], unreached]


def _is_misdealt(claim: Claim, scratch: Workspace) -> bool:
    """A corrected rule may keep or drop a section, but moves none to another split."""
    now = sections_by_book(scratch)
    pairs = ((b["split"], now[str(b["gutenberg_ebook"])]) for b in claim.provenance["books"])
    return any(then != found and _names(then) == _names(found) for then, found in pairs)


def _names(by_split: dict[str, list[str]]) -> set[str]:
    return {name for names in by_split.values() for name in names}


def check_headers(scratch: Workspace, claim: Claim, own: Link) -> Link:
    """A replay repeats the recorded title, author and rights, so hold those to the download.

    Their words must stand in it. That today's rules read them otherwise shows no forgery.
    """
    pins = {pin.ebook: pin for pin in claim.params.books}
    for position, book in enumerate(claim.provenance["books"]):
        raw = read_bytes(scratch.raw(book["gutenberg_ebook"]))
        if sha256_bytes(raw) != book["source_sha256"]:
            continue
        download = decode(raw, book["encoding"])
        dropped = tuple((cut["first_line"], cut["last_line"]) for cut in book["dropped"])
        facts = asdict(parse_header(download.take(dropped[:1]))) | {"credit": book["credit"]}
        facts["copyrighted"] = book["copyrighted"] or (
            book.get("rights", {}).get("source") != Workspace.guesses_file
            and find_rights(download, merged(book["kept"])).is_copyrighted
        )
        boilerplate = download.take(dropped)
        # What the pinned file's header said is kept for a later file, which may have no header.
        is_pinned_file = book["source_sha256"] == book["pinned_source_sha256"]
        described = ("title", "author", "language", "credit") if is_pinned_file else ()
        for key in (*described, "copyrighted"):
            if getattr(pins[book["gutenberg_ebook"]], key, None):
                continue  # params.yaml gives it
            said = f"books[{position}].{key} is recorded as {book[key]!r}"
            words = re.findall(r"\w+", book[key]) if isinstance(book[key], str) else []
            if not all(word in boilerplate for word in words):
                detail = f"{said}, which neither the download nor the book's pin says"
                return own.marked(Status.CHANGED, detail)
            if book[key] != facts[key] and not own.status.is_broken:
                own = own.marked(Status.UNCHECKED, f"{said}, and reads today as {facts[key]!r}")
    return own
