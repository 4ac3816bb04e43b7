"""Which edits change which stages' fingerprints."""

import shutil

import pytest

from gutenbpe.stages import graph, plan
from gutenbpe.workspace.fingerprint import Sources
from support.imports import SOURCE_ROOT, all_modules, imported_by

TEXT_STAGES = {"download", "strip", "files", "curate", "split"}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    root = tmp_path_factory.mktemp("checkout") / "pipeline"
    return shutil.copytree(SOURCE_ROOT, root, ignore=shutil.ignore_patterns("__pycache__", "*.so"))


@pytest.fixture
def changed_by(checkout):
    """The stages, other than the plan, that have other code once a file is edited or made."""

    def changed(name, edit=lambda data: data + b"\n"):
        path = checkout / name
        before = path.read_bytes() if path.exists() else None
        path.write_bytes(edit(before or b""))
        try:
            after = plan.fingerprints(Sources.of_checkout(checkout), graph.STAGES)
        finally:
            path.unlink() if before is None else path.write_bytes(before)
        installed = plan.fingerprints(Sources.installed())
        return {stage for stage in after if after[stage] != installed[stage]}

    return changed


@pytest.mark.parametrize(
    ("name", "stages"),
    [
        ("gutenbpe/cli/trace.py", set()),
        ("gutenbpe/commands/add.py", set()),
        ("gutenbpe/bpe/.model.py.swp", set()),
        ("gutenbpe/bpe/model.py.orig", set()),
        ("gutenbpe/analysis/page/page.html", {"page"}),
        ("gutenbpe/analysis/page/charts.py", {"page"}),
        ("gutenbpe/corpus/mirrors/web.py", {"download"}),
        ("gutenbpe/bpe/train/training.py", {"train", "sweep", "probe"}),
        ("gutenbpe/stages/runner.py", set(graph.STAGES)),
    ],
)
def test_an_edit_changes_the_stages_that_run_it(changed_by, name, stages):
    assert changed_by(name) == stages


@pytest.mark.parametrize("name", ["gutenbpe/bpe/train/options.py", "gutenbpe/bpe/limits.py"])
def test_the_trainer_has_no_say_in_the_text(changed_by, name):
    changed = changed_by(name)
    assert "train" in changed and not changed & TEXT_STAGES


def test_the_core_has_a_say_in_the_text_only_where_it_finds_copies(changed_by):
    changed = changed_by("native/merge.cpp")
    assert "train" in changed and changed & TEXT_STAGES == {"split"}


def test_the_version_number_reaches_only_the_stages_that_write_a_provenance(changed_by):
    def next_release(data):
        return data.replace(b'__version__ = "', b'__version__ = "1')

    assert changed_by("gutenbpe/__init__.py", next_release) == {"export", "provenance"}


def test_a_new_entry_in_the_table_retrains_nothing(changed_by):
    assert changed_by("gutenbpe/stages/graph.py") == {"export", "provenance"}


@pytest.mark.parametrize(
    "line",
    [
        "import gutenbpe.analysis.checks",
        "def late():\n    from gutenbpe.analysis import (\n        overlap,\n    )",
        "from ..analysis.overlap import overlap_shares  # relative",
        'import_module("gutenbpe.analysis.checks")',
    ],
)
def test_each_way_to_import_is_followed(tmp_path, line):
    for name, text in {"stages/new.py": line, "analysis/overlap.py": ""}.items():
        (tmp_path / "gutenbpe" / name).parent.mkdir(parents=True)
        (tmp_path / "gutenbpe" / name).write_text(text + "\n")
    assert "gutenbpe.analysis.checks" in Sources.of_checkout(tmp_path).modules(
        "gutenbpe.stages.new"
    )


def test_an_import_by_a_computed_name_may_reach_any_module_beside_it(tmp_path):
    (tmp_path / "gutenbpe/formats").mkdir(parents=True)
    (tmp_path / "gutenbpe/formats/any.py").write_text('import_module(f"{__package__}.{name}")\n')
    (tmp_path / "gutenbpe/formats/one.py").touch()
    assert "gutenbpe.formats.one" in Sources.of_checkout(tmp_path).modules("gutenbpe.formats.any")


def test_the_quick_scan_misses_no_import_that_a_whole_parse_finds():
    modules = all_modules()
    for name in modules.keys() - {"gutenbpe"}:
        found = Sources.installed().modules(name, with_checks=True)
        assert set(imported_by(modules[name], modules)) <= found, name
