"""llm.c's `.bin`: 256 int32 (a magic number, a version, the number of ids, zeros), then the ids.

As in its `dev/data/data_common.py`. The C loader reads only the 16-bit kind. The params import
this module, so it does without numpy.
"""

import struct

from gutenbpe.common.rules import WrongValueError

HEADER = struct.Struct("<3i1012x")
MAX_FILE_BYTES = 1 << 31
"""`dataloader_load_batch` casts its offset in bytes to `int` before it seeks."""

_KINDS = {"uint16": (20240520, 1), "uint32": (20240801, 7)}


def check_shard_tokens(shard_tokens: int, vocab_size: int) -> None:
    """Refuse a size at which a full shard, with its header, would pass 2 GiB."""
    most = (MAX_FILE_BYTES - HEADER.size) // (2 if vocab_size <= 1 << 16 else 4)
    if shard_tokens > most:
        raise WrongValueError(
            f"must be at most {most} for llmc shards of this vocabulary, not {shard_tokens}: "
            "llm.c's loader seeks with an int, so a shard has a limit of 2 GiB",
            *("encode", "shard_tokens"),
        )


def header(dtype: str, count: int) -> bytes:
    return HEADER.pack(*_KINDS[dtype], count)


def read_header(start: bytes) -> tuple[str, int] | None:
    """The dtype and number of the ids, if a file that starts with these bytes is llm.c's."""
    magic, version, count = HEADER.unpack_from(start.ljust(HEADER.size, b"\0"))
    return next(((name, count) for name, kind in _KINDS.items() if kind == (magic, version)), None)
