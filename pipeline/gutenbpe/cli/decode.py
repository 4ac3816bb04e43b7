"""`gutenbpe decode`: ids back to text."""

import codecs
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gutenbpe.cli.tokenizer_options import Command, load_model, tokenizer_options
from gutenbpe.common.decoding import decode_blocks
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import BLOCK_BYTES, StrPath, read_blocks, stdin_blocks
from gutenbpe.common.progress import progress

if TYPE_CHECKING:
    from numpy.typing import NDArray

# So that a list printed by Python, or stored as JSON, can be pasted as it is.
_SEPARATORS = str.maketrans(",[]", "   ")
_ID = re.compile(r"-?[0-9]{1,30}")
_BATCH = 1 << 14


# Unknown options are let through, since -1 looks like one and deserves an error about the id.
@click.command("decode", cls=Command, context_settings={"ignore_unknown_options": True})
@click.argument("ids", nargs=-1)
@click.option(
    "--input",
    "source",
    metavar="FILE",
    help="Read ids from .npy, .bin, .ds, a folder of shards or text. Default: stdin.",
)
@click.option(
    "--dtype",
    type=click.Choice(("uint16", "int32", "uint32")),
    help="Of a raw --input. Default for a .bin: as for encode.",
)
@tokenizer_options
def command(ids: tuple[str, ...], source: str | None, dtype: str | None, **tokenizer: Any) -> None:
    """Turn ids into text: IDS, a file or stdin."""
    from gutenbpe.bpe.codec import Codec

    for word in ids:
        if re.match(r"-[^0-9]", word):
            raise click.NoSuchOption(word)
    if ids and source is not None:
        raise click.UsageError("give either IDS or --input")
    if dtype is not None and source in (None, "-"):
        raise click.UsageError("--dtype is for a token file; add --input FILE")
    model = load_model(**tokenizer)
    codec = Codec(model)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    last = "\n"
    for block in _read(ids, source, dtype, model.vocab_size):
        for start in range(0, len(block), _BATCH):
            text = decoder.decode(codec.decode(block[start : start + _BATCH]))
            sys.stdout.buffer.write(text.encode())
            last = text[-1:] or last
        sys.stdout.buffer.flush()
    sys.stdout.buffer.write(decoder.decode(b"", final=True).encode())
    if sys.stdout.isatty() and last != "\n":  # in a pipe, the text comes back exactly
        sys.stdout.buffer.write(b"\n")


def _read(
    ids: tuple[str, ...], source: str | None, dtype: str | None, vocab_size: int
) -> Iterator["list[int] | NDArray[Any]"]:
    from gutenbpe.tokens.folders import token_files
    from gutenbpe.tokens.tokenfiles import SHARD_SUFFIXES

    blocks: Iterable[list[int] | NDArray[Any]]
    if ids:
        blocks = _parse([os.fsencode(" ".join(ids))], "IDS")
    elif source is None or source == "-":
        blocks = _parse(stdin_blocks(BLOCK_BYTES), "stdin")
    elif (
        dtype is not None or Path(source).suffix.lower() in SHARD_SUFFIXES or os.path.isdir(source)
    ):
        files = token_files(source)
        blocks = (block for file in files for block in _token_file(file, dtype, vocab_size))
    else:
        blocks = _parse(read_blocks(source), source)
    if sys.stdout.isatty():  # a bar would run into the text
        yield from blocks
        return
    with progress("decoding", unit=" ids") as advance:
        for block in blocks:
            yield block
            advance(len(block))


def _token_file(path: StrPath, dtype: str | None, vocab_size: int) -> Iterator["NDArray[Any]"]:
    """A raw `.bin` has by default the dtype that `encode` gives it, if its ids bear that out."""
    from gutenbpe.tokens import tokenfiles

    with open(path, "rb") as file:
        is_raw = tokenfiles.stated_layout(file, path) is None
        if dtype is None and is_raw and Path(path).suffix.lower() == ".bin":
            dtype = tokenfiles.choose_dtype(vocab_size).name
            layout = tokenfiles.read_layout(file, path, dtype)
            ids = tokenfiles.read_range(file, path, layout, 0, min(layout.length, _BATCH))
            # Wide ids, read narrow, are valid ids with a zero after each.
            is_padded = len(ids) % 2 == 0 and not ids[1::2].any()
            if len(ids) and (is_padded or ids.max() >= vocab_size):
                raise GutenbpeError(
                    f"{path} does not read as this tokenizer's ids in {dtype}; say what it was "
                    "written with, by --dtype and --tokenizer"
                )
        elif dtype is None and is_raw:
            raise GutenbpeError(f"{path} has no header or index to state its dtype; pass --dtype")
    yield from tokenfiles.token_blocks(path, dtype)


def _parse(blocks: Iterable[bytes], name: str) -> Iterator[list[int]]:
    """Ids written as text. A block may end in the middle of one."""
    rest = ""
    for text in decode_blocks(blocks, "replace"):  # PowerShell's `>` writes UTF-16
        spaced = rest + text.translate(_SEPARATORS)
        words = spaced.split()
        rest = words.pop() if words and len(words[-1]) < 40 and not spaced[-1].isspace() else ""
        yield _integers(words, name)
    yield _integers(rest.split(), name)


def _integers(words: list[str], name: str) -> list[int]:
    for word in set(words):
        if not _ID.fullmatch(word):
            first = next(each for each in words if not _ID.fullmatch(each))
            raise GutenbpeError(
                f"{name}: {first[:40]!r} is not an id; give integers between spaces or commas, "
                "or a .npy or .bin file with --input"
            )
    return list(map(int, words))
