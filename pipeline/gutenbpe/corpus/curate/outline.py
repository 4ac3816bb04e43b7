"""What the curate stage tells the split stage of each book. It holds none of the text."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gutenbpe.common.errors import GutenbpeError, check_version
from gutenbpe.common.files import atomic_write, stable_read

VERSION = 1


class Cut(NamedTuple):
    """Bytes of the body that are dropped."""

    start: int
    end: int
    line: int
    """Of the body, where they begin."""
    reason: str


@dataclass(frozen=True)
class Outline:
    ebook: int
    group: str
    size: int
    """Of the body, in bytes."""
    sections: Sequence[tuple[str, int]]
    """Each one's name, and its first line in the body."""
    cuts: Sequence[Cut] = ()
    underscores: Sequence[int] = ()
    """Those round italics, each by its distance from the one before."""
    joins: bytes = b""
    """A bit for each line that the cuts leave, which is set if the next one is joined to it."""
    copyrighted: bool = False

    @property
    def has_marks(self) -> bool:
        return bool(self.cuts or self.underscores or self.joins)

    def as_line(self) -> str:
        marks = {
            "cuts": [cut._asdict() for cut in self.cuts],
            "underscores": self.underscores,
            "joins": b64encode(self.joins).decode(),
            "copyrighted": self.copyrighted,
        }
        facts = {key: getattr(self, key) for key in ("ebook", "group", "size", "sections")}
        facts |= {key: value for key, value in marks.items() if value}
        return json.dumps(facts, ensure_ascii=False, separators=(",", ":"))

    @classmethod
    def from_line(cls, line: str | bytes) -> "Outline":
        stored = json.loads(line)
        return cls(
            int(stored["ebook"]),
            str(stored["group"]),
            int(stored["size"]),
            [(str(name), int(first)) for name, first in stored["sections"]],
            [Cut(**cut) for cut in stored.get("cuts", ())],
            stored.get("underscores", ()),
            b64decode(stored.get("joins", "")),
            bool(stored.get("copyrighted")),
        )


def write_outlines(path: Path, lines: Iterable[str]) -> None:
    """A line with the format's version, and then one for each book."""
    with atomic_write(path) as file:
        file.write(b'{"version": %d}\n' % VERSION)
        file.writelines(f"{line}\n".encode() for line in lines)


def read_outlines(path: Path) -> Iterator[Outline]:
    with stable_read(path) as file:
        try:
            check_version(json.loads(file.readline())["version"], VERSION, str(path))
            yield from map(Outline.from_line, file)
        except GutenbpeError:
            raise
        except (ValueError, TypeError, KeyError):
            raise GutenbpeError(f"{path} is damaged; `dvc repro` writes it again") from None
