"""Who vouches for a book's text and its title: a mirror, its own header, or only the builder."""

import json
import shutil

import pytest

from gutenbpe.workspace.params import load_params
from gutenbpe.workspace.pins import entry_of
from support.workspaces import build, new_workspace, set_params

EBOOK, PATH, RAW = 43, "files/43/43-0.txt", "data/raw/43.txt"
TITLE = "The Strange Case Of Dr. Jekyll And Mr. Hyde"


@pytest.fixture
def built(mirror, tmp_path, monkeypatch, cli):
    """Build from a copy in the workspace's mirror/, changed as asked. The real one is outside."""

    def make(change=lambda text: text, params=None, **pin):
        small = {"train.vocab_size": 300, "sweep.vocab_sizes": [], "export.formats": []}
        ws = new_workspace(tmp_path / "workspace", small | (params or {}), sample=False)
        (ws.local_mirror / PATH).parent.mkdir(parents=True)
        (ws.local_mirror / PATH).write_bytes(change((mirror / PATH).read_bytes()))
        monkeypatch.chdir(ws.root)
        assert cli("add", EBOOK)[0] == 0
        set_params(ws, {"books": [entry_of(load_params(ws).books[0]) | pin]})
        build(ws)
        monkeypatch.setenv("GUTENBERG_MIRROR", str(mirror))
        return ws

    return make


@pytest.fixture
def rebuild(cli):
    """The JSON of a rebuild, and its last line."""

    def run():
        status, out, err = cli("audit", "--rebuild")
        last = (err if status else out).splitlines()[-1]
        return json.loads(cli("audit", "--rebuild", "--json")[1]), last

    return run


def test_only_an_outside_mirror_confirms_a_book(built, rebuild, cli, monkeypatch, tmp_path):
    ws = built()
    result, last = rebuild()
    assert result["books"] == {"mirror": 1, "package": 0, "builder": 0}
    assert "1 book is confirmed by a mirror" in last and "builder" not in last
    assert "taken on the builder's word; only --rebuild asks" in cli("audit")[1].splitlines()[-1]

    shutil.rmtree(ws.data_dir)
    (tmp_path / "lacks-it/files").mkdir(parents=True)
    for folder in (tmp_path / "lacks-it", ws.local_mirror):
        monkeypatch.setenv("GUTENBERG_MIRROR", str(folder))
        result, last = rebuild()
        assert result["ok"] and result["unchecked"] == 1
        assert result["books"] == {"mirror": 0, "package": 0, "builder": 1}
        assert last.startswith("No link is broken") and "taken on the builder's word" in last


def test_an_edited_copy_fails_though_the_rest_follows_from_it(built, audit):
    built(lambda text: text.replace(b"Utterson", b"Patterson"))
    assert audit() == {}
    ((path, link),) = audit("--rebuild").items()
    assert (path, link["status"], link["witness"]) == (RAW, "changed", "builder")
    assert "the mirror has other text" in link["detail"]


@pytest.mark.parametrize("on_drift", ["warn", "refuse"])
def test_an_edited_header_is_held_to_the_mirrors(built, audit, on_drift):
    def retitle(text):
        return text.replace(f"Title: {TITLE}".encode(), b"Title: Moby Dick")

    built(retitle, {"strip.on_source_drift": on_drift})
    links = audit("--rebuild")
    assert (links[RAW]["status"], links[RAW]["witness"]) == ("drifted", "mirror")
    assert f"header says '{TITLE}'" in links["the title of ebook 43"]["detail"]


def test_a_false_title_and_author_stand_beside_the_books_own(built, audit, cli, capsys):
    ws = built(title="Moby Dick", author="Herman Melville")
    assert f"given as 'Moby Dick', but the book's header says '{TITLE}'" in capsys.readouterr().err
    (book,) = json.loads(ws.provenance.read_bytes())["books"]
    assert (book["title"], book["header"]["title"]) == ("Moby Dick", TITLE)
    assert book["header"]["author"] == "Robert Louis Stevenson"
    for file in (ws.page, ws.intoto):
        assert "Robert Louis Stevenson" in file.read_text("utf-8")
    for options in ((), ("--rebuild",)):
        ((path, link),) = audit(*options).items()
        assert (path, link["status"]) == ("the title and author of ebook 43", "unchecked")
        assert "'Herman Melville'" in link["detail"] and "Stevenson" in link["detail"]
    assert "intact" not in cli("audit")[1]


def test_a_title_that_no_header_states_is_not_confirmed(built, audit, monkeypatch, tmp_path):
    ws = built(lambda text: text[text.index(b"*** START") :], title="Moby Dick")
    monkeypatch.setenv("GUTENBERG_MIRROR", str(shutil.copytree(ws.local_mirror, tmp_path / "same")))
    assert audit() == {}
    assert "no header states one" in audit("--rebuild")["the title of ebook 43"]["detail"]


def test_an_edited_sample_is_not_taken_for_gutenbpes_own(tmp_path, monkeypatch, cli, rebuild):
    ws = new_workspace(tmp_path / "workspace", {"sweep.vocab_sizes": []})
    monkeypatch.chdir(ws.root)
    sample = ws.local_mirror / "sample.txt"
    sample.write_bytes(b"A new notice.\n" + sample.read_bytes())
    build(ws)
    assert rebuild()[0]["books"] == {"mirror": 0, "package": 0, "builder": 1}
