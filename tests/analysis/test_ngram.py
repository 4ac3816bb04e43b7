import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gutenbpe.analysis.ngram import Stream, ngram_bits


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


def bits(train, text, vocab_size):
    """Of the whole text, under the bigram and the trigram model."""
    ((bigram, trigram),) = ngram_bits(array(train), [Stream(array(text), [len(text)])], vocab_size)
    return [*bigram, *trigram]


@given(
    st.lists(st.integers(0, 4), max_size=60),
    st.lists(st.lists(st.integers(0, 6), max_size=30), min_size=1, max_size=3),
    st.integers(0, 30),
)
def test_each_part_of_each_text_costs_what_the_naive_model_says(train, texts, cut):
    streams = [Stream(array(text), [len(text[:cut]), len(text)]) for text in texts]
    for text, found in zip(texts, ngram_bits(array(train), streams, 9), strict=True):
        for order, (first, second) in zip((2, 3), found, strict=True):
            assert first == pytest.approx(naive_bits(train, text[:cut], 9, order))
            assert first + second == pytest.approx(naive_bits(train, text, 9, order))


@pytest.mark.parametrize("context", [[], [1], [1, 2], [2, 2], [5, 5]])
def test_the_next_token_has_probabilities_that_sum_to_one(context):
    train = [1, 2, 3, 1, 2, 0, 2, 3, 3]
    before = bits(train, context, 6)[1]
    total = sum(2 ** (before - bits(train, [*context, last], 6)[1]) for last in range(6))
    assert total == pytest.approx(1)


def test_the_highest_ids_have_their_trigrams():
    size = 1 << 24
    train, text = [size - 1, size - 2, 7] * 3, [size - 1, size - 2, 7, size - 1, 7]
    assert bits(train, text, size)[1] == pytest.approx(naive_bits(train, text, size, 3))


def test_a_long_text_survives_a_product_that_would_underflow():
    assert bits([], [5] * 100_000, 1000) == pytest.approx([100_000 * math.log2(1000)] * 2, 1e-13)


def test_an_id_outside_the_vocabulary_is_refused():
    with pytest.raises(ValueError, match="known ids"):
        bits([1, 2], [11], 9)
