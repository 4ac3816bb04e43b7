"""A mix must train as copies of the text would."""

from collections import Counter
from fractions import Fraction

import pytest

from gutenbpe import GutenbpeError
from gutenbpe.bpe.train import training
from gutenbpe.bpe.train.base import Base
from gutenbpe.bpe.train.counting import Grouped, whole_weights
from gutenbpe.bpe.train.options import TrainOptions
from support.awkward import awkward_text

SIZE = 3000


def text_of(seed):
    """Of exactly SIZE bytes, so that a share is a simple number of copies."""
    return awkward_text(seed, 2000).encode()[:SIZE].decode(errors="ignore").encode().ljust(SIZE)


EN, EN_TOO, FR, CODE = map(text_of, range(4))
TEXTS = [("en", EN), ("fr", FR), ("en", EN_TOO), ("code", CODE)]


def mixed(mix, texts=TEXTS, vocab_size=500, threads=None, base=None, **options):
    documents = Grouped(texts, {group for group, _ in texts})
    chosen = TrainOptions(vocab_size, mix=mix, **options)
    return training.train(documents, chosen, threads=threads, base=base)


def copied(en, fr, code, vocab_size=500, base=None, **options):
    documents = [EN, EN_TOO] * en + [FR] * fr + [CODE] * code
    return training.train(documents, TrainOptions(vocab_size, **options), base=base)


@pytest.mark.parametrize(
    ("mix", "copies", "warning"),
    [
        ({"en": 0.5, "fr": 0.25, "code": 0.25}, (1, 1, 1), ""),
        ({"en": 0.2, "fr": 0.7, "code": 0.1}, (1, 7, 1), ""),
        ({"fr": 0.7}, (1, 7, 1), ""),
        ({"fr": 0.6, "code": 0}, (1, 3, 0), ""),
        ({"en": 0.4, "fr": 0.6}, (1, 3, 0), "leaves no share for 'code'"),
        ({"fr": 1}, (0, 1, 0), "leaves no share for 'code', 'en'"),
        ({"en": 2, "fr": 3, "code": 5}, (1, 3, 5), "add up to 10"),
        ({"en": 0.2, "fr": 0.1, "code": 0.3}, (1, 1, 3), "add up to 0.6,"),
        ({"en": 0.3333333, "fr": 0.3333333, "code": 0.3333333}, (1, 2, 2), ""),
    ],
)
def test_equals_copies(mix, copies, warning, small_batches, capsys):
    expected = copied(*copies).model.merges
    for threads in (1, 3):
        assert mixed(mix, threads=threads).model.merges == expected
    said = capsys.readouterr().err
    assert warning in said if warning else "mix" not in said


@pytest.mark.slow
def test_groups_travel_between_processes(small_batches):
    options = {"pattern": r"\w+|\s"}
    trained = mixed({"fr": 0.7}, threads=2, **options)
    assert trained.model.merges == copied(1, 7, 1, **options).model.merges


def test_counts_are_as_in_text_of_the_same_size():
    trained, copies = mixed({"en": 0.25, "fr": 0.625}, min_frequency=5), copied(1, 5, 1, 1500)
    halved = [count // 2 for count in copies.merge_counts if count >= 10][:243]
    assert trained.merge_counts == halved
    assert len(mixed({"fr": 0.625}, vocab_size=1500, min_frequency=5).merge_counts) == sum(
        count >= 10 for count in copies.merge_counts
    )
    assert trained.mix == [
        {"group": None, "bytes": SIZE, "share": 0.125, "weight": 0.5},
        {"group": "en", "bytes": 2 * SIZE, "share": 0.25, "weight": 0.5},
        {"group": "fr", "bytes": SIZE, "share": 0.625, "weight": 2.5},
    ]
    assert trained.model.train_sha256 == mixed({}).model.train_sha256


def test_by_default_a_pair_of_the_lightest_group_can_still_merge():
    trained = mixed({"a": 0.999}, [("a", b"xy"), ("b", b"uv")], 259)
    assert (trained.model.merges, trained.merge_counts) == ([(120, 121), (117, 118)], [1, 1])


@pytest.mark.parametrize("vocab_size", [320, 500])
def test_it_reaches_a_base(vocab_size):
    base = Base(copied(1, 1, 1, 400).model, TrainOptions(vocab_size))
    trained = mixed({"fr": 0.7}, vocab_size=vocab_size, base=base).model
    assert trained.vocab == copied(1, 7, 1, vocab_size, base).model.vocab
    assert trained.vocab != copied(1, 1, 1, vocab_size, base).model.vocab


def test_many_groups_of_a_terabyte_get_their_shares_within_64_bits():
    sizes = {f"g{n}": 10**12 // 2**n + 2 * n + 1 for n in range(1, 30)}
    shares = dict.fromkeys(sizes, Fraction(1, len(sizes)))
    weights, unit = whole_weights(shares, sizes)
    weighted = Counter({group: weights[group] * sizes[group] for group in sizes})
    assert weighted.total() < 2**61
    assert unit * sum(sizes.values()) == pytest.approx(weighted.total(), rel=1e-5)
    for weight in weighted.values():
        assert weight / weighted.total() == pytest.approx(1 / len(sizes), rel=1e-5)


@pytest.mark.parametrize(
    ("mix", "message"),
    [
        ({"en": 0.5, "FR": 0.5}, "names 'FR'.*the groups are 'code', 'en', 'fr', 'none'"),
        ({"de": 0}, "names 'de'"),
        ({"none": 0.5}, "gives a share to 'none', with no text"),
        ({"en": 0.2, "fr": 0.2, "code": 0.2}, "the groups that it does not name, with no text"),
        ({"en": 0, "fr": 0, "code": 0, "none": 0}, "every group a share of 0"),
        ({"en": -0.1}, "not below 0"),
        ({"en": float("nan")}, "a share such as 0.2"),
        ({"en": "60%"}, "a share such as 0.2"),
        ({2020: 1}, "2020, which must be put in quotes"),
        (["en"], "a mapping from a group to its share"),
    ],
)
def test_bad_mixes(mix, message):
    with pytest.raises(GutenbpeError, match=message):
        mixed(mix, [*TEXTS, ("none", b"")])
