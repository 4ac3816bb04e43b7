"""How to read: the keys of a `files` entry, which are also flags and keyword arguments."""

from dataclasses import dataclass
from typing import Annotated

from gutenbpe.common.rules import Rule, Section, about, as_text, one_of

KINDS = ("auto", "text", "jsonl", "json", "csv", "tsv", "parquet", "arrow")
MISSING = ("refuse", "skip")

FieldName = Annotated[
    str,
    about("The field of a record that holds its text, as `meta.text`, or a column's number."),
    Rule(lambda value: str(value) if type(value) is int else as_text(value), raw=True),
]
Kind = Annotated[str, about("The files' format."), one_of(*KINDS)]
Missing = Annotated[str, about("For a record whose field is null or absent."), one_of(*MISSING)]


@dataclass(frozen=True)
class ReadOptions(Section):
    field: FieldName = "text"
    kind: Kind = "auto"
    missing: Missing = "refuse"
