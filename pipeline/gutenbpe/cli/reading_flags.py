"""The flags that say how --input is read. They match the keys of a `files` entry."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from gutenbpe.userfiles.options import KINDS, MISSING, ReadOptions

F = TypeVar("F", bound=Callable[..., Any])

_FLAGS = {
    "field": ("The field of a record that holds its text, as meta.text, or a column from 0.", None),
    "kind": ("The files' format.", click.Choice(KINDS)),
    "missing": ("For a record whose field is null or absent.", click.Choice(MISSING)),
}


def reading_flags(command: F) -> F:
    for name, (about, choices) in reversed(_FLAGS.items()):
        shown = f"{about}  [default: {getattr(ReadOptions, name)}]"
        command = click.option(f"--{name}", type=choices, help=shown)(command)
    return command


def take_read_options(arguments: dict[str, Any], *, has_input: bool) -> ReadOptions:
    """Takes the flags out of a command's arguments."""
    given = {name: value for name in _FLAGS if (value := arguments.pop(name)) is not None}
    if given and not has_input:
        raise click.UsageError("--field, --kind and --missing go with --input")
    return ReadOptions(**given)
