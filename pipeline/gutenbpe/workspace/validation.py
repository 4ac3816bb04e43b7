"""Reading a user's YAML within limits, and checking its values against a type with pydantic."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast, get_args, get_type_hints

from gutenbpe.common.errors import GutenbpeError, LimitError
from gutenbpe.common.files import MAX_DEPTH, read_bytes
from gutenbpe.common.options import LIST, TRUE_OR_FALSE, WHOLE_NUMBER, WrongValueError, must_be

# Commands of a light install import this module, so it imports pydantic and ruamel only on use.
if TYPE_CHECKING:
    from pydantic import TypeAdapter
    from pydantic_core import ErrorDetails

T = TypeVar("T")

MAX_YAML_BYTES = 64 << 20
MAX_ALIASED_VALUES = 100_000
"""What all the aliases of a file may stand for. Text counts once more for each 100 characters."""

_MOST_PROBLEMS = 10
_WANTED = {
    "int_type": WHOLE_NUMBER,
    "bool_type": TRUE_OR_FALSE,
    "list_type": LIST,
    "dict_type": "a mapping of keys to values",
    "dataclass_type": "a mapping of keys to values",
    "greater_than_equal": "at least {ge}",
    "less_than_equal": "at most {le}",
}
"""What a value must be, by the type of pydantic's error."""


def read_yaml(path: Path) -> Any:
    """Read as DVC does, by YAML 1.2: `no` is text and `1e3` a number, unlike in PyYAML.

    A file that passes is within the limits on size, depth and aliases, so any loader can take it.
    """
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError
    from ruamel.yaml.parser import Parser

    limits = _YamlLimits(path)

    class LimitedParser(Parser):
        def get_event(self) -> Any:
            limits.count(event := super().get_event())
            return event

    yaml = YAML(typ="safe", pure=True)
    yaml.Parser = LimitedParser
    try:
        return yaml.load(read_bytes(path, MAX_YAML_BYTES).decode()) or {}
    except GutenbpeError:
        raise
    except UnicodeDecodeError:
        raise GutenbpeError(f"{path} is not UTF-8, which DVC needs; save it as UTF-8") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}," if mark else ""
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        raise GutenbpeError(f"{path}{place} is not valid YAML: {problem}") from None


@dataclass(eq=False)
class _Node:
    values: int = 1
    depth: int = 0


class _YamlLimits:
    """Measures a document as if its aliases were written out, while it is being parsed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._anchors: dict[str, _Node] = {}
        self._parents = [_Node()]
        self._aliased = 0

    def count(self, event: Any) -> None:
        """Take in the parser's next event, and raise if the document is now over a limit."""
        from ruamel.yaml import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent

        parents, problem = self._parents, None
        if isinstance(event, CollectionEndEvent):
            node = parents.pop()
        elif isinstance(event, AliasEvent):
            node = self._anchors.get(event.anchor, _Node())  # the loader reports an unknown one
            self._aliased += node.values
            if node in parents:
                problem = (
                    f"the alias *{event.anchor} is inside its own anchor, so it nests without end, "
                    f"past the limit of {MAX_DEPTH} levels; remove it"
                )
            elif self._aliased > MAX_ALIASED_VALUES:
                problem = (
                    f"its aliases stand for more than the limit of {MAX_ALIASED_VALUES:,} values; "
                    "use fewer aliases of aliases"
                )
        elif isinstance(event, ScalarEvent):
            node = self._anchors[event.anchor] = _Node(values=1 + len(event.value) // 100)
        elif isinstance(event, CollectionStartEvent):
            node = self._anchors[event.anchor] = _Node(depth=1)
        else:
            return
        if not problem and len(parents) - 1 + node.depth > MAX_DEPTH:
            problem = f"it is nested deeper than the limit of {MAX_DEPTH} levels; flatten it"
        if problem:
            raise LimitError(f"{self._path}, line {event.start_mark.line + 1}: {problem}")
        if isinstance(event, CollectionStartEvent):
            parents.append(node)
        else:
            parents[-1].values += node.values
            parents[-1].depth = max(parents[-1].depth, node.depth + 1)


def validate(model: type[T], values: object, origin: str) -> T:
    """Make a `model` of the values. An error names `origin`, and each key that is wrong."""
    from pydantic import ValidationError

    try:
        checked: T = adapter_of(cast(type, model)).validate_python(values)
    except ValidationError as failure:
        # A misspelt key comes first, since it explains why another is missing.
        errors = sorted(failure.errors(), key=lambda error: error["type"] == "missing")
        problems = [str(_describe(model, error)) for error in errors[:_MOST_PROBLEMS]]
        raise GutenbpeError(f"{origin}: " + "\n  and ".join(problems)) from None
    return checked


@cache
def adapter_of(model: type) -> "TypeAdapter[Any]":
    """pydantic's validator for a type, which takes some milliseconds to build."""
    from pydantic import TypeAdapter

    return TypeAdapter(model)


def _describe(model: type, error: "ErrorDetails") -> WrongValueError:
    """Word one of pydantic's errors for someone who is editing the file."""
    path, details = error["loc"], error.get("ctx", {})
    match error["type"]:
        case "value_error" if isinstance(details["error"], WrongValueError):
            return details["error"].under(*path)
        case "value_error":
            return WrongValueError(f"is wrong: {details['error']}", *path)
        case "missing":
            return WrongValueError("is missing", *path)
        case "unexpected_keyword_argument" | "invalid_key":
            section, key = path[:-1], str(path[-1])
            return WrongValueError(
                f"is an unknown key; {_hint(model, section, key)}", *section, key
            )
        case "literal_error":
            wanted = "one of " + ", ".join(re.findall("'(.*?)'", details["expected"]))
        case kind if kind in _WANTED:
            wanted = _WANTED[kind].format(**details)
        case _:
            wanted = error["msg"].removeprefix("Input should be ")
    if path[-1:] == ("[key]",):  # the mapping is named, and the message quotes its key
        path = path[:-2]
    return must_be(wanted, error["input"], *path)


def _hint(model: Any, path: Sequence[str | int], key: str) -> str:
    """Suggest the nearest key of the section at `path`, or else list them all."""
    from difflib import get_close_matches

    for step in path:
        model = get_type_hints(model).get(str(step), model)
        while not is_dataclass(model):
            model = next(part for part in get_args(model) if part is not str)
    known = [entry.name for entry in fields(model)]
    close = get_close_matches(key, known, 1)
    return f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
