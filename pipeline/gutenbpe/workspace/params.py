"""params.yaml as one typed model: each key's default, check, description and JSON Schema."""

import datetime
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import PurePosixPath
from typing import Annotated, Any

from gutenbpe.bpe.limits import EOT, FORMATS
from gutenbpe.bpe.train.options import TrainOptions, VocabSize
from gutenbpe.common import rules
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.rules import (
    Listed,
    Rule,
    Section,
    Text,
    WrongValueError,
    about,
    as_text,
    distinct,
    expect,
    matching,
    must_be,
    one_of,
    whole,
)
from gutenbpe.corpus.readers import options as reading
from gutenbpe.tokens import formats as llmc
from gutenbpe.workspace.parsed import parsed_once
from gutenbpe.workspace.paths import SPLITS, Workspace
from gutenbpe.workspace.validation import adapter_of, read_yaml, unchecked, validate

# The kinds of value that params.yaml holds, each with its rule.

FRACTION = "a fraction above 0 and below 1"
TRUE_OR_FALSE = rules.expect("true or false", lambda value: isinstance(value, bool))


def _name(value: object) -> str:
    """Chapter 4 and ebook 1661 may be written without quotes."""
    return str(value) if type(value) is int else rules.as_text(value)


def _date(value: object) -> object:
    if isinstance(value, datetime.date):
        raise WrongValueError(f'must be in quotes, "{value}": DVC cannot read a bare date')
    return value


def _day(value: str) -> str:
    try:
        datetime.date.fromisoformat(value)
    except ValueError:
        raise must_be("a day of the calendar", value) from None
    return value


