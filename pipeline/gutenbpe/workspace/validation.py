"""Reading values from a user's file into a dataclass with rules, and saying what is wrong."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast, get_args, get_origin, get_type_hints

from gutenbpe.common.errors import GutenbpeError, LimitError
from gutenbpe.common.files import MAX_DEPTH, read_bytes
from gutenbpe.common.rules import WrongValueError, must_be

if TYPE_CHECKING:  # pydantic is slow to import, and light commands never validate
    from pydantic import TypeAdapter
    from pydantic_core import ErrorDetails

T = TypeVar("T")

MAX_YAML_BYTES = 64 << 20
MAX_ALIASED_VALUES = 100_000
"""What all the aliases of a file may stand for. Text counts once more for each 100 characters."""

_MOST_PROBLEMS = 10


def read_yaml(path: Path) -> Any:
    """Read as DVC does, by YAML 1.2: `no` is text and `1e3` a number, unlike in PyYAML.

    A file that passes is within the limits on size, depth and aliases, so any loader can take it.
    """
    from ruamel.yaml import YAML  # most stages find params.yaml parsed already
    from ruamel.yaml.error import YAMLError

    try:
        text = read_bytes(path, MAX_YAML_BYTES).decode()
        _check_limits(YAML(typ="safe").parse(text), path)
        return YAML(typ="safe").load(text) or {}
    except GutenbpeError:
        raise
    except UnicodeDecodeError:
        raise GutenbpeError(f"{path} is not UTF-8, which DVC needs; save it as UTF-8") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}," if mark else ""
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        raise GutenbpeError(f"{path}{place} is not valid YAML: {problem}") from None


def _check_limits(events: Iterable[Any], path: Path) -> None:
    """Measure the document as if its aliases were written out, without building it."""
    from ruamel.yaml import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent

    anchors: dict[str, _Node] = {}
    parents = [_Node()]
    aliased = 0
    for event in events:
        problem = None
        if isinstance(event, CollectionEndEvent):
            node = parents.pop()
        elif isinstance(event, AliasEvent):
            node = anchors.get(event.anchor, _Node())  # the loader reports an unknown one
            aliased += node.values
            if node in parents:
                problem = (
                    f"the alias *{event.anchor} is inside its own anchor, so it nests without end, "
                    f"past the limit of {MAX_DEPTH} levels; remove it"
                )
            elif aliased > MAX_ALIASED_VALUES:
                problem = (
                    f"its aliases stand for more than the limit of {MAX_ALIASED_VALUES:,} values; "
                    "use fewer aliases of aliases"
                )
        elif isinstance(event, ScalarEvent):
            node = anchors[event.anchor] = _Node(values=1 + len(event.value) // 100)
        elif isinstance(event, CollectionStartEvent):
            node = anchors[event.anchor] = _Node(depth=1)
        else:
            continue
        if not problem and len(parents) - 1 + node.depth > MAX_DEPTH:
            problem = f"it is nested deeper than the limit of {MAX_DEPTH} levels; flatten it"
        if problem:
            raise LimitError(f"{path}, line {event.start_mark.line + 1}: {problem}")
        if isinstance(event, CollectionStartEvent):
            parents.append(node)
        else:
            parents[-1].values += node.values
            parents[-1].depth = max(parents[-1].depth, node.depth + 1)


@dataclass(eq=False)
class _Node:
    values: int = 1
    depth: int = 0


def validate(model: type[T], values: object, origin: str) -> T:
    """An error names `origin`, and each key that is wrong."""
    from pydantic import ValidationError

    try:
        checked: T = adapter_of(cast(type, model)).validate_python(values)
    except ValidationError as failure:
        # A misspelt key comes first, since it explains why another is missing.
        errors = sorted(failure.errors(), key=lambda error: error["type"] == "missing")
        problems = [_describe(model, error) for error in errors[:_MOST_PROBLEMS]]
        raise GutenbpeError(f"{origin}: " + "\n  and ".join(problems)) from None
    return checked


def unchecked(model: Any, values: Any) -> Any:
    """What `validate` makes of JSON values that it is known to accept unchanged."""
    if isinstance(model, type) and is_dataclass(model):
        types = _types_of(model)
        return model(**{key: unchecked(types[key], value) for key, value in values.items()})
    if get_origin(model) is Sequence:
        return [unchecked(get_args(model)[0], item) for item in values]
    return values


_types_of = cache(get_type_hints)


@cache
def adapter_of(model: type) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(model)


def _describe(model: type, error: "ErrorDetails") -> str:
    path = error["loc"]
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, WrongValueError):
        if path[-1:] == ("[key]",):  # the mapping is named, and the message quotes its key
            path = path[:-2]
        return f"{_key([*path, *cause.path])} {cause}"
    match error["type"]:
        case "missing":
            return f"{_key(path)} is missing"
        case "unexpected_keyword_argument" | "invalid_key":
            section, key = path[:-1], str(path[-1])
            return f"{_key([*section, key])} is an unknown key; {_hint(model, section, key)}"
        case "dataclass_type" | "dict_type":
            wanted = "a mapping of keys to values"
        case _:
            wanted = error["msg"].removeprefix("Input should be ")
    return f"{_key(path)} {must_be(wanted, error['input'])}"


def _hint(model: Any, path: Sequence[str | int], key: str) -> str:
    from difflib import get_close_matches

    for step in path:
        model = get_type_hints(model).get(str(step), model)
        while not is_dataclass(model):
            model = next(part for part in get_args(model) if part is not str)
    known = [entry.name for entry in fields(model)]
    close = get_close_matches(key, known, 1)
    return f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"


def _key(path: Sequence[str | int]) -> str:
    steps = (f"[{step}]" if type(step) is int else f".{step}" for step in path)
    return "".join(steps).removeprefix(".") or "the top level"
