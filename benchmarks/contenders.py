"""One timed run of one contender: `python -m benchmarks.contenders WORK NAME SETTING_AS_JSON`.

Each function does its imports and returns the work to time. The work reads its own input.
"""

import hashlib
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.metered import peak_bytes

EOT = "<|endoftext|>"
TOKENIZERS_1 = "tokenizers 1.0"
Work = Callable[[], Any]


@dataclass(frozen=True)
class Setting:
    corpus: str
    pattern: str
    """The expression."""
    vocab_size: int
    threads: int
    tokenizer: str
    """A folder with one tokenizer in each contender's format, or with a tokenizer.json alone."""
    separator: int
    """The id of EOT."""
    normalizer: str = "none"
    superwords: float = 0

    def text(self) -> str:
        return Path(self.corpus).read_bytes().decode()

    def documents(self) -> list[str]:
        return self.text().split(EOT)


def ours() -> Any:
    return import_module("gutenbpe").Tokenizer


def library_of(name: str) -> Any:
    if name == TOKENIZERS_1:  # a second release, which `make` installs in a folder of its own
        sys.path.insert(0, str(Path(sys.prefix, "tokenizers-1")))
        return import_module("tokenizers")
    return ours() if name == "gutenbpe" else import_module(name)


def train(name: str, s: Setting) -> Work:
    library = library_of(name)

    def tokenizers() -> Any:
        pre = library.pre_tokenizers
        tok = library.Tokenizer(library.models.BPE())
        split = pre.Split(library.Regex(s.pattern), "isolated")
        bytewise = pre.ByteLevel(add_prefix_space=False, use_regex=False)
        tok.pre_tokenizer = pre.Sequence([split, bytewise])
        trainer = library.trainers.BpeTrainer(
            vocab_size=s.vocab_size,
            special_tokens=[EOT],
            initial_alphabet=pre.ByteLevel.alphabet(),
            show_progress=False,
        )
        tok.train_from_iterator(s.documents(), trainer)

    calls: dict[str, Work] = {
        "gutenbpe": lambda: library.train_files(
            [s.corpus],
            s.vocab_size,
            pattern=s.pattern,
            normalizer=s.normalizer,
            superwords=s.superwords,
        ),
        "gigatoken": lambda: library.train_bpe(s.corpus, s.vocab_size, [EOT]),
        "gigabpe": lambda: library.train_bpe([s.corpus], s.vocab_size, special_tokens=[EOT]),
        "ffbpe": lambda: library.train_bpe(
            s.documents(), vocab_size=s.vocab_size, special_tokens=[EOT]
        ),
        "rustbpe": lambda: library.Tokenizer().train_from_iterator(
            s.documents(), s.vocab_size, pattern=s.pattern
        ),
        "tokenizers": tokenizers,
    }
    return calls[name]


def count(name: str, s: Setting) -> Work:
    from gutenbpe.bpe.splitter import Splitter
    from gutenbpe.bpe.train.counting import count_chunks
    from gutenbpe.common.files import read_blocks

    splitter = Splitter(s.pattern, {EOT: 0})
    return lambda: count_chunks(splitter, splitter.batches([read_blocks(s.corpus)]), s.threads)


def loader(name: str, s: Setting) -> Work:
    library = library_of(name)
    folder = Path(s.tokenizer)
    as_json = str(folder / "tokenizer.json")
    our_file = folder / "bpe.json" if (folder / "bpe.json").exists() else as_json

    def tiktoken() -> Any:
        from base64 import b64decode

        lines = map(bytes.split, (folder / "ranks.tiktoken").read_bytes().splitlines())
        ranks = {b64decode(token): int(rank) for token, rank in lines}
        return library.Encoding(
            "bench", pat_str=s.pattern, mergeable_ranks=ranks, special_tokens={}
        )

    calls: dict[str, Work] = {
        "gutenbpe": lambda: library.load(our_file),
        "gigatoken": lambda: library.Tokenizer(as_json),
        "tokie": lambda: library.Tokenizer.from_json(as_json),
        "tokenizers": lambda: library.Tokenizer.from_file(as_json),
        TOKENIZERS_1: lambda: library.Tokenizer.from_file(as_json).compile(),
        "snaptokens": lambda: library.Tokenizer.from_file(as_json),
        "fastokens": lambda: library.Tokenizer.from_file(as_json),
        "splintr": lambda: library.from_json(as_json),
        "tiktoken": tiktoken,
    }
    return calls[name]


