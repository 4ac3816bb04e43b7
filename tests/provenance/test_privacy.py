"""What git and the export get of a user's text and names, and a rebuild that does without them."""

import json
import random
import shutil
from pathlib import Path

import pytest

from gutenbpe import Tokenizer
from support.shelf import write_files
from support.workspaces import build, commit, git, new_workspace, run, set_params

pytestmark = pytest.mark.slow

PASSAGE = "The vault opens to swordfish9 at midnight"
INSIDE = "okapi"
"""In every name inside a listed folder."""
TYPED = "quokka"
"""In every path that params.yaml gives."""
WORDS = ["ferry", "river", "rope", "toll", "goat", "tide", "mill", "barge", "lamp", "fog"]
ENTRIES = [
    {"path": f"./{TYPED}-notes/", "license": "CC-BY-4.0", "origin": "The harbour office"},
    {"path": f"{TYPED}-log.jsonl", "field": "entry", "group": "log"},
    {"path": f"{TYPED}-long.{TYPED}"},
]
SOURCES = [*(Path(entry["path"]) for entry in ENTRIES), Path(f"{TYPED}-base")]
EXPORT = "data/export/huggingface"


def prose(rng, lines):
    return "".join(" ".join(rng.choices(WORDS, k=12)) + ".\n" for _ in range(lines))


def private_workspace(root, changes):
    """The sample book, and a source of every kind. The long file is dealt out in passages."""
    ws, rng = new_workspace(root), random.Random(0)
    notes = {
        f"{INSIDE}/{INSIDE}-{n}.txt": f"{PASSAGE}\n{prose(rng, 3)}".encode() for n in range(30)
    }
    write_files(root / SOURCES[0], notes)
    (root / SOURCES[0] / ".env").write_text("PASSWORD=swordfish")
    (root / SOURCES[0] / f"{INSIDE}-link.txt").symlink_to(f"{INSIDE}/{INSIDE}-1.txt")
    records = (json.dumps({"entry": f"{PASSAGE}\n{prose(rng, 2)}"}) for _ in range(30))
    (root / SOURCES[1]).write_text("\n".join(records))
    (root / SOURCES[2]).write_text(prose(rng, 1500))
    base = root / SOURCES[3]
    Tokenizer.train("the ferry and the river", 262).save(base, format="huggingface")
    (base / f"{INSIDE}.md").write_text("Notes on the base.")
    config = json.loads((base / "tokenizer_config.json").read_bytes())
    config["name_or_path"] = f"/home/{TYPED}/{INSIDE}"
    (base / "tokenizer_config.json").write_text(json.dumps(config))
    (root / f"{TYPED}.jinja").write_text("{% for m in messages %}{{ m.content }}{% endfor %}")
    settings = {
        "files": ENTRIES,
        "train.vocab_size": 400,
        "train.mix": {f"{TYPED}-notes": 0.3, "log": 0.2},
        "sweep.vocab_sizes": [300],
        "sweep.baselines": {"rival": base.name},
        "export.formats": ["huggingface", "gutenbpe"],
        "export.chat_template": f"{TYPED}.jinja",
    }
    set_params(ws, settings | changes)
    with open(root / ".gitignore", "a") as rules:
        rules.write(f"/{TYPED}*\n")
    build(ws)
    return ws


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    root = tmp_path_factory.mktemp("private") / "workspace"
    return private_workspace(root, {"train.base": SOURCES[3].name})


@pytest.fixture
def receive(tmp_path, monkeypatch):
    """Go to a folder with the export, and the sources under other names. Gives the flags."""

    def go(ws):
        shutil.copytree(ws.root / EXPORT, tmp_path / "receiver/release")
        monkeypatch.chdir(tmp_path / "receiver")
        for number, source in enumerate(SOURCES):
            run(ws, "cp", "-R", source, tmp_path / f"theirs-{number}")
        return [word for n in (3, 1, 2, 0) for word in ("--files", f"../theirs-{n}")]

    return go


def holding(paths, *canaries):
    texts = {path: path.read_text("utf-8") for path in paths if path.is_file()}
    assert len(texts) > 3
    return [(path.name, word) for path in texts for word in canaries if word in texts[path]]


def tracked(ws):
    names = git(ws, "ls-files", "--cached", "--others", "--exclude-standard").stdout.splitlines()
    assert "reports/provenance.intoto.json" in names
    return [ws.root / name for name in names]