def _mirror_path(value: str) -> str:
    path = PurePosixPath(value.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or ":" in value:
        raise must_be("a path inside a mirror", value)
    return value


def _heading(value: str) -> None:
    if value != "auto":
        from gutenbpe.gutenberg.sections.find import compile_heading

        compile_heading(value)


def _share(value: object) -> object:
    if isinstance(value, list):
        return rules.without_repeats([_name(item) for item in value])
    if type(value) in (int, float) and value in (0, 1):  # where train takes all that is dealt
        return 1.0 if value else 0.0
    if not isinstance(value, float) or not 0 < value < 1:
        raise must_be(f"{FRACTION} or, if split.by is name, a list of names", value)
    return value


# Of two rules for the value as it was written, the later one is applied first.
_NAME = Rule(_name, raw=True)

Name = Annotated[str, _NAME]
EbookKey = Annotated[str, matching("keyed by ebook number", "0|[1-9][0-9]*"), _NAME]
BaselineKey = Annotated[
    str,
    matching(
        "keyed by names that are text: letters, digits, -, _ and .",
        "[A-Za-z0-9][A-Za-z0-9_.-]{0,63}",
    ),
]
Sha256 = Annotated[
    str, matching("a SHA-256 in quotes: 64 characters of 0-9 and a-f", "[0-9a-f]{64}")
]
Date = Annotated[
    str,
    matching('a date such as "2026-10-10"', "[0-9]{4}-[0-9]{2}-[0-9]{2}"),
    Rule(_date, raw=True),
    Rule(_day),
]
MirrorPath = Annotated[Text, Rule(_mirror_path)]
Heading = Annotated[Text, rules.accepted_by(_heading)]
Share = Annotated[Sequence[str] | float, Rule(_share, {"minimum": 0, "maximum": 1}, raw=True)]


# params.yaml as one typed model: each key's default, check, description and JSON Schema.
#
# A new key is one field here, or in `TrainOptions`. Its default must give the behaviour of the
# releases before it, since that is how their recorded params are read.

SAMPLE_EBOOK = 0
"""Gutenberg counts from 1, so this number is free for the book that ships with gutenbpe."""

REMOVED_KIND = "auto-0.1.0"
"""Release 0.2.0 wrote this `kind` into entries of `files`. They still parse, but cannot be read."""

_MOST = 2**63 - 1
_MOST_SIZES = 256
_CHATML_MARKERS = ("<|im_start|>", "<|im_end|>")
_VocabSizes = Annotated[Listed[VocabSize], distinct()]
_Format = Annotated[str, one_of(*FORMATS)]
_KINDS = expect(
    f"one of {', '.join(reading.KINDS)}",
    (*reading.KINDS, REMOVED_KIND).__contains__,
    enum=[*reading.KINDS, REMOVED_KIND],
)
_NO_OTHER_KEYS = Rule(schema={"additionalProperties": False})
_Share = Annotated[Share, about("Names of sections under `by: name`, else a fraction.")]


@dataclass(frozen=True)
class Book(Section):
    """A pinned book."""

    ebook: Annotated[int, about("Project Gutenberg's number."), whole(0, _MOST)]
    path: Annotated[MirrorPath, about("Where it is on any mirror.")]
    source_sha256: Annotated[Sha256, about("Of the download.")]
    body_sha256: Annotated[Sha256, about("Of its text without the boilerplate.")]
    retrieved: Annotated[Date, about("When it was pinned.")]
    title: Name | None = None
    author: Name | None = None
    language: Name | None = None
    group: Annotated[Name | None, about("By default, its language's code.")] = None


@dataclass(frozen=True)
class FilesEntry(Section):
    """Text of the user's own."""

    path: Annotated[Text, about("A file or folder, from the workspace's root.")]
    field: reading.FieldName = "text"
    kind: Annotated[str, about("The files' format."), _KINDS] = "auto"
    missing: reading.Missing = "refuse"
    group: Annotated[Name | None, about("By default, its path.")] = None
    split: Annotated[str | None, about("The split that takes all of it."), one_of(*SPLITS)] = None
    license: Annotated[Name | None, about("As CC-BY-4.0, for the card.")] = None
    origin: Annotated[Name | None, about("Where it came from, for the card.")] = None

    @property
    def read_options(self) -> reading.ReadOptions:
        self.refuse_removed_kind()
        return reading.ReadOptions(self.field, self.kind, self.missing)

    def refuse_removed_kind(self) -> None:
        if self.kind == REMOVED_KIND:
            raise GutenbpeError(
                f"the entry for {self.path} has `kind: {REMOVED_KIND}`, which only release 0.2.0 "
                "can read; `gutenbpe init --upgrade` removes it from params.yaml"
            )


@dataclass(frozen=True)
class StripParams(Section):
    """How a download becomes a body."""

    on_source_drift: Annotated[
        str, about("For a download that changed only outside its body."), one_of("warn", "refuse")
    ] = "warn"
    credits: Annotated[str, about("The producers' credits."), one_of("drop", "keep")] = "drop"
    copyrighted: Annotated[
        str, about("For a book that says that it is copyrighted."), one_of("warn", "refuse")
    ] = "refuse"


@dataclass(frozen=True)
class CurateParams(Section):
    """What is changed or dropped before the text is dealt out."""

    unwrap: Annotated[
        bool, about("Join the lines of a book's hard-wrapped paragraphs."), TRUE_OR_FALSE
    ] = False
    markup: Annotated[str, about("What transcribers add."), one_of("keep", "drop")] = "keep"
    duplicates: Annotated[
        str,
        about("`drop` removes copies; `near` also removes near copies of the user's documents."),
        one_of("keep", "drop", "near"),
    ] = "keep"

    @property
    def edits_books(self) -> bool:
        return self.unwrap or self.markup == "drop"

    @property
    def is_on(self) -> bool:
        return self != CurateParams()


@dataclass(frozen=True)
class SplitParams(Section):
    """How the text is shared between train, val and test."""

    by: Annotated[str, about("What is held out."), one_of("name", "section", "book")]
    train: _Share
    val: _Share
    test: _Share
    seed: Annotated[int, about("Decides what a fraction holds."), whole(0, _MOST)] = 0
    heading: Annotated[Heading, about("auto, or an expression for headings.")] = "auto"
    headings: Annotated[
        Mapping[EbookKey, Heading],
        about("The same for single books."),
        _NO_OTHER_KEYS,
    ] = field(default_factory=dict)

    @property
    def shares(self) -> dict[str, Any]:
        """Of the splits that text is dealt to. Only train must be one."""
        return {name: getattr(self, name) for name in SPLITS if getattr(self, name)}

    def heading_of(self, ebook: int) -> str:
        return self.headings.get(str(ebook), self.heading)

    def heading_key(self, ebook: int) -> str:
        """The key of params.yaml that gives it."""
        return f"split.headings.{ebook}" if str(ebook) in self.headings else "split.heading"

    def __post_init__(self) -> None:
        shares = {name: getattr(self, name) for name in SPLITS}
        for name, share in shares.items():
            if name != "train" and not share:
                continue
            if share == 0 or isinstance(share, float) == (self.by == "name"):
                wanted = "a list of names" if self.by == "name" else FRACTION
                raise must_be(f"{wanted}, since split.by is {self.by}", share, name)
        if self.by == "name":
            _check_names(shares)
        elif abs((total := sum(filter(None, shares.values()))) - 1) > 1e-6:
            problem = f"and split.val and split.test must add up to 1, not {total:g}"
            raise WrongValueError(problem, "train")


def _check_names(shares: Mapping[str, list[str]]) -> None:
    owners: dict[str, str] = {}
    for name, sections in shares.items():
        if not sections and name == "train":
            raise WrongValueError("is empty; name at least one section", name)
        for section in sections or ():
            if (owner := owners.setdefault(section, name)) != name:
                raise WrongValueError(f"names {section}, and so does split.{owner}; keep one", name)


@dataclass(frozen=True)
class EncodeParams(Section):
    """The splits as shards, for a model's training code."""

    shards: Annotated[
        str | None, about("Their layout; none by default."), one_of("npy", "llmc", "megatron")
    ] = None
    # Megatron's index counts them in an int32. llmc shards have a lower limit.
    shard_tokens: Annotated[int, about("The ids in a shard."), whole(1, 2**31 - 1)] = 100_000_000
    seed: Annotated[int, about("Decides the documents' order."), whole(0, _MOST)] = 0


@dataclass(frozen=True)
class NgramParams(Section):
    """The n-gram model that gives bits per byte."""

    sample_bytes: Annotated[int, about("The most text it reads."), whole(1000, _MOST)] = 8_000_000


@dataclass(frozen=True)
class ModelShape(Section):
    """The transformer that will read the tokens, for which each size's cost is worked out."""

    layers: Annotated[int, about("Its number of layers."), whole(1, 10**6)] = 12
    width: Annotated[int, about("The size of its embeddings."), whole(1, 10**6)] = 768


@dataclass(frozen=True)
class SweepParams(Section):
    """What the tokenizer is compared with."""

    vocab_sizes: Annotated[_VocabSizes, about("The sizes to score.")] = ()
    baselines: Annotated[
        Mapping[BaselineKey, Text],
        about("Other tokenizers' files, by name."),
        _NO_OTHER_KEYS,
    ] = field(default_factory=dict)
    model: ModelShape = field(default_factory=ModelShape)


@dataclass(frozen=True)
class CardParams(Section):
    """What the card says in the user's own words."""

    name: Annotated[Name | None, about("The tokenizer's name.")] = None
    provider: Annotated[Name | None, about("Who offers it.")] = None
    license: Annotated[Name | None, about("Its own licence, as apache-2.0.")] = None
    intended_use: Annotated[Name | None, about("What it is meant for.")] = None


@dataclass(frozen=True)
class ExportParams(Section):
    """The tokenizer's files for other libraries."""

    formats: Annotated[Listed[_Format], about("The formats to write."), distinct()] = ()
    chat_template: Annotated[Text | None, about("chatml, or a Jinja file.")] = None
    card: CardParams = field(default_factory=CardParams)

    @property
    def template_file(self) -> str | None:
        return None if self.chat_template == "chatml" else self.chat_template

    @property
    def template_files(self) -> list[str]:
        return [self.template_file] if self.template_file else []


@dataclass(frozen=True)
class ProbeParams(Section):
    """A small transformer's score for each size."""

    vocab_sizes: Annotated[_VocabSizes, about("The sizes to probe.")] = ()
    train_bytes: Annotated[int, about("The text it trains on."), whole(1000, _MOST)] = 1_000_000
    seeds: Annotated[int, about("How many runs to average."), whole(1, _MOST)] = 3


@dataclass(frozen=True, kw_only=True)
class Params(Section):
    """What the pipeline builds."""

    books: Annotated[Listed[Book], distinct(lambda book: f"ebook {book.ebook}")] = ()
    files: Annotated[Listed[FilesEntry], distinct(lambda e: f"{e.path}, field {e.field}")] = ()
    strip: StripParams = field(default_factory=StripParams)
    curate: CurateParams = field(default_factory=CurateParams)
    split: SplitParams
    train: TrainOptions
    encode: EncodeParams = field(default_factory=EncodeParams)
    ngram: NgramParams = field(default_factory=NgramParams)
    sweep: SweepParams = field(default_factory=SweepParams)
    export: ExportParams = field(default_factory=ExportParams)
    probe: ProbeParams = field(default_factory=ProbeParams)
    custom: Annotated[Any, about("Anything, for the user's own stages.")] = field(
        default_factory=dict
    )

    def __post_init__(self) -> None:
        as_text(self.train.pattern, "train", "pattern")  # the library allows "" for none
        self._check_size(self.train.vocab_size, "train", "vocab_size")
        if self.train.base is None:  # a base has specials of its own, which the stages look at
            self.train.check_roles("train")
            self.train.check_superwords("train")
            self._check_specials()
        if not self.split.val and all(entry.split != "val" for entry in self.files):
            way = "name at least one section" if self.split.by == "name" else "give it a share"
            problem = f"is empty; {way}, or give an entry of `files` `split: val`"
            raise WrongValueError(problem, "split", "val")
        for name in ("sweep", "probe"):
            if len(getattr(self, name).vocab_sizes) > _MOST_SIZES:
                problem = f"is over the limit of {_MOST_SIZES} sizes; list fewer"
                raise WrongValueError(problem, name, "vocab_sizes")
            for place, size in enumerate(getattr(self, name).vocab_sizes):
                self._check_size(size, name, "vocab_sizes", place)
        if self.encode.shards == "llmc":
            llmc.check_shard_tokens(self.encode.shard_tokens, self.train.vocab_size)

    def _check_specials(self) -> None:
        listed = self.train.special_tokens
        if EOT not in listed and "eos" not in self.train.roles:
            problem = (
                f"must include {EOT} to put between documents, unless train.roles gives eos to "
                "another"
            )
            raise WrongValueError(problem, "train", "special_tokens")
        # The export stage checks any template, but only once training is over.
        missing = [marker for marker in _CHATML_MARKERS if marker not in listed]
        if missing and self.export.chat_template == "chatml":
            problem = f"must include {' and '.join(missing)}, since export.chat_template is chatml"
            raise WrongValueError(problem, "train", "special_tokens")

    def _check_size(self, size: int, *path: str | int) -> None:
        if size < (least := self.train.unmerged_size):
            wanted = f"at least {least}, to hold the 256 bytes and train.special_tokens"
            wanted += ", with train.reserved_tokens" if self.train.reserved_tokens else ""
            raise must_be(wanted, size, *path)

    def without_removed_kind(self) -> "Params":
        """Recorded params as this release can run them, with `auto` for the kind that it lacks."""
        files = [replace(e, kind="auto") if e.kind == REMOVED_KIND else e for e in self.files]
        return replace(self, files=files)

    def as_dict(self) -> dict[str, Any]:
        """Plain JSON values, defaults filled in, that `parse_params` reads back.

        `custom` is left out, since it has no say in any stage of ours.
        """
        nested = asdict(self, dict_factory=lambda items: {k: v for k, v in items if v is not None})
        nested.pop("custom", None)
        plain: dict[str, Any] = json.loads(json.dumps(nested))
        return plain


def load_params(ws: Workspace) -> Params:
    return parse_params(read_yaml(ws.params_file), ws.params_file.name)


def parse_params(mapping: object, origin: str = "params") -> Params:
    """Check the values. An error names `origin`, and each key that is wrong."""
    return validate(Params, mapping, origin)


def unchecked_params(ws: Workspace) -> Params:
    """Without pydantic, and so quick. The caller must show that the values have been checked."""
    values = parsed_once(ws, ws.params_file, lambda: read_yaml(ws.params_file))
    params: Params = unchecked(Params, values)
    return params


def params_schema() -> dict[str, Any]:
    """The JSON Schema of `Params.as_dict()`, in this release or an earlier one."""
    return adapter_of(Params).json_schema()
