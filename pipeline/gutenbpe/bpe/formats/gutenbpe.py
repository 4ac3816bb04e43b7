"""Our own JSON: one merge to a line, so that two tokenizers can be compared with diff.

A file states the lowest version that can hold its tokenizer, so the same tokenizer always has the
same bytes. Version 2 adds what published tokenizers need, such as a normalizer and roles.
"""

import json
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from gutenbpe.bpe import patterns
from gutenbpe.bpe.formats.shared import Export, all_of, brief, field, id_pairs, number
from gutenbpe.bpe.limits import EOT
from gutenbpe.bpe.model import NO_TOKEN, Matching, Model, Template
from gutenbpe.common.errors import GutenbpeError, check_version

VERSION = 2


def dumps(model: Model) -> bytes:
    """The file's bytes. A key that would only state the default is left out."""
    newer = _version_2_keys(model)
    head: dict[str, object] = {
        "version": VERSION if newer or not _fits_version_1(model) else 1,
        "pattern": model.pattern,
        "vocab_size": model.vocab_size,
        "special_tokens": model.specials_by_id,
        "train_sha256": model.train_sha256,
    }
    if list(model.byte_ids) != list(range(256)):
        head["byte_ids"] = list(model.byte_ids)
    standard = list(range(256, 256 + len(model.merges)))
    if list(model.merge_ids) != standard or model.table.refers_ahead:
        head["merge_ids"] = list(model.merge_ids)
    if model.extra_tokens:
        head["extra_tokens"] = {
            str(token_id): token.hex() for token_id, token in sorted(model.extra_tokens.items())
        }
    head |= newer
    lines = [f'  "{key}": {json.dumps(value, ensure_ascii=False)},' for key, value in head.items()]
    merges = _one_to_a_line(f"[{a}, {b}]" for a, b in model.merges)
    # A pattern may hold a lone surrogate, and its backslash form is JSON's escape for it.
    return "\n".join(["{", *lines, f'  "merges": {merges}', "}\n"]).encode(
        errors="backslashreplace"
    )


def render(model: Model, path: Path) -> Export:
    return Export({path: dumps(model)})


def parse(document: Mapping[str, Any]) -> Model:
    check_version(document.get("version"), VERSION, "the tokenizer")
    merges = id_pairs(field(document, "merges", list))
    special_tokens = field(document, "special_tokens", dict)
    all_of(int, special_tokens.values(), "the special tokens' ids")
    model = Model(
        patterns.resolve(field(document, "pattern", str)),
        merges,
        _ids(document, "merge_ids", range(256, 256 + len(merges))),
        _ids(document, "byte_ids", range(256)),
        special_tokens,
        dict(map(_extra_token, field(document, "extra_tokens", dict, {}).items())),
        field(document, "train_sha256", str, "") or None,
        **_version_2_fields(document),
    )
    if field(document, "vocab_size", int) != model.vocab_size:
        raise GutenbpeError(
            f"'vocab_size' is {document['vocab_size']}, but the merges and special tokens make "
            f"{model.vocab_size} ids; the file is damaged"
        )
    return model


def _version_2_keys(model: Model) -> dict[str, object]:
    """The keys of version 2, each only if the model needs it."""
    implied_roles = {"eos": EOT} if EOT in model.special_tokens else {}
    keys: dict[str, object] = {
        "normalizer": model.normalizer != "none" and model.normalizer,
        "whole_chunks": model.whole_chunks,
        "added_tokens": dict(model.added_tokens),
        "matching": {
            text: [option for option, is_on in matching._asdict().items() if is_on]
            for text, matching in model.matching.items()
        },
        "template": any(model.template) and model.template._asdict(),
        "roles": model.all_roles != implied_roles and dict(sorted(model.roles.items())),
        "settings": dict(model.settings),
    }
    chat = {} if model.chat_template is None else {"chat_template": model.chat_template}
    return {key: value for key, value in keys.items() if value} | chat


def _fits_version_1(model: Model) -> bool:
    """Whether the pattern, the merges and the ids are of the simple kinds that version 1 allows."""
    made = set(model.byte_ids)
    for (a, b), token_id in zip(model.merges, model.merge_ids, strict=True):
        if a not in made or b not in made:
            return False
        made.add(token_id)
    steps = patterns.steps(model.pattern)
    return (
        len(steps) <= 1
        and patterns.PREFIX_SPACE not in steps
        and NO_TOKEN not in made
        and all(model.extra_tokens.values())
        and len(model.names) == len(model.special_tokens)
        and not model.ordinary_among(model.names)
    )


def _version_2_fields(document: Mapping[str, Any]) -> dict[str, Any]:
    """Read the keys of version 2, as fields of a Model."""
    added_tokens = field(document, "added_tokens", dict, {})
    all_of(int, added_tokens.values(), "the added tokens' ids")
    sides = [
        field(field(document, "template", dict, {}), key, list, []) for key in Template._fields
    ]
    all_of(int, chain(*sides), "the template's ids")
    settings = field(document, "settings", dict, {})
    all_of(dict, settings.values(), "the settings")
    return {
        "normalizer": field(document, "normalizer", str, "none"),
        "whole_chunks": field(document, "whole_chunks", bool, False),
        "added_tokens": added_tokens,
        "matching": {
            text: _matching(options)
            for text, options in field(document, "matching", dict, {}).items()
        },
        "template": Template(*map(tuple, sides)),
        "roles": field(document, "roles", dict, {}),
        "chat_template": document.get("chat_template"),
        "settings": settings,
    }


def _matching(options: object) -> Matching:
    if not isinstance(options, list) or any(each not in Matching._fields for each in options):
        raise GutenbpeError(
            f"'matching' lists some of {', '.join(Matching._fields)}, unlike {brief(options)}"
        )
    return Matching(**dict.fromkeys(options, True))


def _one_to_a_line(items: Iterable[str]) -> str:
    body = ",\n    ".join(items)
    return f"[\n    {body}\n  ]" if body else "[]"


def _ids(document: Mapping[str, Any], key: str, standard: range) -> list[int] | range:
    if key not in document:
        return standard
    ids = field(document, key, list)
    all_of(int, ids, repr(key))
    return ids


def _extra_token(item: tuple[str, Any]) -> tuple[int, bytes]:
    token_id = number(item[0])
    try:
        token = bytes.fromhex(item[1])
    except (TypeError, ValueError):
        token = None
    if token_id is None or token is None:
        raise GutenbpeError(f"'extra_tokens' maps an id to bytes in hex, unlike {brief(item)}")
    return token_id, token