def encode(name: str, s: Setting) -> Work:
    """The first pass loads the tokenizer, and later ones keep it."""
    import numpy as np

    load = cache(loader(name, s))
    if name == "gigatoken":
        import_module("awkward")  # which it would import on first use

    def flat(tok: Any) -> Any:
        return np.frombuffer(tok.encode_batch_flat(s.documents())[0], np.uint32)

    calls: dict[str, Callable[[Any], Any]] = {
        "gutenbpe": lambda tok: tok.encode_file(s.corpus),
        "gigatoken": lambda tok: tok.encode_files(
            sys.modules[name].TextFileSource([s.corpus], separator=EOT.encode())
        ),
        "tokie": lambda tok: tok.encode_batch_flat(s.documents())[0],
        "snaptokens": flat,
        "fastokens": flat,
        "splintr": flat,
        TOKENIZERS_1: lambda tok: tok.encode_batch(s.documents()),
        "tiktoken": lambda tok: tok.encode_ordinary_batch(s.documents(), num_threads=s.threads),
        "tokenizers": lambda tok: [found.ids for found in tok.encode_batch_fast(s.documents())],
    }
    return lambda: calls[name](load())


def strings(name: str, s: Setting) -> Work:
    """200,000 different strings of 100 bytes, one call each."""
    tok = loader(name, s)()
    data = Path(s.corpus).read_bytes()[:20_000_000]
    texts = [data[at : at + 100].decode(errors="ignore") for at in range(0, len(data), 100)]

    def work() -> None:
        for text in texts:
            tok.encode_ordinary(text)

    return work


def decode(name: str, s: Setting) -> Work:
    """A list of all the corpus's ids to one str."""
    tok = loader(name, s)()
    ids = ours().load(Path(s.tokenizer, "bpe.json")).encode_to_numpy(s.text()).tolist()
    return lambda: tok.decode(ids)


def to_file(name: str, s: Setting) -> Work:
    load = loader(name, s)
    return lambda: load().encode_file(s.corpus, Path(s.tokenizer, "tokens.npy"))


def fingerprint(result: Any, s: Setting) -> str:
    """A hash of the ids that `encode` gave. The peers leave out the separators."""
    import numpy as np

    if not isinstance(result, np.ndarray):
        rows = (row.ids if type(row).__name__ == "Encoding" else row for row in result)
        result = np.concatenate(list(map(np.asarray, rows)))
    return hashlib.sha256(result[result != s.separator].astype(np.uint32)).hexdigest()


def main() -> None:
    kind, name, setting = sys.argv[1], sys.argv[2], Setting(**json.loads(sys.argv[3]))
    kinds = (train, count, encode, strings, decode, to_file)
    work = {function.__name__: function for function in kinds}[kind](name, setting)
    seconds: list[float] = []
    figures: dict[str, object] = {}
    for _ in range(int(sys.argv[4])):
        result = None
        started, busy = time.perf_counter(), sum(os.times()[:4])
        result = work()
        seconds.append(time.perf_counter() - started)
        if len(seconds) == 1:
            figures = {"peak": peak_bytes(), "cores": (sum(os.times()[:4]) - busy) / seconds[0]}
    if kind == "encode":
        figures["ids"] = fingerprint(result, setting)
    elif kind in ("strings", "decode"):
        figures["ids"] = fingerprint(encode(name, setting)(), setting)
    print(json.dumps({"first": seconds[0], "last": seconds[-1], **figures}))


if __name__ == "__main__":
    main()
