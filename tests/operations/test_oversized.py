"""A received folder that is too large or too deep is refused by name, under a memory cap."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from gutenbpe.bpe.formats.hf_config import PROOF_KEY
from support.workspaces import build, environment, new_workspace

pytestmark = pytest.mark.slow

# Runs each command in one capped process. Any error but a refusal ends it with a traceback.
DRIVER = """
import contextlib, io, json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
from gutenbpe import GutenbpeError, Tokenizer
from gutenbpe.cli.main import main

def run(words):
    if words[0] != "load":
        return main(words)
    try:
        Tokenizer.load(words[1])
    except GutenbpeError as error:
        print(error)
        return 1
    return 0

results = []
for line in sys.argv[1:]:
    said = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        status = run(line.split())
    results.append((status, " ".join(said.buffer.getvalue().decode().split())))
print(json.dumps(results))
"""
AUDITS = ("audit got", "audit got --rebuild")
GIVEN = "audit good/tokenizer.json --provenance got/provenance.json"
LOADS = ("load got", "diff good got")
CONFIG = "tokenizer_config.json"
DEEP = "[" * 600 + "]" * 600


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    changes = {"export.formats": ["huggingface"], "sweep.vocab_sizes": []}
    ws = new_workspace(tmp_path_factory.mktemp("sample") / "workspace", changes)
    build(ws, mirror=ws.local_mirror)
    return ws.root / ws.export_dir / "huggingface"


@pytest.fixture
def got(export, tmp_path):
    """A copy of the export to spoil, with an intact one beside it."""
    shutil.copytree(export, tmp_path / "good")
    return shutil.copytree(export, tmp_path / "got")


def capped(got, *lines):
    done = subprocess.run(
        [sys.executable, "-c", DRIVER, *lines],
        cwd=got.parent,
        env=environment(OPENBLAS_NUM_THREADS=1, MALLOC_ARENA_MAX=1),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


def assert_refused(got, lines, name, limit):
    for line, (status, said) in zip(lines, capped(got, *lines), strict=True):
        assert status == 1 and name in said and limit in said, f"{line}: {said[:1000]}"


def edit(path, change):
    change(document := json.loads(path.read_bytes()))
    path.write_text(json.dumps(document).replace('"DEEP"', DEEP))


def test_the_cap_leaves_room_for_an_intact_folder(got):
    results = capped(got, *AUDITS, GIVEN, *LOADS)
    assert [status for status, _ in results] == [0] * 5, results


@pytest.mark.parametrize(
    ("name", "lines", "limit"),
    [
        ("tokenizer.json", AUDITS + LOADS, "512 MiB"),
        (CONFIG, LOADS, "512 MiB"),
        (CONFIG, AUDITS, "1024 MiB"),
        ("special_tokens_map.json", AUDITS + LOADS, "512 MiB"),
        ("added_tokens.json", AUDITS + LOADS, "512 MiB"),
        ("chat_template.jinja", AUDITS + LOADS, "1 MiB"),
        ("provenance.json", (*AUDITS, GIVEN, "diff good got"), "1024 MiB"),
        ("README.md", AUDITS, "8 MiB"),
    ],
)
def test_a_file_of_5_gb(got, name, lines, limit):
    if name in ("special_tokens_map.json", "added_tokens.json"):  # they count only without this key
        edit(got / CONFIG, lambda config: config.pop("added_tokens_decoder", None))
    (got / name).touch()
    os.truncate(got / name, 5 << 30)
    assert_refused(got, lines, name, f"limit of {limit}")


@pytest.mark.parametrize(
    ("name", "change", "lines"),
    [
        ("tokenizer.json", lambda d: d.update(padding="DEEP"), AUDITS + LOADS),
        (CONFIG, lambda d: d.update(extra="DEEP"), AUDITS + LOADS),
        (CONFIG, lambda d: d[PROOF_KEY].update(provenance=DEEP), AUDITS),
        (CONFIG, lambda d: d[PROOF_KEY].update(tokenizer=DEEP), AUDITS),
        (
            "provenance.json",
            lambda d: d["params"].update(custom="DEEP"),
            (*AUDITS, GIVEN, "diff good got"),
        ),
    ],
    ids=["tokenizer", "config", "carried provenance", "carried tokenizer", "provenance"],
)
def test_nesting_600_deep(got, name, change, lines):
    edit(got / name, change)
    assert_refused(got, lines, name, "limit of 100 levels")


def test_a_checkpoint_whose_only_provenance_is_too_deep(got):
    (got / "provenance.json").unlink()
    edit(got / CONFIG, lambda config: config[PROOF_KEY].update(provenance=DEEP))
    assert_refused(got, AUDITS, CONFIG, "limit of 100 levels")


def test_json_that_would_grow_manifold_in_memory(got):
    (got / CONFIG).write_text('{"a": [' + "[]," * 35_000_000 + "[]]}")
    assert_refused(got, AUDITS + LOADS, CONFIG, "keys and values for JSON")


@pytest.mark.parametrize(
    ("section", "values", "limit"),
    [
        ("train", {"reserved_tokens": 16_000_000, "vocab_size": 2**24}, "at most 65536"),
        ("train", {"vocab_size": 10**12}, "at most 16777216"),
        ("sweep", {"vocab_sizes": list(range(1000, 101_000))}, "limit of 256 sizes"),
    ],
)
def test_params_that_ask_for_too_much(got, section, values, limit):
    edit(got / "provenance.json", lambda d: d["params"].setdefault(section, {}).update(values))
    assert_refused(got, (*AUDITS, GIVEN), "provenance.json", limit)


def test_a_file_within_the_limit_that_the_memory_cannot_hold(got):
    os.truncate(got / CONFIG, 511 << 20)
    for status, said in capped(got, "audit got", "load got"):
        assert status == 1 and CONFIG in said


def test_a_small_file_that_reserves_16_million_tokens(got):
    sizes = {"default_vocab_size": 16_000_000, "default_num_special_tokens": 16_000_000}
    tekken = {"config": {"pattern": r"\S+|\s+", "version": "v3", **sizes}, "vocab": []}
    (got / "tekken.json").write_text(json.dumps(tekken))
    lines = ("load got/tekken.json", "diff good got/tekken.json")
    assert_refused(got, lines, "tekken.json", "limit of 65,536")


@pytest.mark.parametrize("name", ["tokenizer.json", CONFIG, "provenance.json"])
def test_a_link_to_a_pipe_is_never_opened(got, name):
    os.mkfifo(got.parent / "pipe")
    (got / name).unlink()
    (got / name).symlink_to(got.parent / "pipe")
    for status, said in capped(got, *AUDITS, *(LOADS if name == CONFIG else ())):
        assert status == 1 and name in said


def test_a_device_without_end_is_read_only_up_to_the_limit(got):
    (got / "zeros.json").symlink_to("/dev/zero")
    assert_refused(got, ["load got/zeros.json"], "zeros.json", "limit of 512 MiB")
