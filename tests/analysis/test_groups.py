import csv
import json
import re

import numpy as np
import pytest
import tokenizers

from gutenbpe import Tokenizer
from gutenbpe.analysis import ngram
from gutenbpe.analysis.checks import compare_make_up, make_up_warning
from gutenbpe.analysis.ngram import Stream, ngram_bits
from gutenbpe.analysis.scores import score_by_group
from gutenbpe.bpe import formats
from gutenbpe.common.files import read_json
from gutenbpe.corpus.splits import read_documents
from gutenbpe.stages import sweep
from gutenbpe.stages.report import build_report
from gutenbpe.stages.scoring import read_passages
from gutenbpe.workspace.params import load_params
from gutenbpe.workspace.paths import SPLITS
from support.corpora import made_up_text, records_workspace
from support.workspaces import build, copy_workspace, set_params


def documents(ws, split, group=None):
    return list(read_documents(ws.split_text(split), ws.split_index(split), group))


def test_each_group_is_counted_as_its_tokenizers_encode_it(grouped):
    ours = Tokenizer.load(grouped.tokenizer)
    peer = tokenizers.Tokenizer.from_file(str(grouped.root / "peer.json"))
    reported, swept = read_json(grouped.report)["groups"], read_json(grouped.sweep)["groups"]
    assert list(reported) == list(swept) == ["=plain", "shouting", "digits"]
    passages = read_passages(grouped)
    for group, figures in reported.items():
        texts = {s: [text.decode() for text in documents(grouped, s, group)] for s in SPLITS}
        sizes = {split: len("".join(each).encode()) for split, each in texts.items()}
        assert figures["bytes"] == swept[group]["bytes"] == sizes
        assert figures.items() >= swept[group]["sizes"]["300"].items()
        for found, encode in [
            (figures, ours.encode),
            (swept[group]["sizes"]["270"], ours.truncate(270).encode),
            (swept[group]["baselines"]["peer"], peer.encode),
        ]:
            tokens = {s: sum(len(encode(text)) for text in texts[s]) for s in SPLITS if texts[s]}
            assert found["n_tokens"] == tokens
            assert found["bytes_per_token"] == {s: round(sizes[s] / tokens[s], 4) for s in tokens}
            assert found.get("trigram_bpb", {}).keys() == tokens.keys() - {"train"}
        passage = passages[group]
        assert "\n\n".join(texts[passage["split"]]).startswith(passage["text"][:200])
    assert [each["split"] for each in passages.values()] == ["val", "train", "val"]


def test_a_groups_bits_are_those_of_its_own_tokens_in_val(grouped):
    ids, offsets = np.load(grouped.tokens("val")), np.load(grouped.offsets("val"))
    stream = Stream(ids, [int(offsets[-3]), len(ids)])
    (bits,) = ngram_bits(np.load(grouped.tokens("train")), [stream], 300)
    digits = len(b"<|endoftext|>".join(documents(grouped, "val", "digits")))
    sizes = {"=plain": grouped.split_text("val").stat().st_size - digits, "digits": digits}
    report = read_json(grouped.report)
    for (group, size), cost in zip(sizes.items(), bits.trigram, strict=True):
        assert report["groups"][group]["trigram_bpb"]["val"] == round(cost / size, 4)
    blocks = report["val_blocks"]
    assert sum(blocks["bytes"]) == sum(sizes.values())
    assert sum(blocks["bits"]) == pytest.approx(sum(bits.trigram), abs=len(blocks["bits"]) / 2)


def test_a_group_that_the_sample_misses_is_scored_on_one_of_its_own(grouped, monkeypatch):
    whole = read_json(grouped.report)["groups"]["digits"]["trigram_bpb"]["val"]
    monkeypatch.setattr(ngram, "HELD_OUT_BYTES", 1000)
    report = build_report(grouped, load_params(grouped))
    assert report["ngram"]["bytes"]["val"] <= 1000
    assert report["groups"]["digits"]["trigram_bpb"]["val"] == pytest.approx(whole, rel=0.02)


def test_any_tokenizer_is_scored_on_given_documents_as_in_the_report(grouped):
    groups = {group: documents(grouped, "val", group) for group in ("=plain", "shouting", "digits")}
    model = formats.load(grouped.root / "peer.json")
    found = score_by_group(model, groups, documents(grouped, "train"))
    assert list(found) == ["=plain", "digits"]
    for group, figures in found.items():
        swept = read_json(grouped.sweep)["groups"][group]
        expected = {"bytes": swept["bytes"], **swept["baselines"]["peer"]}
        assert figures == {key: by_split["val"] for key, by_split in expected.items()}
    assert score_by_group(model, {"none": [b""]}, [b"text"]) == {}


