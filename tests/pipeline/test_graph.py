"""What comes from the table of stages: dvc.yaml, the plans, the chain and the guards."""

import re
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import yaml

from gutenbpe.stages import chain, dvcfile, graph, plan, runner
from gutenbpe.workspace.params import load_params
from support.workspaces import REPOSITORY, dvc, set_params

RECORDING = {"export", "provenance"}
READING_FILES = {"split", "report", "sweep", *RECORDING}


def plans(cli, ws):
    assert cli(ws, "stage", "plan").status == 0
    return {path.stem: path.read_bytes() for path in ws.plan_dir.iterdir()}


def test_the_repository_holds_what_the_table_gives():
    written = (REPOSITORY / "dvc.yaml").read_text("utf-8")
    assert written == dvcfile.text(in_repository=True), "`make graph` writes dvc.yaml again"
    rules = (REPOSITORY / ".gitignore").read_text("utf-8").splitlines()
    assert set(dvcfile.ignore_rules()) <= set(rules), "`make graph` adds the rules"
    assert not re.search(r"[&*]\w|\.py\b", written)


def test_the_table_is_in_running_order():
    made = {}
    for name, stage in graph.STAGES.items():
        for dep in graph.deps_of(name):
            if dep.startswith(("data/", "reports/")):
                assert any(f"{dep}/".startswith(f"{place}/") for place in made), (name, dep)
        made |= dict.fromkeys(map(graph.place_of, stage.outputs))


def test_a_new_stage_is_one_file_and_one_entry(sample, monkeypatch):
    def run(ws, params):
        ws.at("data/sizes").mkdir(parents=True)
        ws.at("data/sizes/asked.txt").write_text(str(params.train.vocab_size))

    entry = graph.Stage(params=["train.vocab_size", "later"], outs=["data/sizes"])
    monkeypatch.setattr(graph, "STAGES", {"sizes": entry, **graph.STAGES})
    monkeypatch.setitem(sys.modules, "gutenbpe.stages.sweep", SimpleNamespace(run=run))
    params = load_params(sample)
    plan.run(sample, params)
    runner.run_all(sample, params, ["sizes"])
    stages = yaml.safe_load(dvcfile.text())["stages"]
    assert stages["sizes"]["deps"] == ["data/plan/sizes.json"] and "params" not in stages["sizes"]
    assert b'"train.vocab_size": 512' in sample.at("data/plan/sizes.json").read_bytes()
    assert "data/sizes" in stages["provenance"]["deps"] and "/data/sizes" in dvcfile.ignore_rules()
    step = chain.steps(sample, params, {})["sizes"]
    assert step.outputs == [sample.at("data/sizes/asked.txt")]


@pytest.mark.parametrize(
    ("changes", "stages"),
    [
        ({"train.vocab_size": 400}, {"train", *RECORDING}),
        ({"train.min_frequency": 2}, {"train", "sweep", "probe.300", *RECORDING}),
        ({"encode.shards": "llmc"}, {"shards", "provenance"}),
        ({"sweep.vocab_sizes": [300]}, {"sweep", "provenance"}),
        ({"probe.vocab_sizes": [400, 300]}, {"probe.400"}),
        ({"files": [{"path": "a"}, {"path": "c"}]}, {"files.file1", *READING_FILES}),
        ({"files": [{"path": "a"}]}, {"files.file1", *READING_FILES}),
        ({"files": [{"path": "a", "license": "MIT"}, {"path": "b", "origin": "Us"}]}, RECORDING),
        ({"export.card": {"name": "Ferry"}}, RECORDING),
        ({"custom": {"model": {"layers": [2, None]}}}, set()),
        ({"files": [{"path": "a", "field": "text"}, {"path": "b"}]}, set()),
        ({"train": {"vocab_size": 512}}, set()),
    ],
)
def test_a_param_changes_the_plans_of_its_own_stages(cli, sample, changes, stages):
    set_params(sample, {"files": [{"path": "a"}, {"path": "b"}], "probe.vocab_sizes": [300]})
    before = plans(cli, sample)
    set_params(sample, changes)
    assert {name for name, _ in before.items() ^ plans(cli, sample).items()} == stages


def test_an_entry_of_files_records_nothing_of_the_others(cli, sample):
    set_params(sample, {"files": [{"path": "0"}]})
    alone = plans(cli, sample)["files.file0"]
    set_params(sample, {"files": [{"path": str(number)} for number in range(100)]})
    assert plans(cli, sample)["files.file0"] == alone
    assert "params" not in yaml.safe_load(dvcfile.text())["stages"]["files"]


def test_under_dvc_a_stage_refuses_a_plan_that_is_out_of_date(cli, sample, monkeypatch):
    plans(cli, sample)
    params = load_params(sample)
    plan.run(sample, replace(params, books=[]))
    assert cli(sample, "stage", "download").status == 0
    monkeypatch.setenv("DVC_STAGE", "download")
    assert "other code or params" in cli(sample, "stage", "download").err
    plans(cli, sample)
    assert cli(sample, "stage", "download").status == 0


@pytest.mark.parametrize(
    "path",
    ["data/raw/mine.txt", "./x/../data/raw", "link", "folder", "data/plan/a", "reports", "."],
)
@pytest.mark.parametrize("key", ["files", "sweep.baselines"])
def test_a_source_that_overlaps_an_output_is_refused(cli, sample, key, path):
    sample.raw_dir.mkdir(parents=True)
    (sample.raw_dir / "mine.txt").write_text("mine")
    (sample.root / "link").symlink_to("data/raw")
    (sample.root / "folder").mkdir()
    (sample.root / "folder/text.txt").symlink_to("../data/raw/mine.txt")
    set_params(sample, {key: [{"path": path}] if key == "files" else {"rival": path}})
    for stage in ("plan", "download"):
        status, _, err = cli(sample, "stage", stage)
        assert status == 1 and f"{key} names {path}, which" in err
    assert (sample.raw_dir / "mine.txt").exists()


def test_a_source_beside_the_outputs_is_fine(cli, sample):
    set_params(sample, {"files": [{"path": "data/corpus.jsonl"}, {"path": "data/raw-text"}]})
    assert "files.file1" in plans(cli, sample)


@pytest.mark.slow
def test_dvc_clears_nothing_before_the_refusal(sample):
    mine = [sample.raw_dir / "mine.txt", sample.plan_dir / "mine.txt"]
    for path in mine:
        path.parent.mkdir(parents=True)
        path.write_text("mine")
    set_params(sample, {"files": [{"path": sample.relative(path)} for path in mine]})
    repro = dvc(sample, "repro", check=False)
    assert repro.returncode and "leads into data/raw" in repro.stderr
    assert all(path.exists() for path in mine)
