"""Files that have other blank lines at the edges of the pinned body."""

import itertools
from dataclasses import replace

import pytest

from gutenbpe.audit.trace import trace_position
from gutenbpe.cli.main import main
from gutenbpe.common.files import sha256_file
from gutenbpe.gutenberg.guessing import guess_book
from gutenbpe.gutenberg.replay import decode
from gutenbpe.provenance.book import guess_from_record, line_in_download, recorded_starts
from gutenbpe.stages import strip
from gutenbpe.workspace.params import Book
from support.shelf import sha256, write_files
from support.workspaces import build, holmes_workspace

TEXT = "".join(f"The keeper counted {n} ships.\n" for n in range(20))
CREDIT = "Produced by Ann Lee and the Online Distributed Proofreading Team\n\n\n"
EDGES = [("", ""), ("\n", "\n\n\n"), ("\n" * 4, "\n        \n"), ("  \n\n", "\t\n\n")]


def file(edges, text=TEXT, header=""):
    marker = " OF THE PROJECT GUTENBERG EBOOK 7 ***\n"
    return f"{header}*** START{marker}{edges[0]}{text}{edges[1]}*** END{marker}".encode()


def pinned_file(raw):
    guess = guess_book(raw)
    body = decode(raw, "utf-8").sha256(guess.kept)
    return Book(7, "files/7/7-0.txt", sha256(raw), body, "2026-01-01"), guess


@pytest.mark.parametrize("credits", ["drop", "keep"])
@pytest.mark.parametrize("text", [TEXT, CREDIT + TEXT], ids=["plain", "with a credit"])
def test_any_blank_lines_give_the_pinned_body(text, credits):
    for then, now in itertools.permutations(EDGES, 2):
        raw, other = file(then, text, "Title: Lamps\n\n"), file(now, text)
        book, guess = pinned_file(raw)
        first, again = (strip.clean(book, data, credits, guess) for data in (raw, other))
        assert (again.body, again.body_mismatch) == (first.body, None)
        body, record = first.body.decode(), again.record
        size = len(body.encode())
        assert recorded_starts(record, size) == recorded_starts(first.record, size) != {}
        for number, line in enumerate(body.splitlines(), 1):
            found = other.decode().splitlines()[line_in_download(record, number) - 1]
            assert found == line or not line.strip()
        assert strip.clean(book, other, credits, guess_from_record(record)) == again
        assert strip.clean(book, other.replace(b"19 sh", b"19 sk"), credits, guess).body_mismatch


@pytest.mark.parametrize(
    "text", [f"A new line.\n{TEXT}", f"{TEXT}A new line.\n"], ids=["top", "end"]
)
def test_a_new_line_is_no_blank_one(text):
    book, guess = pinned_file(file(EDGES[1]))
    for entry in (guess, None):
        assert strip.clean(book, file(EDGES[1], text), "drop", entry).body_mismatch


def test_a_pin_with_no_entry_or_no_anchor():
    for then, now in itertools.permutations(EDGES[:3], 2):
        raw = file(then, header="Title: Lamps\n\n")
        book, guess = pinned_file(raw)
        first = strip.clean(book, raw, "drop", guess)
        for entry in (None, replace(guess, anchor=None, sections=None, edges=(), digest="")):
            again = strip.clean(book, file(now), "drop", entry)
            assert (again.body, again.body_mismatch) == (first.body, None)


@pytest.mark.slow
def test_holmes_from_a_file_with_no_header(tmp_path, mirror, monkeypatch):
    raw = (mirror.parent / "editions/1661-0-no-header.txt").read_bytes()
    other = str(write_files(tmp_path / "mirror", {"1/6/6/1661/1661-0.txt": raw}))
    usual, ws = holmes_workspace(tmp_path / "usual"), holmes_workspace(tmp_path / "ws")
    for workspace, source in ((usual, str(mirror)), (ws, other)):
        monkeypatch.setenv("GUTENBERG_MIRROR", source)
        build(workspace, mirror=source)
    for path in (ws.clean(1661), ws.tokenizer, ws.tokens("train"), ws.split_index("val")):
        assert sha256_file(path) == sha256_file(usual.at(ws.relative(path)))
    place = trace_position(ws, "val", 1000)
    assert place.after.strip() and place.after in raw.decode().split("\n")[place.line - 1]
    for workspace in (usual, ws):
        monkeypatch.chdir(workspace.root)
        assert main(["audit", "--rebuild"]) == 0
