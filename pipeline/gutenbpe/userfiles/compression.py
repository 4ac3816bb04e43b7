"""A file's bytes, with any gzip, bzip2, xz or zstd compression undone.

xopen and fsspec would be shorter, but both read through `bz2.open` and `lzma.open`. Those end
without an error at a damaged later stream, and at the padding that xz allows between streams.
"""

import bz2
import gzip
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import BLOCK_BYTES, stable_read

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "bzip2": bz2.BZ2Decompressor,
    "xz": partial(lzma.LZMADecompressor, lzma.FORMAT_XZ),
    # Large dumps are made with `zstd --long=31`, which a decoder refuses by default.
    "zstd": lambda: zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 31}),
}


def unpacked_blocks(file: Path) -> Iterator[bytes]:
    """Each block but the last has `BLOCK_BYTES` bytes."""
    with stable_read(file) as raw:
        magic = _MAGIC.match(raw.peek(16))  # type: ignore[attr-defined]
        if not (name := magic and magic.lastgroup):
            yield from iter(partial(raw.read, BLOCK_BYTES), b"")
            return
        try:
            if name == "gzip":
                yield from iter(partial(gzip.open(raw).read, BLOCK_BYTES), b"")  # noqa: SIM115
            else:
                yield from _streams(raw, _DECOMPRESSORS[name], b"\0" if name == "xz" else b"")
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            raise GutenbpeError(
                f"{file} is a damaged or cut-off {name} file ({error}); fetch it again"
            ) from None


def _streams(raw: BinaryIO, new_decompressor: Callable[[], Any], padding: bytes) -> Iterator[bytes]:
    """The file must be whole streams from end to end, with at most `padding` bytes between them."""
    stream, block = None, bytearray()
    for data in iter(partial(raw.read, BLOCK_BYTES), b""):
        while stream or (data := data.lstrip(padding)):
            stream = stream or new_decompressor()
            block += stream.decompress(data, BLOCK_BYTES - len(block))
            data = b""
            if len(block) == BLOCK_BYTES:
                yield bytes(block)
                block.clear()
            if stream.eof:
                data, stream = stream.unused_data, None
            elif stream.needs_input:
                break
    if stream:
        raise EOFError("it ends inside a stream")
    if block:
        yield bytes(block)
