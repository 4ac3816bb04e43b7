"""Which token files a folder of shards stands for."""

import os
import re
from pathlib import Path

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import StrPath
from gutenbpe.tokens.tokenfiles import SHARD_SUFFIXES, stated_layout

_SPLIT = re.compile(r"(?<![a-z])(train|val|valid|validation|test)(?![a-z])")
# What trainers keep beside their ids: the index maps of Megatron and GPT-NeoX, masks, the
# documents' offsets or lengths, and the files that go with datatrove's `.ds`.
_NO_IDS = re.compile(
    r"(?:^|[._-])(?:indexmap_.*|(?:doc|document|sample|shuffle|dataset)_(?:idx|index)"
    r"|(?:labels?|loss|attention)_mask(?:[._-].*)?|offsets|lengths)\.(?:npy|bin)$"
    r"|\.idx\.npy$|\.ds\.(?:index|loss|metadata)$"
)


def token_files(path: StrPath) -> list[StrPath]:
    """The file itself, or a folder's shards by name, with `9` before `10`."""
    if not os.path.isdir(path):
        if _NO_IDS.search(os.path.basename(os.fsdecode(path))):
            raise GutenbpeError(
                f"{path} is named as an index or a mask, which holds no ids; name the token file "
                "or its folder, or rename it if it does hold ids"
            )
        return [path]
    entries = sorted(Path(path).glob("[!.]*"), key=_natural_order)
    named = (entry for entry in entries if entry.suffix.lower() in SHARD_SUFFIXES)
    shards = [entry for entry in named if not entry.is_dir() and not _NO_IDS.search(entry.name)]
    if not shards:
        folders = [str(entry) for entry in entries if entry.is_dir()]
        hint = f"name one of {', '.join(folders[:5])}" if folders else "name a folder of shards"
        raise GutenbpeError(f"the folder {path} holds no .ds, .npy or .bin file; {hint}")
    # The last such word, since a corpus may have one in its own name.
    splits = {word for shard in shards for word in _SPLIT.findall(shard.stem.lower())[-1:]}
    if len(splits) > 1:
        raise GutenbpeError(
            f"the folder {path} holds several splits ({', '.join(sorted(splits))}), which must "
            "not be mixed; name the files of one"
        )
    if len(kinds := {_kind(shard): shard.name for shard in shards}) > 1:
        raise GutenbpeError(
            f"the folder {path} holds files of several formats or dtypes, such as "
            f"{' and '.join(list(kinds.values())[:2])}, which are no shards of one corpus; "
            "name the files that hold the ids"
        )
    return list(shards)


def _kind(shard: Path) -> tuple[str, str | None]:
    if shard.exists() and not shard.is_file():  # opening a pipe would wait for a writer
        raise GutenbpeError(f"{shard} is not a regular file; save the tokens to one first")
    with open(shard, "rb") as file:
        layout = stated_layout(file, shard)
    return shard.suffix.lower(), layout.dtype.name if layout else None


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split("([0-9]+)", path.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
