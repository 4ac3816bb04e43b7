"""`max_token_bytes` and `whole_characters`."""

import numpy as np
import pytest

from gutenbpe import GutenbpeError, Tokenizer
from gutenbpe.bpe.patterns import BUILT_IN
from support import oracle
from support.awkward import awkward_text

RULES = [
    {"max_token_bytes": 3},
    {"whole_characters": True},
    {"max_token_bytes": 5, "whole_characters": True},
]
MIXED = "┌──────┐ 中文的中间，文字。😀😁 été à мир " * 9 + "─" * 99


@pytest.mark.parametrize("rules", RULES, ids=str)
@pytest.mark.parametrize("tie_break", ["smallest_ids", "greatest_bytes"])
def test_equals_the_oracle(rules, tie_break, small_batches):
    for seed, pattern in enumerate(["gpt4", "none", "gpt2"] * 2):
        # The most frequent chunks soon hold no pair that is allowed.
        documents = [MIXED, *(awkward_text(seed * 3 + i, 25) for i in range(3))]
        merges = (8, 120)[seed % 2]
        expected = oracle.train(documents, merges, BUILT_IN[pattern], tie_break=tie_break, **rules)
        options = {"pattern": pattern, "special_tokens": (), "tie_break": tie_break, **rules}
        for threads in (1, 3):
            tok = Tokenizer.train(documents, 256 + merges, threads=threads, **options)
            assert tok.merges == expected


def test_the_longest_token_is_as_long_as_allowed():
    def longest(**rules):
        return max(len(a + b) for a, b in Tokenizer.train(MIXED, 400, **rules).byte_merges)

    assert longest() > 200
    assert longest(max_token_bytes=np.int64(12)) == 12
    assert longest(max_token_bytes=10**30) == longest()


def test_a_token_is_whole_characters_or_the_start_of_one():
    def broken(**rules):
        tokens = (a + b for a, b in Tokenizer.train(MIXED, 400, **rules).byte_merges)
        starts = {c.encode()[:size] for c in MIXED for size in (2, 3)}
        return [t for t in tokens if "\ufffd" in t.decode(errors="replace") and t not in starts]

    assert broken()
    assert not broken(whole_characters=True)
    assert len(Tokenizer.train(MIXED, 400, whole_characters=True).encode("😀")) == 1


def test_running_out_of_allowed_pairs_names_the_rule(capsys):
    assert Tokenizer.train("abc", 300, max_token_bytes=1).merges == []
    assert "is allowed by max_token_bytes" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_token_bytes": 0}, "max_token_bytes must be at least 1"),
        ({"max_token_bytes": 8.0}, "max_token_bytes must be a whole number"),
        ({"max_token_bytes": True}, "max_token_bytes must be a whole number"),
        ({"whole_characters": "no"}, "whole_characters must be true or false"),
    ],
)
def test_bad_values(options, message):
    with pytest.raises(GutenbpeError, match=message):
        Tokenizer.train("text", 300, **options)
