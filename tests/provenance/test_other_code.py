"""A workspace that other code built passes untouched, and claiming other code hides no forgery."""

import json
from pathlib import Path

import pytest

from gutenbpe.common.files import write_json
from gutenbpe.provenance.record import write_document
from gutenbpe.stages import files
from gutenbpe.stages.plan import recorded_code
from gutenbpe.stages.provenance import statement
from support.later import be_other_code, improve_everything
from support.mixed import sha256

pytestmark = pytest.mark.slow

PAGE = "reports/index.html"
PROVENANCE = "reports/provenance.json"
HUGGING_FACE = "data/export/huggingface/tokenizer.json"
ITS_CONFIG = "data/export/huggingface/tokenizer_config.json"


def statuses(links):
    return {path: link["status"] for path, link in links.items()}


def forge(ws, name=None, change=None, edit=lambda provenance: None):
    """Change a file with every hash of it, and say that another release wrote it all."""
    text = ws.provenance.read_text("utf-8")
    if name:
        honest = sha256(Path(name))
        Path(name).write_text(change(Path(name).read_text("utf-8")), "utf-8")
        assert sha256(Path(name)) != honest
        text = text.replace(honest, sha256(Path(name)))
    provenance = json.loads(text)
    provenance["software"]["gutenbpe"] = "0.1.9"
    edit(provenance)
    write_json(ws.intoto, statement(ws, provenance, write_document(ws.provenance, provenance)))


def json_with(edit):
    def change(text):
        edit(value := json.loads(text))
        return json.dumps(value)

    return change


def test_a_later_commit_passes_it_and_says_what_it_compared(ws, audit, cli, monkeypatch):
    improve_everything(monkeypatch)
    assert statuses(audit()) == {PAGE: "unchecked"}
    links = {
        link["path"]: link for link in json.loads(cli("audit", "--rebuild", "--json")[1])["links"]
    }
    reworded = ("data/records/0.json", "reports/report.json", PROVENANCE, ITS_CONFIG, PAGE)
    reworded += ("data/export/huggingface/README.md", "data/export/huggingface/provenance.json")
    assert {path: s for path, s in statuses(links).items() if s != "ok"} == dict.fromkeys(
        reworded, "unchecked"
    )
    assert "license is recorded as" in links["data/records/0.json"]["detail"]
    assert links[HUGGING_FACE]["detail"] == "compared by meaning: it is the same tokenizer"
    for path in ("reports/metrics.json", "reports/plots/sweep.csv", "data/files/file0.json"):
        assert links[path]["detail"] == "compared by meaning: the recorded values are equal"
    assert links["data/bpe.json"]["detail"] is None
    assert cli("check")[0] == 0


def test_the_last_line_counts_a_page_that_other_code_drew(ws, cli, monkeypatch):
    be_other_code(monkeypatch)
    assert "intact, and 0 of" in cli("audit")[1].splitlines()[-1]
    ws.page.write_text("<p>All is well")
    status, out, _ = cli("audit")
    assert status == 0 and "intact" not in out
    assert out.splitlines()[-1].startswith("No link is broken, but 1 of")
    ws.metrics.unlink()
    assert cli("audit")[2].endswith("1 went unchecked\n")


def test_claiming_another_release_does_not_excuse_a_page_of_this_code(ws, audit):
    forge(ws)
    assert audit() == {}
    ws.page.write_text("<p>All is well")
    assert statuses(audit()) == statuses(audit("--rebuild")) == {PAGE: "changed"}


@pytest.mark.parametrize(
    ("name", "change", "named"),
    [
        (HUGGING_FACE, json_with(lambda file: file["model"]["merges"].pop()), "merges differ"),
        ("data/export/bpe.tiktoken", lambda text: "junk", "not a tokenizer"),
        ("reports/metrics.json", json_with(lambda m: m["n_tokens"].update(val=1)), "n_tokens.val"),
        ("reports/plots/sweep.csv", lambda text: text.replace("\n300,", "\n301,"), "vocab_size"),
        ("data/training.json", json_with(lambda file: file["merge_counts"].pop()), "merge_counts"),
        ("data/splits/val.index.jsonl", lambda text: text.replace(": ", ":"), "something else"),
    ],
)
def test_a_rebuild_finds_a_forgery_that_claims_another_release(ws, audit, name, change, named):
    forge(ws, name, change)
    links = audit("--rebuild")
    assert links[name]["status"] == "changed"
    assert named in links[name]["detail"]


@pytest.mark.parametrize(
    ("edit", "path", "status"),
    [
        (lambda p: p["books"][0].update(author="Another"), PROVENANCE, "changed"),
        (lambda p: p["books"][0].update(copyrighted=True), PROVENANCE, "changed"),
        (lambda p: p["curation"].update(lines_joined=1), PROVENANCE, "changed"),
        (lambda p: p["books"][0]["split"]["val"].append("XX"), PROVENANCE, "changed"),
        (
            lambda p: p["stages"]["encode"]["inputs"].update({"data/bpe.json": "0" * 64}),
            PROVENANCE,
            "changed",
        ),
        (lambda p: p["stages"]["train"]["outputs"].pop("data/bpe.json"), PROVENANCE, "changed"),
        (
            lambda p: p["stages"]["train"]["outputs"].pop("data/training.json"),
            "data/training.json",
            "unrecorded",
        ),
    ],
)
def test_an_audit_finds_a_false_record_that_claims_another_release(ws, audit, edit, path, status):
    forge(ws, edit=edit)
    assert audit()[path]["status"] == status


def test_splits_that_a_corrected_rule_changes_name_the_release(ws, audit, cli, monkeypatch):
    """The later release drops one record that this one kept."""
    read, code = files.read_checked, recorded_code() | {"split": "0" * 16}
    forge(ws)
    monkeypatch.setattr("gutenbpe.stages.provenance.recorded_code", lambda: code)
    monkeypatch.setattr(files, "read_checked", lambda *a: (d for d in read(*a) if d.row != 1))
    assert audit() == {}
    assert set(statuses(audit("--rebuild")).values()) == {"unreached", "unchecked"}
    status, _, err = cli("audit", "--rebuild")
    assert status == 1 and "rebuild with gutenbpe 0.1.9" in err
    status, out, err = cli("check")
    assert status == 0 and "check those with gutenbpe 0.1.9" in err and "data/splits" not in out
    status, out, err = cli("audit", "data/export/huggingface", "--rebuild")
    assert status == 1 and "it is that tokenizer" in err and "It was not rebuilt" in err
    assert "changed" not in out
    ws.split_text("val").write_text("Other text.")
    status, _, err = cli("check")
    assert status == 1 and "lacks the recorded splits" in err


def test_the_statement_is_still_held_to_the_provenance(ws, audit):
    forge(ws)
    ws.intoto.write_text(ws.intoto.read_text("utf-8").replace("A sample", "Free"), "utf-8")
    link = audit()["reports/provenance.intoto.json"]
    assert link["status"] == "changed" and "annotations.license" in link["detail"]
