"""Whether a file or folder is a given tokenizer. The bytes may differ, but not what they mean."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from gutenbpe.audit.claim import Claim
from gutenbpe.audit.received import settings
from gutenbpe.bpe import chat, differences, formats
from gutenbpe.bpe.differences import MergeDifference, SettingDifference, TokenDifference
from gutenbpe.bpe.formats import huggingface, shared, tables
from gutenbpe.bpe.formats.hf_config import Config
from gutenbpe.bpe.formats.hf_steps import steps_of
from gutenbpe.bpe.model import Model
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import sha256_bytes
from gutenbpe.provenance import shipped
from gutenbpe.provenance.record import local_sources

_IN_A_CONFIG = ("roles.", "chat_template")
_CHATML_OF_0_2_0 = "17762d2e5131cb2a950db7dd5700c50095547773d3302b52baebe9ae32257a55"
"""The hash of the template that `chatml` stood for in that release. It writes the same chats."""


@dataclass(frozen=True)
class Received:
    path: Path
    """The file that holds the merges, or else the folder that was named."""
    model: Model
    is_ranks: bool = False
    """A tiktoken file has the ordinary tokens and nothing else."""
    alone: Model | None = None
    """For a tokenizer.json, what the tokenizers library reads: it heeds no config."""
    decodes: bool = True

    @property
    def has_config(self) -> bool:
        """Whether it is in a folder for transformers, which says what the roles are."""
        is_read = self.path.name == huggingface.FILE_NAME
        return is_read and self.path.with_name(shipped.CONFIG_FILE_NAME).is_file()


@dataclass
class Differences:
    merges: list[MergeDifference] = field(default_factory=list)
    tokens: list[TokenDifference] = field(default_factory=list)
    settings: list[SettingDifference] = field(default_factory=list)
    not_held: list[str] = field(default_factory=list)
    """The settings for which the file's format has no place."""
    not_understood: list[str] = field(default_factory=list)
    """Keys of the config that differ, to an effect that is not known here."""

    def __bool__(self) -> bool:
        return bool(self.merges or self.tokens or self.settings)


def read_received(path: Path, pattern: str) -> Received:
    if (path / huggingface.FILE_NAME).is_file():
        path /= huggingface.FILE_NAME
    try:
        model = formats.load(path)
    except GutenbpeError:  # only a rank file loads once it is given a pattern
        return Received(path, formats.load(path, pattern=pattern), is_ranks=True)
    with suppress(GutenbpeError, IsADirectoryError, UnicodeDecodeError):
        match document := tables.read_json(shared.read_file(path)):
            case {"model": dict()}:
                alone = huggingface.assemble(document, Config())
                decodes = bool(steps_of(document, "decoder"))
                return Received(path, model, alone=alone, decodes=decodes)
    return Received(path, model)


def compare(original: Model, received: Received, claim: Claim) -> Differences:
    if received.is_ranks:
        ordinary = [
            Model.from_table("", m.table, m.extra_tokens) for m in (original, received.model)
        ]
        tokens = differences.tokens(*ordinary)
        return Differences(tokens=tokens, not_held=["pattern", "special tokens"])
    expected, found = _with_chat_template(original, received.model, claim), received.model
    result = Differences()
    if received.alone:
        expected, alone = _as_exported(expected, received)
        known, result.not_understood = settings.differences(expected, found)
        result.settings += [*known, *_of_the_file_itself(alone, received)]
    result.merges = list(differences.merges(expected, found))
    result.tokens = differences.tokens(expected, found)
    for each in _of_the_model(expected, received):
        if each.name.startswith(_IN_A_CONFIG) and not _holds(received, each):
            result.not_held.append(each.name)
        elif each.name not in (setting.name for setting in result.settings):
            result.settings.append(each)
    return result


def _of_the_model(expected: Model, received: Received) -> Iterator[SettingDifference]:
    found = received.model
    if received.has_config and "eos" in expected.roles.keys() - found.roles.keys():
        yield SettingDifference("roles.eos", expected.roles["eos"], None)  # transformers has none
    yield from differences.settings(expected, found)
    if found.train_sha256 not in (None, expected.train_sha256):
        yield SettingDifference("train_sha256", expected.train_sha256, found.train_sha256)


def _of_the_file_itself(alone: Model, received: Received) -> Iterator[SettingDifference]:
    """A config can overrule a token's options for transformers, but not for other readers."""
    yield from differences.settings(alone, received.alone or received.model)
    if not received.decodes:
        yield SettingDifference("decoder", "ByteLevel", None)


def _holds(received: Received, setting: SettingDifference) -> bool:
    """Whether the file says something of a role or a chat template, if only by leaving it out."""
    if received.has_config:
        return True
    if setting.name == "chat_template":  # data/bpe.json itself has none
        return setting.new is not None
    return received.model.train_sha256 is not None or bool(received.model.roles)


def _as_exported(model: Model, received: Received) -> tuple[Model, Model]:
    """Hugging Face's files spell some patterns otherwise, so like is compared with like."""
    with TemporaryDirectory(prefix="gutenbpe-") as folder:
        formats.save(model, folder, "huggingface")
        exported = read_received(Path(folder), model.pattern)
    alone = exported.alone or exported.model
    if received.has_config:
        return exported.model, alone
    return alone.having(roles=model.roles, chat_template=model.chat_template), alone


def _with_chat_template(original: Model, found: Model, claim: Claim) -> Model:
    """The export adds the template, of which the provenance has only the hash."""
    if (named := claim.params.export.chat_template) is None:
        return original
    if "shipped" in claim.provenance:
        sha256 = claim.provenance["shipped"].get("chat_template_sha256")
    elif named == "chatml":
        is_older = sha256_bytes((found.chat_template or "").encode()) == _CHATML_OF_0_2_0
        sha256 = _CHATML_OF_0_2_0 if is_older else sha256_bytes(chat.CHATML.encode())
    else:
        sha256 = local_sources(claim.provenance).get(Path(named).as_posix())
    if found.chat_template is not None and sha256 in map(
        sha256_bytes, _as_saved(found.chat_template)
    ):
        return chat.with_template(original, found.chat_template, claim.params.train.roles)
    return original.having(chat_template=f"that of {named}")


def _as_saved(template: str) -> Iterator[bytes]:
    """The files from which the export would have read this template."""
    for text in (template, template.replace("\n", "\r\n")):
        yield from (
            text.encode(encoding, "replace") for encoding in ("utf-8", "utf-8-sig", "utf-16")
        )
