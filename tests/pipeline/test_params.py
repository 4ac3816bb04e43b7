import json
import re
import sys

import jsonschema
import pytest
import yaml

from gutenbpe.bpe.train.options import TrainOptions
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.migrate import upgrade_recorded_params
from gutenbpe.workspace.params import load_params, params_schema, parse_params
from gutenbpe.workspace.validation import read_yaml
from support.workspaces import REPOSITORY, holmes_workspace, run, set_params

FRACTIONS = {"split.by": "section", "split.train": 0.8, "split.val": 0.1, "split.test": 0.1}


@pytest.fixture
def ws(tmp_path):
    return holmes_workspace(tmp_path)


def rewrite(ws, old, new):
    text = ws.params_file.read_text("utf-8")
    assert old in text
    ws.params_file.write_text(text.replace(old, new), "utf-8")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vocab_size": 300}, "vocab_size is an unknown key; the keys are"),
        ({"train.vocabsize": 300}, "train.vocabsize is an unknown key; did you mean vocab_size?"),
        ({"train": {}}, "train.vocab_size is missing"),
        ({"train": 5}, "train must be a mapping"),
        ({"train.vocab_size": "512"}, "train.vocab_size must be a whole number"),
        ({"train.vocab_size": True}, "train.vocab_size must be a whole number"),
        ({"train.vocab_size": 256}, "train.vocab_size must be at least 257"),
        ({"train.vocab_size": 2**24 + 1}, "train.vocab_size must be at most 16777216"),
        ({"train.pattern": "gpt5"}, "train.pattern is wrong: unknown pattern 'gpt5'"),
        ({"train.pattern": "(a"}, "train.pattern is wrong"),
        ({"train.special_tokens": ["<s>"]}, "train.special_tokens must include <|endoftext|>"),
        ({"train.special_tokens": "<|endoftext|>"}, "train.special_tokens must be a list"),
        ({"train.roles": {"pad": "<p>"}}, "train.roles gives pad to '<p>', which train.special_"),
        ({"train.roles": {"unk": "<|endoftext|>"}}, "train.roles must be a mapping from bos, eos"),
        ({"train.reserved_tokens": 300}, "train.vocab_size must be at least 557"),
        ({"export.chat_template": "chatml"}, "must include <|im_start|> and <|im_end|>, since"),
        ({"encode.shards": "bin"}, "encode.shards must be one of npy, llmc, megatron"),
        ({"train.min_frequency": 0}, "train.min_frequency must be at least 1"),
        ({"train.tie_break": "first"}, "train.tie_break must be one of smallest_ids, greatest"),
        ({"strip.credits": False}, "strip.credits must be one of drop, keep, not False"),
        ({"sweep.vocab_sizes": [512, 100]}, "sweep.vocab_sizes[1] must be at least 257"),
        ({"sweep.vocab_sizes": [512, 512]}, "sweep.vocab_sizes lists 512 twice"),
        ({"sweep.baselines": {"a/b": "x"}}, "sweep.baselines must be keyed by names"),
        ({"sweep.baselines": {"gpt2": None}}, "sweep.baselines.gpt2 must be text"),
        ({"probe.vocab_sizes": [3]}, "probe.vocab_sizes[0] must be at least 257"),
        ({"export.formats": ["onnx"]}, "export.formats[0] must be one of gutenbpe, huggingface"),
        ({"sweep.baselines": ["x"]}, "sweep.baselines must be a mapping"),
        ({"files": ["a.txt"]}, "files[0] must be a mapping of keys to values, not 'a.txt'"),
        ({"files": [{"paht": "a"}]}, "files[0].paht is an unknown key; did you mean path?"),
        ({"strip": {1: 2}}, "strip.1 is an unknown key; the keys are on_source_drift"),
        ({"strip": None}, "strip must be a mapping of keys to values, not nothing"),
        ({"train.pattern": ""}, "train.pattern must be text"),
        ({"strip": {"[key]": 1}}, "strip.[key] is an unknown key"),
        ({"train.pattern": None}, "train.pattern must be text (put it in quotes), not nothing"),
        ({"split.headings": {7: "(I"}}, "split.headings[7] is wrong"),
        ({"files": None}, "files must be a list ([] for none), not nothing"),
        ({"files": [{"field": "text"}]}, "files[0].path is missing"),
        ({"files": [{"path": "a"}, {"path": "a", "field": "text"}]}, "files lists 'a, field text'"),
        ({"split.heading": "(I"}, "split.heading is wrong"),
        ({"split.headings": {"holmes": "auto"}}, "split.headings must be keyed by ebook number"),
        ({"split.val": ["X"]}, "split.val names X, and so does split.train"),
        ({"split.val": ["XI", "XI"]}, "split.val lists 'XI' twice"),
        ({"split.val": [None]}, "split.val[0] must be text"),
        ({"split.seed": True}, "split.seed must be a whole number"),
        ({"curate.unwrap": "no"}, "curate.unwrap must be true or false, not 'no'"),
        ({"ngram.sample_bytes": 5}, "ngram.sample_bytes must be at least 1000, not 5"),
        ({"sweep.model": {"layer": 2}}, "sweep.model.layer is an unknown key; did you mean layers"),
        ({"files": [{"path": "a\0"}]}, "files[0].path must be text"),
        ({"files": [{"path": "a\ud800"}]}, "files[0].path must be text"),
        ({"split.val": []}, "split.val is empty"),
        ({"split.val": 0.1}, "split.val must be a list of names, since split.by is name"),
        ({"split.by": "book"}, "split.train must be a fraction"),
        ({**FRACTIONS, "split.test": 0.2}, "must add up to 1, not 1.1"),
        ({**FRACTIONS, "split.test": float("nan")}, "split.test must be a fraction"),
    ],
)
def test_a_wrong_value_is_named_by_its_key(ws, changes, message):
    set_params(ws, changes)
    with pytest.raises(GutenbpeError, match=f"^params.yaml: .*{re.escape(message)}"):
        load_params(ws)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"2026-10-10"', "2026-10-10", 'books[0].retrieved must be in quotes, "2026-10-10"'),
        ('"2026-10-10"', '"2026-13-10"', "books[0].retrieved must be a day of the calendar"),
        ('"922e2a12', '"922', "books[0].source_sha256 must be a SHA-256"),
        ("path: cache", "path: ../cache", "books[0].path must be a path inside a mirror"),
        ("path: cache", "path: /cache", "books[0].path must be a path inside a mirror"),
        ("vocab_size: 512", "vocab_size: 1e3", "train.vocab_size must be a whole number"),
        ("vocab_size: 512", "vocab_size: 512\n  vocab_size: 600", 'duplicate key "vocab_size"'),
        ("  pattern: ascii", "\tpattern: ascii", "is not valid YAML"),
    ],
)
def test_wrong_yaml_is_named(ws, old, new, message):
    rewrite(ws, old, new)
    with pytest.raises(GutenbpeError, match=re.escape(message)):
        load_params(ws)


