import math

import numpy as np
import pytest
import torch

from gutenbpe.analysis import probe
from gutenbpe.common.files import read_json
from support.corpora import made_up_text, records_workspace
from support.workspaces import build

pytestmark = pytest.mark.slow


def fit(ids, vocab_size, seed=0):
    return probe.fit([ids], vocab_size, seed, lambda amount: None)


def test_it_learns_a_pattern_and_cannot_see_the_token_that_it_predicts():
    noise = np.random.default_rng(0).integers(8, size=11_000)
    echoed = np.stack([noise, noise + 8], axis=1).ravel()  # 3 bits, then a token that follows
    model = fit(echoed[:20_000], 16)
    assert probe.bits(model, echoed[20_000:]) / 1000 == pytest.approx(3.1, abs=0.15)


@pytest.mark.parametrize("length", [1, probe.CONTEXT, probe.CONTEXT * probe.BATCH + 1])
def test_every_token_is_scored_once(length):
    uniform = probe.Transformer(10)
    torch.nn.init.zeros_(uniform.tokens)
    bits = probe.bits(uniform, np.zeros(length, dtype=np.uint16))
    assert bits == pytest.approx(length * math.log2(10), rel=1e-5)


def test_the_stage_trains_every_size_on_the_same_bytes(tmp_path):
    settings = {"vocab_sizes": [260, 320], "train_bytes": 12_000, "seeds": 2}
    ws = records_workspace(tmp_path, [made_up_text(seed) for seed in range(30)], probe=settings)
    build(ws, "download", "strip", "files", "split", "train", "probe")
    assert ws.split_text("train").stat().st_size < 12_000  # so the text is repeated
    small, large = read_json(ws.probe(260)), read_json(ws.probe(320))
    assert 11_500 < small["train_bytes"] == large["train_bytes"] <= 12_000
    assert large["parameters"] - small["parameters"] == 60 * (probe.WIDTH + 1)
    for result in (small, large):
        assert 0.9 < result["probe_bpb"]["val"] < 4
        assert 0 < result["probe_bpb_spread"]["val"] < 1
