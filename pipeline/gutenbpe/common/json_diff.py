"""Finds the keys at which two JSON values differ."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from gutenbpe.common.wording import first_few

ABSENT: Any = object()
"""Stands for the value of a key or list position that one side lacks."""

_SHOWN_DIFFERENCES = 3
_SHOWN_CHARACTERS = 70


class Difference(NamedTuple):
    """Two unequal values at one path, such as `books[0].title`. One of them may be ABSENT."""

    path: str
    old: Any
    new: Any


def differences(old: Any, new: Any, path: str = "", *, lists: bool = True) -> Iterator[Difference]:
    """Yield the innermost places at which two JSON values differ, in the order of their keys.

    `path` is put before each place's name. With `lists=False`, a list is compared as one value.

    >>> list(differences({"mix": {"en": 1}, "ids": [1, 2]}, {"mix": {"en": 2}, "ids": [1, 3]}))
    [Difference(path='mix.en', old=1, new=2), Difference(path='ids[1]', old=2, new=3)]
    >>> list(differences({"ids": [1, 2]}, {"ids": [1]}, "train", lists=False))
    [Difference(path='train.ids', old=[1, 2], new=[1])]
    """
    if old == new:
        return
    if lists and isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
        names = {key: f"{path}[{key}]" for key in old | new}
    elif isinstance(old, dict) and isinstance(new, dict):
        names = {key: f"{path}.{key}" if path else str(key) for key in old | new}
    else:
        yield Difference(path, old, new)
        return
    for key, name in names.items():
        yield from differences(old.get(key, ABSENT), new.get(key, ABSENT), name, lists=lists)


def describe_differences(recorded: Any, found: Any) -> str | None:
    """Describe the first few differences in words, or return None if the values are equal.

    >>> describe_differences({"train": {"vocab_size": 512}}, {"train": {"vocab_size": 1024}})
    'train.vocab_size is recorded as 512, but is 1024'
    """
    described = (
        f"{path or 'the content'} is recorded as {show_value(old)}, but is {show_value(new)}"
        for path, old, new in differences(recorded, found)
    )
    return first_few(described, _SHOWN_DIFFERENCES, "; ") or None


def show_value(value: Any) -> str:
    """Format a value as JSON for a message, and cut it short if it is long."""
    text = "absent" if value is ABSENT else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
