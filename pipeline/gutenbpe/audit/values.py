"""Where two JSON values differ, and whether a later release explains that."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from gutenbpe.audit.links import Link, Status
from gutenbpe.gutenberg.mirrors import former_url

MAY_BE_RESTATED = {
    *("license", "copyrighted", "rights", "credit", "dropped", "stripping_rule", "note"),
    "header",
    "corpus_sha256",  # it covers the bytes of the manifests
}
"""The keys that a later release may word or judge differently. Every other value must hold."""

_SHOWN_DIFFERENCES = 3
_SHOWN_CHARACTERS = 70
_ABSENT: Any = object()


class _Difference(NamedTuple):
    keys: tuple[str | int, ...]
    recorded: Any
    found: Any

    @property
    def is_in_a_list(self) -> bool:
        return bool(self.keys) and isinstance(self.keys[-1], int)

    @property
    def is_an_addition(self) -> bool:
        return self.keys == ("version",) or (self.recorded is _ABSENT and not self.is_in_a_list)

    @property
    def is_excused(self) -> bool:
        """The value was unknown then, is no longer worked out, or is a matter of judgement."""
        is_retired = self.found is _ABSENT and not self.is_in_a_list
        is_restated = not MAY_BE_RESTATED.isdisjoint(self.keys)
        is_readdressed = isinstance(self.found, str) and self.recorded == former_url(self.found)
        return self.recorded is None or is_retired or is_restated or is_readdressed

    def __str__(self) -> str:
        name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.keys)
        name = name.removeprefix(".") or "the content"
        return f"{name} is recorded as {_spell(self.recorded)}, but is {_spell(self.found)}"


def describe_differences(recorded: Any, found: Any) -> str | None:
    """The first few keys at which two JSON values differ, or None if they are equal.

    >>> describe_differences({"train": {"vocab_size": 512}}, {"train": {"vocab_size": 1024}})
    'train.vocab_size is recorded as 512, but is 1024'
    """
    return _first_few(list(_differences(recorded, found)))


def compare_values(link: Link, recorded: Any, found: Any) -> Link:
    """Hold each value that other code recorded to what this code finds, which may be more."""
    differences = [each for each in _differences(recorded, found) if not each.is_an_addition]
    if false := [each for each in differences if not each.is_excused]:
        return link.marked(Status.CHANGED, _first_few(false))
    if differences:
        return link.marked(Status.UNCHECKED, f"{_first_few(differences)}; the rest is equal")
    return link.marked(Status.OK, "compared by meaning: the recorded values are equal")


def _differences(recorded: Any, found: Any, *keys: str | int) -> Iterator[_Difference]:
    if recorded == found:
        return
    if isinstance(recorded, list) and isinstance(found, list):
        recorded, found = dict(enumerate(recorded)), dict(enumerate(found))
    if not (isinstance(recorded, dict) and isinstance(found, dict)):
        yield _Difference(keys, recorded, found)
        return
    for key in recorded | found:
        yield from _differences(recorded.get(key, _ABSENT), found.get(key, _ABSENT), *keys, key)


def _first_few(differences: list[_Difference]) -> str | None:
    shown = list(map(str, differences[:_SHOWN_DIFFERENCES]))
    if rest := len(differences) - len(shown):
        shown.append(f"and {rest} more")
    return "; ".join(shown) or None


def _spell(value: Any) -> str:
    text = "absent" if value is _ABSENT else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…"
