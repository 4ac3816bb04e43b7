"""Invented text whose vocabulary keeps growing, as a real language's does."""

import itertools
from pathlib import Path

import numpy as np

SYLLABLES = [f"{c}{v}".encode() for c in "bdklmnrstw" for v in "aeiou"]
SEPARATORS = [b" "] * 25 + [b", "] * 2 + [b". "] * 2 + [b"\n"] * 3
HEAD_WORDS = 30
"""Ranks follow a Zipf-Mandelbrot law with this offset and the exponent 1.5."""
BATCH_WORDS = 200_000
RECORD_BYTES = 4000
CHAPTERS = 5
CHAPTER_WORDS = 400


class Language:
    """Spells a word's rank in syllables, three from each of two tables, padded with NULs."""

    def __init__(self, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        spellings = (itertools.product(SYLLABLES, repeat=length) for length in range(4))
        endings = [b"".join(word) for word in itertools.chain(*spellings)]
        self._endings = np.array(endings, dtype="S6")
        self._separators = np.array(SEPARATORS, dtype="S2")

    def text(self, words: int) -> bytes:
        stems = len(self._endings) - 1
        ranks = HEAD_WORDS * ((1 - self._random.random(words)) ** -2 - 1)
        ending, stem = np.divmod(np.minimum(ranks, stems**2).astype(np.int64), stems)
        rows = np.empty(words, dtype="S6,S6,S2")
        rows["f0"] = self._endings[stem + 1]
        rows["f1"] = self._endings[ending]
        rows["f2"] = self._separators[self._random.integers(len(SEPARATORS), size=words)]
        return rows.tobytes().translate(None, b"\0")


def write_corpus(folder: Path, size: int) -> list[str]:
    """At least `size` bytes of text, half as one document and half as JSON Lines records."""
    language = Language()
    with open(folder / "corpus.txt", "wb") as plain, open(folder / "corpus.jsonl", "wb") as records:
        while size > 0:
            size -= plain.write(language.text(BATCH_WORDS))
            text = language.text(BATCH_WORDS)
            size -= len(text)
            for start in range(0, len(text), RECORD_BYTES):
                record = text[start : start + RECORD_BYTES].replace(b"\n", b"\\n")
                records.write(b'{"text": "%b"}\n' % record)
    return ["corpus.txt", "corpus.jsonl"]


def write_mirror(folder: Path, books: int) -> None:
    """Small books in Project Gutenberg's format and layout, and their catalog."""
    language = Language()
    catalog = ["Text#,Type,Issued,Title,Language,Authors,Subjects,LoCC,Bookshelves\n"]
    for ebook in range(1, books + 1):
        chapters = "".join(
            f"\n\nCHAPTER {number}\n\n{language.text(CHAPTER_WORDS).decode()}\n"
            for number in range(1, CHAPTERS + 1)
        )
        file = folder / f"cache/epub/{ebook}/pg{ebook}.txt"
        file.parent.mkdir(parents=True)
        file.write_text(
            f"Title: Volume {ebook}\n\nAuthor: Anonymous\n\nLanguage: English\n\n"
            f"*** START OF THE PROJECT GUTENBERG EBOOK VOLUME {ebook} ***\n{chapters}"
            f"*** END OF THE PROJECT GUTENBERG EBOOK VOLUME {ebook} ***\n"
        )
        catalog.append(f"{ebook},Text,2001-01-01,Volume {ebook},en,Anonymous,Fiction,PZ,\n")
    (folder / "cache/epub/feeds").mkdir()
    (folder / "cache/epub/feeds/pg_catalog.csv").write_text("".join(catalog))