def test_several_faults_are_reported_together(ws):
    set_params(ws, {"strip.credits": "maybe", "train.min_frequency": -1})
    with pytest.raises(GutenbpeError, match=r"(?s)strip\.credits.*train\.min_frequency"):
        load_params(ws)


def test_yaml_is_read_as_dvc_reads_it_and_not_as_pyyaml_does(tmp_path):
    from dvc.utils.serialize import load_yaml

    file = tmp_path / "values.yaml"
    file.write_text("[no, on, 1e3, 1e-1, 010]")
    assert read_yaml(file) == load_yaml(file) == ["no", "on", 1000.0, 0.1, 10]
    assert yaml.safe_load(file.read_text()) == [False, True, "1e3", "1e-1", 8]


def test_names_and_ebook_numbers_need_no_quotes(ws):
    rewrite(ws, "val: [XI]", "val: [11, no]")
    rewrite(ws, '"1661":', "1661:")
    split = load_params(ws).split
    assert split.val == ["11", "no"]
    assert split.heading_of(1661).startswith("^(I|II") and split.heading_of(11) == "auto"


def test_windows_line_endings_and_a_byte_order_mark_change_nothing(ws):
    before = load_params(ws)
    text = ws.params_file.read_bytes()
    ws.params_file.write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    assert load_params(ws) == before
    ws.params_file.write_bytes(text.decode().encode("utf-16"))
    with pytest.raises(GutenbpeError, match="save it as UTF-8"):
        load_params(ws)


