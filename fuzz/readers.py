"""Atheris targets: `readers.py books|tokenizers [libFuzzer options]`, in a scratch folder.

Whatever the bytes, only GutenbpeError may come out.
"""

import gc
import pickle
import pkgutil
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import FunctionType

import atheris

from gutenbpe import GutenbpeError, Tokenizer
from gutenbpe.bpe import formats
from gutenbpe.gutenberg.sample import SAMPLE_BOOK
from gutenbpe.gutenberg.sections.find import find_sections
from gutenbpe.gutenberg.strip import strip_book

TEXT = "It's 1892, and the café isn't open.\n\n    The end. <|endoftext|>"
SCRATCH = Path("scratch")


def book_seeds() -> list[bytes]:
    sample = SAMPLE_BOOK.read_bytes()
    short = sample[:2500] + sample[-1500:]
    old = short.replace(b"*** START OF THE", b"*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*END*")
    return [sample, short, old, short.decode(errors="ignore").encode("utf-16")]


def read_book(data: bytes) -> None:
    with suppress(GutenbpeError):
        book = strip_book(data)
        assert sum(last - first + 1 for first, last in book.kept) == book.body.count("\n")
        for section in find_sections(book.body):
            assert 0 <= section.start <= section.end <= len(book.body)


def tokenizer_seeds() -> list[bytes]:
    """The first byte of an input says which file of which format the rest is."""
    code, gpt2 = (Tokenizer.train(TEXT, 270, pattern=name) for name in ("code", "gpt2"))
    gpt2.save(SCRATCH / "pair", "gpt2")
    (SCRATCH / "vocab.pkl").write_bytes(pickle.dumps(gpt2.vocab))
    (SCRATCH / "merges.pkl").write_bytes(pickle.dumps(gpt2.byte_merges))
    files = ["pair/vocab.json", "pair/merges.txt", "vocab.pkl", "merges.pkl"]
    seeds = [bytes([kind]) + (SCRATCH / name).read_bytes() for kind, name in enumerate(files)]
    for name in set(formats.FORMATS) - {"gpt2"}:
        path = SCRATCH / ("seed.model" if name in ("minbpe", "quickbpe") else "seed.json")
        code.save(path, name)
        seeds.append(bytes([4 + (name == "tiktoken")]) + path.read_bytes())
    return seeds


def read_tokenizer(data: bytes) -> None:
    file = SCRATCH / "input"
    file.write_bytes(data[1:])
    readers = [
        lambda: Tokenizer.from_files(file, SCRATCH / "pair/merges.txt"),
        lambda: Tokenizer.from_files(SCRATCH / "pair/vocab.json", file),
        lambda: Tokenizer.from_files(file, SCRATCH / "merges.pkl"),
        lambda: Tokenizer.from_files(SCRATCH / "vocab.pkl", file),
        lambda: Tokenizer.load(file),
        lambda: Tokenizer.load(file, pattern="code"),
    ]
    with suppress(GutenbpeError):
        tok = readers[sum(data[:1]) % len(readers)]()
        assert tok.decode(tok.encode(TEXT, "all")) == TEXT


def instrument() -> None:
    """Function by function, since Atheris's import hook cannot see an editable install."""
    for module in pkgutil.iter_modules(formats.__path__):
        import_module(f"{formats.__name__}.{module.name}")
    for found in gc.get_objects():
        if isinstance(found, FunctionType) and str(found.__module__).startswith("gutenbpe."):
            atheris.instrument_func(found)


def main() -> None:
    name = sys.argv[1]
    seeds, target = {
        "books": (book_seeds, read_book),
        "tokenizers": (tokenizer_seeds, read_tokenizer),
    }[name]
    for folder in (Path(name), SCRATCH):
        folder.mkdir(exist_ok=True)
    for number, seed in enumerate(seeds()):
        Path(name, f"seed-{number}").write_bytes(seed)
    instrument()
    atheris.Setup(sys.argv, target)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
