"""Converts the params of releases 0.1.0 and 0.2.0, in params.yaml or in a provenance."""

import re
from itertools import count, islice
from typing import Any

from gutenbpe.common.errors import GutenbpeError, warn

_REMOVED_KIND = "auto-0.1.0"
"""Release 0.2.0 wrote this `kind` into entries of `files`, to read them as 0.1.0 did."""
_REMOVED_KIND_IN_YAML = re.compile(rb"(?<=- )kind: auto-0\.1\.0\r?\n +(?=\w)|kind: auto-0\.1\.0, ")


def refuse_removed_kind(params: Any) -> None:
    """Name the upgrade if the values of params.yaml still hold the removed kind."""
    for entry in _entries_of_removed_kind(params):
        raise GutenbpeError(
            f"the entry for {entry.get('path')} has `kind: {_REMOVED_KIND}`, which only release "
            "0.2.0 can read; `gutenbpe init --upgrade` removes it from params.yaml"
        )


def drop_removed_kind(params: Any) -> Any:
    """Take the removed kind out of these values, in place, and return them."""
    for entry in _entries_of_removed_kind(params):
        del entry["kind"]
    return params


def upgrade_params_text(text: bytes) -> bytes:
    """The text of params.yaml without the removed kind, and otherwise as it was."""
    return _REMOVED_KIND_IN_YAML.sub(b"", text).replace(_REMOVED_KIND.encode(), b"auto")


def warn_of_new_reading() -> None:
    """Say what the upgrade of a workspace that read its files by 0.1.0's rules may change."""
    warn(
        "the entries of `files` are now read by this release's rules, and no longer as release "
        "0.1.0 read them, so the splits may change, and with them the tokenizer"
    )


def upgrade_recorded_params(params: Any) -> Any:
    """Convert the params of a provenance of version 1 or 2, in place, and return them.

    Values over the limits that came with 0.3.0 are brought within them, in ways that change no
    body, split, tokenizer or token file. What is malformed is left for validation to name.
    """
    if not isinstance(params, dict):
        return params
    if isinstance(strip := params.setdefault("strip", {}), dict):
        strip.setdefault("copyrighted", "warn")  # those releases refused no book
    for section in (params.get("sweep"), params.get("probe")):
        match section:
            case {"vocab_sizes": list(sizes)}:
                del sizes[256:]
    match params:
        case {
            "encode": {"shards": "llmc", "shard_tokens": int(ids)},
            "train": {"vocab_size": int(size)},
        }:
            most = (2**31 - 1024) // (2 if size <= 2**16 else 4)
            params["encode"]["shard_tokens"] = min(ids, most)
    match params.get("train"):
        # Listing the tokens takes memory, so a number that no real build has is still refused.
        case {"reserved_tokens": int(spare), "special_tokens": list(listed)} if (
            2**16 < spare <= 2**20
        ):
            taken = set(map(str, listed))
            names = (name for n in count() if (name := f"<|reserved_{n}|>") not in taken)
            listed += islice(names, spare)
            params["train"]["reserved_tokens"] = 0
    return drop_removed_kind(params)


def _entries_of_removed_kind(params: Any) -> list[dict[str, Any]]:
    match params:
        case {"files": [*entries]}:
            return [e for e in entries if isinstance(e, dict) and e.get("kind") == _REMOVED_KIND]
    return []
