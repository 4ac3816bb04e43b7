import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gutenbpe.analysis.overlap import overlap_shares
from support.corpora import made_up_text

SEEN, UNSEEN = made_up_text(1, 400), made_up_text(2, 400)


def share(train, text):
    return overlap_shares([train.encode()], {"val": text.encode()})["val"]


def test_the_share_is_that_of_the_text_found_in_train():
    assert share(SEEN, SEEN) > 0.99
    assert share(SEEN, UNSEEN) == 0
    assert share(SEEN, SEEN[:1000] + UNSEEN[:1500]) == pytest.approx(0.4, abs=0.02)


def test_wrapping_case_and_quotes_hide_nothing():
    plain = textwrap.fill(SEEN.replace("mo ", 'mo," ').replace("ru ", "ru--"), 60)
    curly = textwrap.fill(SEEN.replace("mo ", "mo,” ").replace("ru ", "ru—"), 72)
    assert share(plain.replace("ba", "Ba"), curly.replace("\n", "\r\n")) > 0.99


@given(st.integers(1, 300))
def test_the_result_is_the_same_wherever_the_blocks_break(size):
    train = SEEN[:600].encode()
    held_out = {"val": (SEEN[100:300] + UNSEEN[:200]).encode(), "test": UNSEEN[:200].encode()}
    blocks = (train[start : start + size] for start in range(0, len(train), size))
    assert overlap_shares(blocks, held_out) == overlap_shares([train], held_out)


@pytest.mark.parametrize(("train", "text"), [("", SEEN), (SEEN, ""), ("short", "short")])
def test_a_text_shorter_than_a_run_overlaps_nothing(train, text):
    assert share(train, text) == 0


def test_two_real_editions_of_one_book_overlap(mirror):
    newer = (mirror / "cache/epub/120/pg120.txt").read_bytes()
    older = (mirror / "files/120/120-0.txt").read_bytes()
    assert overlap_shares([newer], {"val": older[30_000:300_000]})["val"] > 0.95
