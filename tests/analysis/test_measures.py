import csv
import io
import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gutenbpe.analysis import ngram
from gutenbpe.analysis.ngram import Documents, encode_documents, spread_windows
from gutenbpe.analysis.scores import count_words, frequent_share, renyi_efficiency
from gutenbpe.analysis.tally import count_ids, is_prefix, tally_by_encoding
from gutenbpe.analysis.vocabulary import rare_tokens, token_text
from gutenbpe.bpe.codec import Codec
from gutenbpe.bpe.editing import truncate
from gutenbpe.bpe.model import Model
from gutenbpe.bpe.train.options import TrainOptions
from gutenbpe.bpe.train.training import train
from gutenbpe.corpus.splits import Run
from gutenbpe.stages.sweep import csv_bytes

DOCUMENTS = st.lists(st.text("ab é", min_size=1, max_size=40).map(str.encode), min_size=1)


@settings(max_examples=40)
@given(
    DOCUMENTS, DOCUMENTS, st.sampled_from(["gpt2", "none"]), st.integers(258, 290), st.booleans()
)
def test_folded_counts_equal_those_of_encoding_again(seen, unseen, pattern, size, is_known):
    large = train(seen, TrainOptions(290, pattern, ["<|x|>", "<|endoftext|>"])).model
    small = truncate(large, min(size, large.vocab_size))
    groups = {"seen": seen, "unseen": unseen}
    runs = [Run(group, len(each), 0, 0, len(b"".join(each))) for group, each in groups.items()]
    assert is_prefix(small, large)
    encoded = [Codec(large).encode(text.decode()) for text in seen + unseen]
    known = count_ids(map(np.array, encoded), large.vocab_size) if is_known else None
    tallies = tally_by_encoding(Codec(large), seen + unseen, runs, [small], known)
    for codec, tally in zip(map(Codec, (large, small)), tallies, strict=True):
        ids = encode_documents(codec, seen + unseen)
        assert tally.counts.tolist() == np.bincount(ids, minlength=codec.model.vocab_size).tolist()
        assert tally.by_group == {
            group: sum(codec.count(text.decode()) for text in documents)
            for group, documents in groups.items()
        }


def test_only_the_same_first_merges_under_the_same_rules_are_a_prefix():
    large = Model.from_merges("", [(97, 98), (256, 99)])
    small = Model.from_merges("", [(97, 98)])
    assert is_prefix(small, large)
    assert not is_prefix(Model.from_merges("", [(98, 99)]), large)
    assert not is_prefix(small.having(normalizer="nfc"), large)
    assert not is_prefix(small.having(whole_chunks=True), large.having(whole_chunks=True))
    assert not is_prefix(replace(small, byte_ids=range(255, -1, -1)), large)


def test_rare_tokens_leave_out_bytes_and_specials_and_list_the_longest_unseen_first():
    model = Model.from_merges("", [(97, 97), (256, 97), (257, 97), (98, 98), (99, 99)], ["<s>"])
    rare = rare_tokens(model, np.array([0] * 256 + [0, 0, 9, 10, 1, 0]))
    assert (rare["of"], rare["never"], rare["hardly"]) == (5, 2, 2)
    assert [tuple(each.values()) for each in rare["worst"]] == [
        *((257, "aaa", 0), (256, "aa", 0), (260, "cc", 1), (258, "aaaa", 9))
    ]


@given(st.lists(st.text("ab \n\t\r\v\f\b\x0e", max_size=5).map(str.encode)))
def test_words_are_counted_wherever_the_blocks_break(blocks):
    assert count_words(iter(blocks)) == len(b"".join(blocks).decode().split())


def test_renyi_efficiency_is_normalised_by_unused_ids_too():
    assert renyi_efficiency(np.array([5, 5, 5, 5])) == pytest.approx(1)
    assert renyi_efficiency(np.array([5, 5, 0, 0])) == pytest.approx(0.5)
    assert str(renyi_efficiency(np.array([5, 0, 0, 0]))) == "0.0"


def test_a_token_seen_exactly_100_times_is_frequent():
    assert frequent_share(np.array([0, 99, 100, 101])) == 0.5


def test_token_text_shows_broken_characters_and_cuts_huge_tokens():
    assert token_text(b"\xc3\xa9\xe2\x80") == r"é\xe2\x80"
    assert token_text(b"a" * 10**6) == "a" * 200 + "…"


@given(st.integers(1, 10**12), st.integers(1, 10**6))
def test_windows_are_apart_and_fill_the_limit(size, limit):
    windows = spread_windows(size, limit)
    edges = [0, *itertools.chain(*windows), size]
    assert edges == sorted(edges)
    assert 0 <= min(size, limit) - sum(end - start for start, end in windows) < len(windows)
    assert size - windows[-1][0] <= size / len(windows) + 1


def test_a_sample_has_whole_characters_and_nothing_from_between_documents(monkeypatch):
    file = io.BytesIO("aébc|dé|xyz|fghi".encode())
    runs = [Run("one", 2, 0, 9, 8), Run("two", 2, 10, 18, 7)]
    documents = Documents(file, np.array([0, 6, 10, 14]), np.array([5, 3, 3, 4]), runs)
    monkeypatch.setattr(ngram, "spread_windows", lambda *_: [(2, 8), (14, 15), (16, 18)])
    assert documents.sample(9) == [("one", b"bc"), ("one", b"d"), ("two", b"f"), ("two", b"hi")]
    assert documents.opening("two", 5) == b"xyz\n\nfg"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1"])
def test_a_formula_in_a_csv_cell_stays_text(text):
    table = csv_bytes([{"name": text, "score": -1.5}], ["name"]).decode()
    rows = list(csv.reader(io.StringIO(table, newline="")))
    assert rows == [["name", "score"], [f"'{text}", "-1.5"]]


def test_text_cannot_open_another_cell():
    assert csv_bytes([{"name": 'a";=1,\n=2'}], []) == b'name\n"a"";=1,\n=2"\n'


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "int32", "int64", "uint8"])
def test_ids_are_counted_as_numpy_counts_them(dtype):
    ids = np.random.default_rng(0).integers(200, size=5000).astype(dtype)
    counts = count_ids([ids[:3000], ids[:0], ids[3000:]], 210)
    assert counts.tolist() == np.bincount(ids, minlength=210).tolist()
    with pytest.raises(IndexError, match=r"^199$"):
        count_ids([ids], 199)


def test_a_negative_id_is_not_counted():
    with pytest.raises(IndexError, match=r"^-1$"):
        count_ids([np.array([3, -1], np.int32)], 10)
