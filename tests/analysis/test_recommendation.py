import hashlib
import re
import shlex

import numpy as np
import pytest

from gutenbpe.analysis.recommendation import FALLBACK, RULE, recommend
from gutenbpe.analysis.statistics import paired_interval
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import read_json, write_json
from gutenbpe.workspace.params import load_params
from gutenbpe.workspace.paths import Workspace
from support.corpora import records_workspace
from support.docs import code_blocks
from support.workspaces import commit, dvc, new_workspace, run

SMALL, LARGE = {"layers": 2, "width": 128}, {"layers": 32, "width": 4096}


def scores(size, bytes_per_token, share, bits=(500,) * 20):
    return {
        "vocab_size": size,
        "bytes_per_token": {"val": bytes_per_token},
        "frequent_token_share": share,
        "trigram_bpb": {"val": round(sum(bits) / len(bits) / 250, 4)},
        "val_blocks": blocks(bits),
    }


def blocks(bits):
    return {"bits": list(bits), "bytes": [250] * len(bits)}


SIZES = [scores(1000, 2.5, 1), scores(8000, 3.5, 0.99), scores(32000, 4, 0.95)]


def test_the_cheapest_supported_size_depends_on_the_model():
    sizes = [*SIZES, scores(64000, 4.4, 0.9499)]
    small, large = recommend(sizes, {}, SMALL), recommend(sizes, {}, LARGE)
    assert [small[key] for key in ("smaller", "vocab_size", "larger")] == [None, 1000, 8000]
    assert [large[key] for key in ("smaller", "vocab_size", "larger")] == [8000, 32000, 64000]
    assert large["rule"] == RULE
    unsupported = large["sizes"]["64000"]
    assert unsupported["relative_compute"] < 1 and not unsupported["is_supported"]


def test_a_baseline_is_costed_but_never_recommended():
    advice = recommend(SIZES, {"rival": scores(500, 9, 1)}, LARGE)
    assert advice["vocab_size"] == 32000
    assert advice["baselines"]["rival"]["relative_compute"] < 0.5


def test_with_no_supported_size_the_closest_is_named_as_such():
    advice = recommend([scores(1000, 2.5, 0.6), scores(8000, 3.5, 0.1)], {}, LARGE)
    assert (advice["vocab_size"], advice["is_supported"], advice["rule"]) == (1000, False, FALLBACK)


def test_pairing_tells_a_small_steady_difference_from_noise():
    bits = np.random.default_rng(0).integers(300, 700, 20)
    others = {"steady": bits + 2, "lower": bits - 2, "noisy": bits + [9, -8] * 10}
    baselines = {name: scores(9, 1, 1, each.tolist()) for name, each in others.items()}
    advice = recommend([scores(300, 2, 1, bits.tolist())], baselines, SMALL)
    verdicts = [each["trigram_bpb"]["verdict"] for each in advice["baselines"].values()]
    assert verdicts == ["worse", "better", "within noise"]
    short = recommend([scores(300, 2, 1, [500] * 9)], {}, SMALL)["sizes"]["300"]["trigram_bpb"]
    assert (short["interval"], short["verdict"]) == (None, "too little text")


def test_the_interval_is_that_of_the_normal_approximation():
    gaps = np.random.default_rng(1).normal(5, 20, 50).round()
    found = paired_interval(blocks(500 + gaps), blocks([500] * 50))
    mean, error = gaps.mean() / 250, gaps.std() / 250 / 50**0.5
    assert found == pytest.approx([mean - 1.96 * error, mean + 1.96 * error], abs=0.15 * error)


def test_holmes_supports_only_the_smallest_size(holmes):
    advice = read_json(holmes.sweep)["recommendation"]
    assert [advice[key] for key in ("vocab_size", "is_supported", "larger")] == [512, True, 1024]
    assert advice["sizes"]["1024"] == {
        "embedding_parameters": 1024 * 768,
        "flops_per_byte": round(2 * (12 * 12 * 768 * 768 + 1024 * 768) / 2.7558),
        "relative_compute": 0.7974,
        "is_supported": False,
        "trigram_bpb": {
            "val": 1.9223,
            "difference": -0.0531,
            "interval": [-0.0605, -0.0459],
            "verdict": "better",
        },
    }


@pytest.mark.parametrize("model", [{"layers": 0}, {"width": "768"}, {"heads": 12}, 768])
def test_a_wrong_model_is_named(tmp_path, model):
    with pytest.raises(GutenbpeError, match=r"sweep\.model"):
        load_params(records_workspace(tmp_path, [], sweep={"model": model}))


def test_dvc_shows_another_val_and_the_experiments_within_a_terminal(holmes, grouped, tmp_path):
    for each in (holmes, grouped):
        digest = hashlib.sha256(each.split_text("val").read_bytes()).hexdigest()
        assert read_json(each.metrics)["val_sha256"] == digest[:8]
    ws = new_workspace(tmp_path / "ws")
    write_json(ws.metrics, read_json(holmes.metrics))
    write_json(ws.root / "next.json", read_json(grouped.metrics) | {"vocab_size": 100000})
    stage = {
        "cmd": f"cp next.json {Workspace.metrics}",
        "params": [{Workspace.params_file: None}],
        "metrics": [{Workspace.metrics: {"cache": False}}],
    }
    write_json(ws.dvc_file, {"stages": {"report": stage}})
    commit(ws)
    name = "sable-jibe"  # as long as those that DVC makes up
    dvc(ws, "exp", "run", "--name", name, "-S", "train.vocab_size=100000")

    diff = dvc(ws, "metrics", "diff").stdout.rstrip()
    assert re.search(rf"val_sha256 +\w{{8}} +{digest[:8]}", diff)
    shell = "".join(block for _, block in code_blocks("vocabulary-size.md", "sh"))
    (command,) = re.findall(r"^dvc exp show.*", shell.replace("\\\n", ""), re.MULTILINE)
    table = run(ws, *shlex.split(command), COLUMNS=200).stdout
    assert re.search(rf"{name}\] +\d+ +\d\.\d+ +100000 *$", table, re.MULTILINE)
    assert re.search(r" 23848 +1\.9754 +\d+ *$", table, re.MULTILINE)
    assert len(diff.splitlines()) <= 24
    assert max(map(len, [*diff.splitlines(), *table.splitlines()])) <= 80
