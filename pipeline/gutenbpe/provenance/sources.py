"""The sources of a provenance as short facts, for the card and for an auditor."""

from collections import Counter
from typing import Any, NamedTuple

from gutenbpe.provenance.listings import summary
from gutenbpe.provenance.record import Provenance

NOT_STATED = "not stated"


class UserText(NamedTuple):
    """An entry of `files`. Its licence and origin are the builder's own words."""

    path: str
    """In an export, a placeholder."""
    group: str | None
    files: int
    bytes: int
    sha256: str
    license: str | None
    origin: str | None


def user_texts(provenance: Provenance) -> list[UserText]:
    texts = []
    entries = provenance["params"].get("files", ())
    for recorded, entry in zip(provenance["files"], entries, strict=True):
        facts = summary(recorded)
        size = facts.get("files", 1), facts["bytes"], facts["sha256"]
        stated = entry.get("license"), entry.get("origin")
        texts.append(UserText(facts["path"], entry.get("group"), *size, *stated))
    return texts


def rights_status(book: dict[str, Any]) -> str:
    """In the USA. Version 1 recorded only whether there is ground to call a book copyrighted."""
    if book["copyrighted"]:
        return "copyrighted"
    return str(book.get("rights", {}).get("status", "unknown"))


def count_rights(provenance: Provenance) -> str:
    """As in `2 public domain, 1 unknown`."""
    counts = Counter(map(rights_status, provenance["books"]))
    return ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