def test_git_gets_no_passage_or_inner_name_and_the_export_no_path(private):
    assert holding(tracked(private), "swordfish", INSIDE) == []
    assert holding(private.export_dir.rglob("*"), PASSAGE, "vault opens", INSIDE, TYPED) == []
    assert "swordfish" in private.page.read_text("utf-8")
    card = (private.root / EXPORT / "README.md").read_text("utf-8")
    sha256 = json.loads(private.provenance.read_bytes())["files"][0]["sha256"]
    assert f"| CC-BY-4.0 | The harbour office | {sha256} |" in card


def test_a_token_that_is_a_passage_stays_out_of_git_and_of_a_pull_request(
    tmp_path, cli, monkeypatch
):
    ws = new_workspace(tmp_path / "workspace", {"sweep.vocab_sizes": []})
    build(ws)
    shutil.copytree(ws.root, tmp_path / "before", symlinks=True)
    write_files(
        ws.root / "notes", {f"{INSIDE}{n}.txt": f"{n}{PASSAGE}".encode() for n in range(999)}
    )
    set_params(ws, {"files": [{"path": "notes"}], "train.pattern": "none"})
    build(ws)
    assert any(PASSAGE.encode() in token for token in Tokenizer.load(ws.tokenizer).vocab.values())
    commit(ws)
    reports = [path for path in tracked(ws) if "notes" not in path.parts[-2:]]
    assert holding(reports, "sword", "vault", INSIDE) == []
    monkeypatch.chdir(ws.root)
    screen, markdown = (cli("diff", "../before", *flags)[1] for flags in ([], ["--md"]))
    assert INSIDE in screen and 'gained: "' in screen
    assert "1 added: `notes/`" in markdown and " gained\n" in markdown and INSIDE not in markdown


def test_an_export_is_rebuilt_from_sources_under_other_names(private, receive, cli, audit):
    flags = receive(private)
    assert audit("release", "--rebuild", *flags) == {}
    assert audit("--rebuild", "--provenance", "release/provenance.json", *flags) == {}
    assert audit("release", "--rebuild", "--provenance", private.provenance, *flags) == {}

    Path(f"../theirs-0/{INSIDE}/{INSIDE}-7.txt").write_text("Another text.")
    status, out, err = cli("audit", "release", "--rebuild", *flags)
    assert status == 1 and "pass `--files PATH`" in err
    assert "(entry 1)/  (" in out and "in 31 files, from The harbour office" in out
    assert "../theirs-0  (it has the hash of no source" in out


def test_the_builder_needs_no_flag_and_sees_no_difference(private, cli, audit, monkeypatch):
    monkeypatch.chdir(private.root)
    assert audit(EXPORT, "--rebuild") == {}
    cause = json.loads(cli("diff", EXPORT, "--json")[1])["cause"]
    assert (cause["params"], cause["files"]) == ([], {"added": [], "dropped": [], "changed": []})
    assert cli("audit", EXPORT, "--files", SOURCES[0])[0] == 2


def test_names_in_the_splits_and_an_absolute_path_stay_behind(tmp_path, receive, audit):
    root = tmp_path / "workspace"
    notes, log, long = (str(root / source) for source in SOURCES[:3])
    changes = {
        "files": [{"path": notes}, {"path": log, "field": "entry"}, {"path": long, "group": "en"}],
        "train.mix": {notes: 0.5},
        "split.by": "name",
        "split.train": ["0", long],
        "split.val": [f"{notes}/{INSIDE}/{INSIDE}-{n}.txt" for n in (7, 21)],
        "split.test": [log],
        "curate.duplicates": "keep",
    }
    ws = private_workspace(root, changes)
    assert holding(ws.export_dir.rglob("*"), INSIDE, TYPED, str(tmp_path)) == []
    flags = receive(ws)
    shutil.rmtree(root)
    assert audit("release", "--rebuild", *flags) == {}


def test_a_false_deal_is_caught(private, receive, audit):
    flags = receive(private)
    provenance = json.loads(Path("release/provenance.json").read_bytes())
    provenance["shipped"]["splits_by_path"] = provenance["shipped"]["splits_by_path"][::-1]
    Path("false.json").write_text(json.dumps(provenance))
    links = audit("--rebuild", "--provenance", "false.json", *flags)
    assert links["data/splits/train.txt"]["status"] == "changed"