def test_the_table_of_groups_holds_no_formula(grouped):
    rows = list(csv.DictReader((grouped.plots_dir / "groups.csv").read_text().splitlines()))
    assert [(row["group"], row["baseline"], row["vocab_size"]) for row in rows[:3]] == [
        *(("'=plain", "", "270"), ("'=plain", "", "300"), ("'=plain", "peer", "331"))
    ]
    assert (len(rows), rows[3]["bytes_val"], rows[3]["trigram_bpb_val"]) == (9, "0", "")


def test_sizes_that_are_no_prefixes_of_each_other_are_each_encoded(grouped, tmp_path, monkeypatch):
    ws = copy_workspace(grouped, tmp_path / "ws")
    models = {300: formats.load(ws.tokenizer), 331: formats.load(ws.root / "peer.json")}
    monkeypatch.setattr(sweep, "models_at", lambda *_: models)
    monkeypatch.setattr(sweep, "can_reuse_counts", lambda *_: False)  # The peer cuts otherwise.
    build(ws, "sweep", "export")
    found, before = read_json(ws.sweep), read_json(grouped.sweep)
    assert found["300"] == before["300"]
    assert found["331"] | {"file": "peer.json"} == before["baselines"]["peer"]


def test_hundreds_of_groups_leave_the_metrics_short(grouped, tmp_path):
    files = [{"path": f"{number}.jsonl"} for number in range(200)]
    for number, entry in enumerate(files):
        records = (json.dumps({"text": made_up_text(3 * number + n, 8)}) for n in range(3))
        (tmp_path / entry["path"]).write_text("\n".join(records))
    ws = records_workspace(tmp_path, [], files=files)
    build(ws)
    groups = read_json(ws.report)["groups"]
    assert len(groups) == 200
    assert all(
        ("val" in g.get("trigram_bpb", {})) == bool(g["bytes"]["val"]) for g in groups.values()
    )
    assert read_json(ws.metrics).keys() == read_json(grouped.metrics).keys()
    page = ws.page.read_text(encoding="utf-8")
    assert page.count('<p class="passage"') == 200 + 20
    assert "193 others" in page


def test_the_warning_follows_the_mix(grouped, tmp_path, capsys):
    ws = copy_workspace(grouped, tmp_path / "ws")
    build(ws, "report", "sweep")
    pattern = r"warning: val's make-up .*shouting is 3\d\.\d% of train and 0\.0% of val"
    assert len(re.findall(pattern, capsys.readouterr().err)) == 1
    set_params(ws, {"train.mix": {"=plain": 0.99}})
    build(ws, "train", "encode", "report", "sweep", "export")
    assert "make-up" not in capsys.readouterr().err
    assert read_json(ws.report)["make_up"]["mix"] == {"=plain": 0.99, "shouting": 0.01}
    assert "<dt>train.mix</dt>" in ws.page.read_text(encoding="utf-8")


def make_up(sizes, mix=None, set_aside=()):
    group_bytes = {group: {"train": train, "val": val} for group, (train, val) in sizes.items()}
    return compare_make_up(group_bytes, mix or {}, set_aside)


@pytest.mark.parametrize(
    ("sizes", "mix", "set_aside", "words"),
    [
        ({"en": (954, 81), "fr": (46, 19)}, None, (), "fr is 4.6% of train and 19.0% of val"),
        ({"en": (940, 100), "fr": (60, 0)}, None, (), "fr is 6.0% of train and 0.0% of val"),
        ({"en": (600, 45), "fr": (400, 55)}, None, (), "en is 60.0% of train and 45.0% of val"),
        ({"en": (600, 55), "fr": (400, 45)}, None, (), None),
        ({"en": (990, 100), "fr": (10, 0)}, None, (), None),
        ({"en": (900, 90), "fr": (100, 10)}, {"fr": 0.5}, (), "fr is 50.0% of train.mix"),
        ({"en": (900, 50), "fr": (100, 50)}, {"en": 2, "fr": 2}, (), None),
        ({"en": (900, 50), "exam": (0, 50)}, None, (), "exam is 0.0% of train"),
        ({"en": (900, 50), "exam": (0, 50)}, None, {"exam"}, None),
        ({"en": (900, 0), "exam": (0, 50)}, None, {"exam"}, None),
        ({"en": (900, 50), "fr": (100, 50)}, None, {"fr"}, "fr is 10.0% of train"),
    ],
)
def test_val_is_held_to_what_training_saw(sizes, mix, set_aside, words):
    warning = make_up_warning(make_up(sizes, mix, set_aside))
    assert words in warning if words else warning is None
