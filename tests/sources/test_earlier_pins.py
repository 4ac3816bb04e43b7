"""Books that are read in a given encoding, or were pinned under other rules."""

import json
import tarfile

import pytest

from gutenbpe import GutenbpeError
from gutenbpe.common.files import sha256_bytes
from gutenbpe.gutenberg.guessing import fit
from gutenbpe.gutenberg.replay import decode
from gutenbpe.stages.entries import complete_guess
from gutenbpe.workspace.guesses import read_guesses
from gutenbpe.workspace.paths import Workspace
from support.etexts import TEXT, book
from support.shelf import path_of
from support.workspaces import build


def shelve(ws, data):
    path = ws.local_mirror / path_of(42)
    path.parent.mkdir(parents=True)
    path.write_bytes(data)


def body_with_pin(raw, pin):
    guess = complete_guess(raw, None, pin)
    return decode(raw, guess.encoding).take(guess.kept)


def test_add_pins_the_encoding_that_it_is_given(ws, add):
    shelve(ws, book(TEXT + "Łódź\n").encode("cp1250"))
    add(42, "--encoding", "cp1250")
    assert read_guesses(ws)[42].encoding == "windows-1250"
    build(ws, "download", "strip")
    assert ws.clean(42).read_text("utf-8") == TEXT + "Łódź\n"
    assert "add --update" in add(42, "--encoding", "koi8-r", status=1).err
    assert "windows-1250 -> koi8-r" in add(42, "--encoding", "koi8-r", "--update").out


@pytest.mark.parametrize(
    "pinned",
    [
        f"Credit for e-text: Ann Lee\n\n{TEXT}",
        f"A TALE\n\nScanned by Ann Lee\n\n{TEXT}\nProject Gutenberg Etext of The Ferry\n",
    ],
)
def test_a_pin_with_no_entry_gets_the_lines_that_earlier_rules_kept(pinned):
    raw = book(f"\nProduced by Bo Park\n\n{pinned}").encode()
    assert body_with_pin(raw, sha256_bytes(pinned.encode())) == pinned
    text, guess = fit(raw, None, "0" * 64)
    assert "Ann Lee" not in text.take(guess.kept)


def test_a_pin_with_no_entry_gets_its_earlier_encoding():
    raw = book(TEXT + "Café à 5@\n").encode("latin-1").replace(b"@", "£".encode())
    pinned = TEXT + "Café à 5Â£\n"
    assert body_with_pin(raw, sha256_bytes(pinned.encode())) == pinned


def test_a_pin_that_no_lines_give_names_the_missing_entry(ws, add):
    shelve(ws, book().encode())
    add(42)
    ws.guesses_file.unlink()
    for file in (ws.params_file, ws.pins_file):
        if file.exists():
            file.write_text(file.read_text().replace(sha256_bytes(TEXT.encode()), "a" * 64))
    with pytest.raises(GutenbpeError, match=r"is the pinned file.*no entry.*provenance\.json"):
        build(ws, "download", "strip")


@pytest.mark.slow
def test_a_released_workspace_keeps_its_bodies_without_any_record(mirror, tmp_path):
    with tarfile.open(mirror.parent / "released/0.1.0/workspace.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    ws = Workspace(tmp_path / "workspace")
    for entry in json.loads(ws.provenance.read_bytes())["books"]:
        ebook = entry["gutenberg_ebook"]
        body = body_with_pin(ws.raw(ebook).read_bytes(), entry["pinned_body_sha256"])
        assert body.encode() == ws.clean(ebook).read_bytes()
