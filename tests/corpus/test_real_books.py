"""Stripping and section finding on every book of the mirror, and the two commands."""

import csv
import hashlib
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from gutenbpe.cli.books import sections_command, strip_command
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.gutenberg.sections.find import find_sections
from gutenbpe.gutenberg.strip import decode_book, strip_book, strip_if_marked

pytestmark = pytest.mark.slow

HOLMES = "cache/epub/1661/pg1661.txt"
HOLMES_SHA256 = "3552d466d95a92fb58e96bbfabbfc02370d359ac95933b5feafe4ebaf3f243b3"
HOLMES_HEADING = r"^(I|II|III|IV|V|VI|VII|VIII|IX|X|XI|XII)\. [A-Z][A-Z’' -]+$"
STORY_BYTES = {
    "I": 47838, "II": 50567, "III": 38751, "IV": 52462, "V": 40402, "VI": 50248,
    "VII": 43341, "VIII": 54100, "IX": 45650, "X": 45372, "XI": 52164, "XII": 54354,
}  # fmt: skip
KNOWN_MISSES = {"files/56817/56817-0.txt": 15, "files/58585/58585-0.txt": 1}  # see docs/books.md

ROWS = Path(__file__).with_name("chapter_counts.tsv").read_text().splitlines()
CHAPTERS = {
    row["file"]: int(row["chapters"])
    for row in csv.DictReader((row for row in ROWS if row[0] != "#"), delimiter="\t")
}


@pytest.fixture(scope="module")
def books(mirror):
    return {file: strip_book((mirror / file).read_bytes()) for file in CHAPTERS}


def run(command, *args, stdin=None):
    result = CliRunner().invoke(command, list(map(str, args)), stdin, catch_exceptions=False)
    return result.stdout_bytes


def test_no_body_holds_boilerplate(books):
    signs = ["Project Gutenberg", "PROJECT GUTENBERG", "Distributed Proofread", "pglaf", "\ufffd"]
    signs += ["gutenberg.", "SMALL PRINT", "\r"]
    mentions = {b.header.ebook for b in books.values() if any(sign in b.body for sign in signs)}
    assert not any("Produced by" in book.body[:3000] for book in books.values())
    assert mentions == {2701}  # in a note below the contents, far from the top


def test_little_is_dropped_between_the_markers(books):
    for file, book in books.items():
        credits = [cut.text for cut in book.dropped if cut.text]
        assert sum(map(len, credits)) < 400, file
        inner = [cut for cut in book.dropped if cut.kind not in ("header", "licence")]
        assert sum(cut.last_line - cut.first_line for cut in inner) < 70, file


def test_every_header_is_read(books):
    for file, book in books.items():
        assert book.header.ebook == int(Path(file).parent.name)
        assert book.header.title and book.header.author, file
        assert book.header.language in ("English", "French", "Spanish"), file
    assert books["files/1952/1952-0.txt"].header.title == "The Yellow Wallpaper"


@pytest.mark.parametrize(
    ("file", "first", "last"),
    [
        ("cache/epub/4657/pg4657.txt", "PERSONAL NARRATIVE OF", "END OF VOLUME I."),
        ("cache/epub/4650/pg4650.txt", "OEUVRES", "FIN DE CANDIDE."),
        ("cache/epub/11027/pg11027.txt", "GRIMM'S FAIRY STORIES", "their childhood."),
        ("cache/epub/28860/pg28860.txt", "INDEX OF THE MEMOIRS", "Page365"),
        ("cache/epub/844/pg844.txt", "The Importance of Being Earnest", "TABLEAU"),
        ("files/43/43-0.txt", "The Strange Case", "Henry Jekyll to an end."),
        ("files/11/11-0.txt", "ALICE’S ADVENTURES", "THE END"),
        ("files/2600/2600-0.txt", "WAR AND PEACE", "conscious."),
    ],
)
def test_odd_books_begin_and_end_with_their_own_text(books, file, first, last):
    text = books[file].body.strip()
    assert (text[: len(first)], text[-len(last) :]) == (first, last)


@pytest.mark.parametrize("file", [HOLMES, "files/11/11-0.txt", "cache/epub/11030/pg11030.txt"])
def test_a_real_licence_is_known_without_its_marker_and_inside_the_text(mirror, books, file):
    lines = (mirror / file).read_text(encoding="utf-8-sig").split("\n")
    end = books[file].dropped[-1].first_line - 1
    for variant in (lines[:end] + lines[end + 1 :], lines[:500] + lines[end + 1 :] + lines[500:]):
        assert strip_book("\n".join(variant).encode()).body.split() == books[file].body.split()


