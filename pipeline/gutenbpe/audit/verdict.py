"""What an audit's links come to: its lines, its last line and its JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from gutenbpe.audit.links import Link, Status, Witness
from gutenbpe.workspace.paths import Workspace

JSON_VERSION = 1
HOW_TO_SUPPLY = "pass `--files PATH` for each of the builder's files or folders, in any order"
_BROKEN_NAMED = 10
_UNCHECKED_NAMED = 3
_WITNESSED = {
    Witness.MIRROR: "confirmed by a mirror",
    Witness.PACKAGE: "confirmed by gutenbpe's own copy",
    Witness.BUILDER: "taken on the builder's word",
}


@dataclass(frozen=True)
class Verdict:
    """Its text quotes files that may come from anyone, so escape it for where it is shown."""

    links: Sequence[Link]
    rebuild: bool

    @property
    def broken(self) -> list[Link]:
        return [link for link in self.links if link.status.is_broken]

    @property
    def unchecked(self) -> list[Link]:
        return [link for link in self.links if link.status is Status.UNCHECKED]

    @property
    def drifted(self) -> int:
        return sum(link.status is Status.DRIFTED for link in self.links)

    @property
    def ok(self) -> bool:
        return not self.broken

    def as_json(self) -> dict[str, Any]:
        witnesses = Counter(link.witness for link in self.links)
        return {
            "version": JSON_VERSION,
            "ok": self.ok,
            "rebuild": self.rebuild,
            "unchecked": len(self.unchecked),
            "drifted": self.drifted,
            "books": {witness.value: witnesses[witness] for witness in Witness},
            "links": list(map(asdict, self.links)),
        }

    def lines(self) -> list[str]:
        return list(map(_line, self.links))

    def last_line(self) -> str:
        """The error's message if a link is broken. Otherwise it ends with the tokenizer's hash."""
        if not self.ok:
            return ". ".join(filter(None, [self._faults(), self._books(), self._left_over()]))
        found = next((link.found for link in self.links if link.path == Workspace.tokenizer), None)
        hashed = found and f"{Workspace.tokenizer} has SHA-256 {found}"
        return ". ".join(filter(None, [self._extent(), self._books(), hashed]))

    def _extent(self) -> str:
        count = f"{len(self.unchecked)} of {len(self.links)} links went unchecked"
        if self.unchecked:
            count += f" ({_some([link.path for link in self.unchecked], _UNCHECKED_NAMED)})"
        if drifted := self.drifted:
            count += f", and {drifted} drifted, so that only their text is confirmed"
        if self.unchecked:
            return f"No link is broken, but {count}"
        whole = "rebuilt from the sources" if self.rebuild else "intact"
        return f"The chain is {whole}, and {count}"

    def _books(self) -> str | None:
        return describe_witnesses(Counter(link.witness for link in self.links), self.rebuild)

    def _faults(self) -> str:
        broken = self.broken
        if all(link.status is Status.UNREACHED for link in broken):
            return f"the tokenizer was not rebuilt: {broken[0].detail}"
        named = _some([f"{link.path} ({link.status})" for link in broken], _BROKEN_NAMED)
        faults = f"{len(broken)} of {len(self.links)} links broken: {named}"
        missing = (link.path for link in broken if link.status is Status.MISSING)
        if self.rebuild and any(not path.startswith(("data/", "reports/")) for path in missing):
            return f"{faults}. With --provenance, {HOW_TO_SUPPLY}"
        if all(link.status is Status.MISSING for link in broken):
            return f"{faults}. `dvc pull` or `dvc repro` brings back what the pipeline writes"
        return faults

    def _left_over(self) -> str:
        """With no provenance to read, there is no telling how many links there are."""
        if len(self.links) == 1:
            return "Everything else went unchecked"
        return f"{len(self.unchecked)} went unchecked"


def describe_witnesses(witnesses: Counter[Witness | None], rebuild: bool) -> str | None:
    """A sentence on who vouches for how many books."""
    parts = [
        f"{count:,} book{' is' if count == 1 else 's are'} {words}"
        for witness, words in _WITNESSED.items()
        if (count := witnesses[witness])
    ]
    if not parts:
        return None
    return ", and ".join(parts) + ("" if rebuild else "; only --rebuild asks a mirror")


def _line(link: Link) -> str:
    notes = []
    if link.status is Status.CHANGED and link.expected and link.found not in (None, link.expected):
        notes.append(f"expected {link.expected[:12]}, found {str(link.found)[:12]}")
    if link.detail:
        notes.append(" ".join(link.detail.split()))
    line = f"{link.status:<10} {link.stage:<10} {link.path}"
    return f"{line}  ({'; '.join(notes)})" if notes else line


def _some(names: list[str], most: int) -> str:
    rest = f", and {len(names) - most} more" if names[most:] else ""
    return ", ".join(names[:most]) + rest
