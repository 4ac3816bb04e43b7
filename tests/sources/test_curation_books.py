"""Real books whose text must, or must not, reach a split under a new workspace's settings."""

import csv
import re
from dataclasses import replace

import pytest

from gutenbpe.stages.add import add_books
from gutenbpe.stages.entries import accept_corrections, warn_of_lost_prose
from gutenbpe.stages.runner import STAGES
from gutenbpe.workspace.guesses import read_guesses, save_guesses
from gutenbpe.workspace.params import load_params
from gutenbpe.workspace.paths import SPLITS
from support.workspaces import build, new_workspace

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(mirror, monkeypatch):
    folder = mirror.parent / "gutenberg-curation"
    monkeypatch.setenv("GUTENBERG_MIRROR", str(folder))
    return folder


def split_words(ws, folder):
    build(ws, *STAGES[: STAGES.index("split") + 1], mirror=folder)
    return " ".join(" ".join(ws.split_text(s).read_text("utf-8") for s in SPLITS).split())


@pytest.mark.parametrize("ebook", [4367, 3361, 3441, 887, 1521, 1712, 573, 3027, 3938, 2897])
def test_each_book_alone(tmp_path, folder, ebook):
    lines = (folder / "expected.tsv").read_text("utf-8").splitlines()
    (row,) = [row for row in csv.DictReader(lines, delimiter="\t") if row["ebook"] == str(ebook)]
    ws = new_workspace(tmp_path, sample=False)
    add_books(ws, [ebook], say=print)
    text = split_words(ws, folder)
    assert row["must"] in text if row["must"] else row["must_not"] not in text


def test_a_pin_that_loses_prose_is_named_and_replayed_until_it_is_mended(tmp_path, folder, capsys):
    ws = new_workspace(tmp_path, sample=False)
    add_books(ws, [1521, 573], say=print)
    guess = read_guesses(ws)[1521]
    raw = (folder / "cache/epub/1521/pg1521.txt").read_text("utf-8")
    below_the_prologue = raw.count("\n", 0, raw.index("Gently to hear, kindly to judge")) + 2
    sections = guess.sections | {next(iter(guess.sections)): below_the_prologue}
    save_guesses(ws, {1521: replace(guess, sections=sections)})

    warn_of_lost_prose(ws, load_params(ws))
    assert re.findall(r"`gutenbpe (.*?)`", capsys.readouterr().err) == ["add --update 1521"]
    assert "O for a Muse of fire" not in split_words(ws, folder)
    add_books(ws, [1521], update=True, say=print)
    assert "O for a Muse of fire" in split_words(ws, folder)
    capsys.readouterr()
    warn_of_lost_prose(ws, load_params(ws))
    assert not capsys.readouterr().err


def test_a_pin_that_keeps_boilerplate_is_named_until_it_is_mended(tmp_path, folder, capsys):
    ws = new_workspace(tmp_path, sample=False)
    add_books(ws, [1521], say=print)
    guess = read_guesses(ws)[1521]
    with_the_licence = (*guess.kept[:-1], (guess.kept[-1][0], guess.dropped[-1].last))
    save_guesses(ws, {1521: replace(guess, kept=with_the_licence)})
    accept_corrections(ws, [1521], say=print)

    warn_of_lost_prose(ws, load_params(ws))
    assert re.search("keeps boilerplate.*`gutenbpe add --update 1521`", capsys.readouterr().err)
    add_books(ws, [1521], update=True, say=print)
    capsys.readouterr()
    warn_of_lost_prose(ws, load_params(ws))
    assert not capsys.readouterr().err
