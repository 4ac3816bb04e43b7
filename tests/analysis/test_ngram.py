import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gutenbpe.analysis.scores.exact import sum_log2
from gutenbpe.analysis.scores.ngram import KneserNey
from gutenbpe.common.errors import GutenbpeError


def naive_bits(train, text, vocab_size, order):
    """Interpolated Kneser-Ney with dictionaries, one token at a time."""
    counts = {order: Counter(zip(*(train[i:] for i in range(order)), strict=False))}
    for length in range(order - 1, 0, -1):
        counts[length] = Counter(gram[1:] for gram in counts[length + 1])

    def probability(gram):
        if not gram:
            return 1 / vocab_size
        row = [n for other, n in counts[len(gram)].items() if other[:-1] == gram[:-1]]
        lower = probability(gram[1:])
        if not row:
            return lower
        return (max(counts[len(gram)][gram] - 0.75, 0) + 0.75 * len(row) * lower) / sum(row)

    grams = (tuple(text[max(0, end - order) : end]) for end in range(1, len(text) + 1))
    return -sum(math.log2(probability(gram)) for gram in grams)


def array(ids):
    return np.array(ids, dtype=np.uint32)


@given(
    st.lists(st.integers(0, 4), max_size=60),
    st.lists(st.integers(0, 6), max_size=30),
    st.integers(1, 3),
)
def test_equals_the_naive_model(train, text, order):
    bits = KneserNey(array(train), 9, order).bits(array(text))
    assert bits == pytest.approx(naive_bits(train, text, 9, order))


@pytest.mark.parametrize("context", [[], [1], [1, 2], [2, 2], [5, 5]])
def test_the_next_token_has_probabilities_that_sum_to_one(context):
    model = KneserNey(array([1, 2, 3, 1, 2, 0, 2, 3, 3]), 6, 3)
    before = model.bits(array(context))
    total = sum(2 ** (before - model.bits(array([*context, last]))) for last in range(6))
    assert total == pytest.approx(1)


def test_the_highest_ids_do_not_overflow_a_trigram():
    size = 1 << 24
    train, text = [size - 1, size - 2, 7] * 3, [size - 1, size - 2, 7, size - 1, 7]
    bits = KneserNey(array(train), size, 3).bits(array(text))
    assert bits == pytest.approx(naive_bits(train, text, size, 3))


def test_too_many_different_tokens_are_refused():
    with pytest.raises(GutenbpeError, match=r"lower ngram\.sample_bytes"):
        KneserNey(np.arange(1 << 21), 1 << 21, 3)


def test_sum_of_logarithms_survives_a_product_that_would_underflow():
    values = np.random.default_rng(0).random(10_001) ** 8
    assert sum_log2(values) == pytest.approx(math.fsum(map(math.log2, values)), rel=1e-13)
