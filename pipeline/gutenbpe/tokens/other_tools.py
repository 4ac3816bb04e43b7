"""Other tools' files that lie among shards: those that hold no plain row of ids, and datatrove's.

Nothing in a raw file says that it holds ids, so whatever is known to be something else is refused.
"""

import os
import re
import struct
from pathlib import Path
from typing import BinaryIO

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.tokens import llmc, megatron

_LEGACY_INDEX = b"TNTIDX\0\0"
_MAGICS = {
    megatron.MAGIC: "Megatron's index, whose ids are in the .bin beside it",
    _LEGACY_INDEX: "an index of fairseq's or an old Megatron's",
    b"LITPKDS": "a packed dataset of litgpt's, with a header and padding",
    b"PK\x03\x04": "a zip archive, as torch.save and numpy.savez write",
    b"\x80\x02\x8a\x0a": "a pickle of torch's",
    b"\x1f\x8b\x08": "compressed with gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ\0": "compressed with xz",
    b"\x89HDF": "an HDF5 file",
    b"PAR1": "a Parquet file",
    b"ARROW1": "an Arrow file",
    b"GGUF": "a GGUF file",
    b"version https://git-lfs": "a Git LFS pointer, for which `git lfs pull` fetches the file",
}
_SUFFIXES = {".mds": "a shard of MosaicML's", ".pbin": "a packed file of Modalities'"}
_LITDATA_NAME = re.compile(r"chunk-[0-9]+-[0-9]+(\.\w+)?\.bin")


def refuse_other_format(file: BinaryIO, path: Path, start: bytes) -> None:
    """`start` has the first bytes of a file that would otherwise be taken for raw."""
    if found := _format_of(file, path, start):
        raise GutenbpeError(
            f"{path} is {found}, and no plain row of ids; read it with the tool that wrote it, "
            "and save the ids with numpy.save"
        )


def _format_of(file: BinaryIO, path: Path, start: bytes) -> str | None:
    for magic, name in _MAGICS.items():
        if start.startswith(magic):
            return name
    if re.match(rb"\x80[\4\5]\x95....\0{4}", start, re.DOTALL):
        return "a pickle"
    if start[4:10] == b'\0\0\0\0{"':  # the length of its header in JSON comes first
        return "a safetensors file"
    first, second = struct.unpack_from("<2I", start.ljust(8, b"\0"))
    # llm.c's magic numbers are dates, and its headers are zeros but for their first few fields.
    if 2024_00_00 < first < 2100_00_00 and start[128:] == bytes(llmc.HEADER.size - 128):
        return f"a file of llm.c's with an unknown header (magic {first}, version {second})"
    # A chunk has its number of items, and then the offsets of each item and of its own end.
    if second == 4 * (first + 2):
        end = int.from_bytes(os.pread(file.fileno(), 4, second - 4), "little")
        if end == os.fstat(file.fileno()).st_size:
            return "a chunk of litdata's, which starts with a header"
    if _LITDATA_NAME.fullmatch(path.name) and path.with_name("index.json").is_file():
        return "a chunk of litdata's, by its name and the index.json beside it"
    if (index := path.with_suffix(".idx")).is_file():
        with open(index, "rb") as beside:
            if beside.read(len(_LEGACY_INDEX)) == _LEGACY_INDEX:
                return f"in the legacy format of fairseq or Megatron, by {index.name}"
    return _SUFFIXES.get(path.suffix.lower())


def read_datatrove_index(path: Path, size: int) -> tuple[str, int] | None:
    """The dtype and number of the ids in a `.ds` of `size` bytes, if it has an index beside it.

    The index has the end of each document, in ids, as uint64. An id takes 2 or 4 bytes.
    """
    index = path.with_name(f"{path.name}.index")
    if path.suffix.lower() != ".ds" or not index.is_file():
        return None
    with open(index, "rb") as file:
        file.seek(max(0, index.stat().st_size - 8))
        count = int.from_bytes(file.read(8), "little")
    return "uint32" if size > 2 * count else "uint16", count