def test_as_dict_gives_back_the_file(ws):
    params = load_params(ws)
    written = json.dumps(read_yaml(ws.params_file))
    assert params.as_dict() == json.loads(
        written, object_pairs_hook=lambda pairs: {k: v for k, v in pairs if v is not None}
    )
    assert parse_params(params.as_dict()) == params


def test_a_key_left_out_equals_its_default_written_out(ws):
    """So a record from before a key existed equals the same params.yaml today."""
    needed = {"split": read_yaml(ws.params_file)["split"], "train": {"vocab_size": 300}}
    short = parse_params(needed)
    assert short.as_dict()["train"]["special_tokens"] == ["<|endoftext|>"]
    assert parse_params(short.as_dict()) == short
    for values in (needed, short.as_dict(), load_params(ws).as_dict()):
        jsonschema.validate(values, params_schema())


@pytest.mark.parametrize(
    "changes",
    [{"train.tie_break": "first"}, {"train.min_frequency": 0}, {"ngram.size": 1}, {"split.val": 2}],
)
def test_the_schema_has_the_models_rules(ws, changes):
    set_params(ws, changes)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(read_yaml(ws.params_file), params_schema())


def test_every_wrong_training_option_is_reported(ws):
    set_params(ws, {"train.tie_break": "first", "train.min_frequency": 1.0})
    with pytest.raises(GutenbpeError, match=r"(?s)train\.min_frequency.*train\.tie_break"):
        load_params(ws)


def test_loading_params_imports_nothing_heavy(ws):
    script = (
        "import sys; from gutenbpe.workspace import params, paths, pins;"
        "ws = paths.Workspace.find(); pins.all_books(ws, params.load_params(ws));"
        "print(*sys.modules)"
    )
    loaded = set(run(ws, sys.executable, "-c", script).stdout.split())
    assert "pydantic" in loaded and not loaded & {"numpy", "pandas", "dvc", "torch"}


def test_the_removed_kind_names_the_upgrade(ws):
    set_params(ws, {"files": [{"path": "notes", "kind": "auto-0.1.0"}]})
    with pytest.raises(GutenbpeError, match=r"notes.*gutenbpe init --upgrade"):
        load_params(ws)


def test_recorded_params_from_before_the_limits_still_parse(ws):
    values = load_params(ws).as_dict()
    del values["strip"]["copyrighted"]
    values["files"] = [{"path": "notes", "kind": "auto-0.1.0"}]
    values["train"] |= {"vocab_size": 80_000, "reserved_tokens": 70_000}
    values["sweep"]["vocab_sizes"] = list(range(80_000, 80_300))
    values["encode"] |= {"shards": "llmc", "shard_tokens": 2**31 - 1}
    specials = TrainOptions(**values["train"]).all_specials()
    params = parse_params(upgrade_recorded_params(values))
    assert params.train.all_specials() == specials
    assert (params.files[0].kind, params.strip.copyrighted) == ("auto", "warn")


def test_the_docs_describe_every_key(ws):
    page = (REPOSITORY / "docs/pipeline.md").read_text("utf-8")
    sections = load_params(ws).as_dict()
    keys = [
        f"{name}.{key}" for name in sections.keys() - {"books", "files"} for key in sections[name]
    ]
    assert [key for key in [*keys, *sections["books"][0]] if f"`{key}`" not in page] == []
