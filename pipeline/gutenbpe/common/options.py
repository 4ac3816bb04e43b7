"""Options that the library checks without pydantic.

An option is a field of a plain dataclass:

    seeds: int = option("How many runs to average.", 3, ge=1)

Its metadata uses the names of pydantic's `Field`, so pydantic can describe it in a JSON Schema.
The command line makes a flag from the same field.
"""

from collections.abc import Callable, Sequence
from dataclasses import MISSING, Field, field, fields
from typing import Any, get_args

from gutenbpe.common.errors import GutenbpeError

WHOLE_NUMBER = "a whole number, in digits and without quotes"
TEXT = "text (put it in quotes)"
TRUE_OR_FALSE = "true or false"
LIST = "a list ([] for none)"

_WANTED = {int: WHOLE_NUMBER, str: TEXT, bool: TRUE_OR_FALSE, float: "a number, without quotes"}


class WrongValueError(GutenbpeError):
    """The value at `path` is wrong. The `problem` is worded to follow the value's key."""

    def __init__(self, problem: str, *path: str | int) -> None:
        super().__init__(problem, *path)
        self.problem, self.path = problem, path

    def __str__(self) -> str:
        steps = (f"[{step}]" if type(step) is int else f".{step}" for step in self.path)
        return f"{''.join(steps).removeprefix('.') or 'the top level'} {self.problem}"

    def under(self, *path: str | int) -> "WrongValueError":
        """The same error, for a value that lies within the one at `path`."""
        return WrongValueError(self.problem, *path, *self.path)


def must_be(wanted: str, value: object, *path: str | int) -> WrongValueError:
    """An error that says what was wanted and what was found."""
    found = "nothing" if value is None else f"{value!r:.80}"
    return WrongValueError(f"must be {wanted}, not {found}", *path)


def refuse_repeats(names: Sequence[object]) -> None:
    """Raise an error that names the first item to come twice."""
    earlier = set()
    for name in names:
        if name in earlier:
            raise WrongValueError(f"lists {name!r} twice; remove one")
        earlier.add(name)


def option(
    description: str,
    default: Any = MISSING,
    *,
    default_factory: Any = MISSING,
    ge: int | None = None,
    le: int | None = None,
    choices: Sequence[str] | None = None,
    check: Callable[[Any], object] | None = None,
    schema: dict[str, Any] | None = None,
) -> Any:
    """A dataclass field that `check_options` holds to its type, bounds and choices.

    The type may be int, float, bool or str, or one of those or None. Any other type needs a
    `check`, which is a function that raises for a wrong value. It replaces the check of the type.
    `schema` says in JSON Schema what that function asks beyond the type.
    """
    metadata = {
        "description": description,
        "ge": ge,
        "le": le,
        "json_schema_extra": {"enum": list(choices)} if choices else schema,
        "choices": choices,
        "check": check,
    }
    given = {key: value for key, value in metadata.items() if value is not None}
    return field(default=default, default_factory=default_factory, metadata=given)


def check_options(options: Any) -> None:
    """Raise an error for the first wrong value in a dataclass of options."""
    for each in fields(options):
        check_option(each, getattr(options, each.name))


def check_option(declared: "Field[Any]", value: Any) -> None:
    """Raise a `WrongValueError` unless the field allows this value."""
    if value is None and declared.default is None:
        return
    name, limits = declared.name, declared.metadata
    if "check" in limits:
        try:
            limits["check"](value)
        except WrongValueError as error:
            raise error.under(name) from None
        except GutenbpeError as error:
            raise WrongValueError(f"is wrong: {error}", name) from None
    elif "choices" in limits:
        if value not in limits["choices"]:
            raise must_be(f"one of {', '.join(limits['choices'])}", value, name)
    else:
        kind: Any = (get_args(declared.type) or [declared.type])[0]
        if type(value) is not kind and (kind, type(value)) != (float, int):
            raise must_be(_WANTED[kind], value, name)
    if "ge" in limits and not value >= limits["ge"]:
        raise must_be(f"at least {limits['ge']}", value, name)
    if "le" in limits and not value <= limits["le"]:
        raise must_be(f"at most {limits['le']}", value, name)