def test_chapter_counts(books):
    found = {file: find_sections(book.body) for file, book in books.items()}
    counts = {file: len(sections) for file, sections in found.items()}
    assert {file: n for file, n in counts.items() if n != CHAPTERS[file]} == KNOWN_MISSES
    left_out = {file: found[file][0].start / len(books[file].body) for file in books}
    assert max(left_out.values()) < 0.04


def test_chapter_counts_in_other_languages(mirror):
    folder = mirror.parent / "gutenberg-harder"
    rows = (folder / "sections.tsv").read_text(encoding="utf-8").splitlines()
    wanted = {row["file"]: int(row["sections"]) for row in csv.DictReader(rows, delimiter="\t")}
    bodies = {file: strip_if_marked((folder / file).read_bytes()).body for file in wanted}
    assert len(wanted) == 36
    assert {file: len(find_sections(body)) for file, body in bodies.items()} == wanted


def test_the_editions_of_holmes(mirror):
    def digest(path):
        return hashlib.sha256(run(strip_command, path)).hexdigest()

    assert digest(mirror / HOLMES) == HOLMES_SHA256
    assert digest(mirror.parent / "editions/pg1661-same-body.txt") == HOLMES_SHA256
    assert digest(mirror.parent / "editions/pg1661-other-body.txt") != HOLMES_SHA256


@pytest.mark.parametrize("heading", ["auto", HOLMES_HEADING])
@pytest.mark.parametrize("clean", [False, True])
def test_sections_gives_lines_of_the_file_that_it_read(mirror, books, heading, clean):
    raw = books[HOLMES].body.encode() if clean else (mirror / HOLMES).read_bytes()
    listing = json.loads(run(sections_command, "-", "--heading", heading, stdin=raw))
    assert {section["name"]: section["bytes"] for section in listing} == STORY_BYTES
    lines = raw.decode().splitlines()
    assert all(lines[section["line"] - 1] == section["title"] for section in listing)


def test_commands_name_the_file_in_errors(tmp_path):
    file = tmp_path / "notes.txt"
    file.write_text("Just some words.\n")
    with pytest.raises(GutenbpeError, match=r"notes\.txt: found no Project Gutenberg marker"):
        run(strip_command, file)
    with pytest.raises(GutenbpeError, match=r"notes\.txt: no line matches"):
        run(sections_command, file, "--heading", "^Chapter")
    file.write_text("\n")
    with pytest.raises(GutenbpeError, match=r"notes\.txt: there is no text"):
        run(sections_command, file)


def test_the_harder_books_lose_their_boilerplate_and_keep_their_text(mirror):
    folder = mirror.parent / "gutenberg-harder"
    rows = list(csv.DictReader((folder / "strip.tsv").open(encoding="utf-8"), delimiter="\t"))
    assert rows
    for row in rows:
        body = strip_book((folder / row["file"]).read_bytes()).body
        assert row["must_not_be_in_body"] not in body, row
        assert row["must_be_in_body"] in body, row


def test_the_encoding_flag_overrides_the_guess(mirror):
    polish = mirror.parent / "gutenberg-harder/8119-old-sklep10.txt"
    assert "SIERPIEŃ" in run(strip_command, polish).decode()
    assert "as windows-1250" in CliRunner().invoke(strip_command, [str(polish)]).stderr
    assert "SIERPIEÑ" in run(strip_command, polish, "--encoding", "latin1").decode()
    assert run(sections_command, polish, "--encoding", "cp1250") == run(sections_command, polish)
    refused = CliRunner().invoke(strip_command, [str(polish), "--encoding", "rot13"])
    assert "'rot13' is no encoding" in refused.output


@pytest.mark.parametrize(
    ("file", "encoding"),
    [
        ("31536-0.txt", "iso-8859-2"),
        ("11307-0.txt", "iso-8859-3"),
        ("30774-0.txt", "windows-1251"),
        ("21001-0.txt", "cp437"),
        ("2592.txt", "cp932"),
    ],
)
def test_a_real_book_saved_in_an_older_charset_is_detected(mirror, file, encoding):
    text = (mirror.parent / "gutenberg-harder" / file).read_text("utf-8-sig")[:60_000]
    assert decode_book(text.encode(encoding, "ignore")).encoding == encoding
