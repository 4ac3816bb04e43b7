"""Tokens that are added one call at a time."""

import copy
import cProfile
import pickle
import pstats
from concurrent.futures import ThreadPoolExecutor

import pytest

from gutenbpe import GutenbpeError, Tokenizer


def new_tokenizer():
    return Tokenizer.train("the cat and the hat", 260)


def add(tok, text):
    tok.add_tokens([text])


def register(tok, text):
    tok.register_special_tokens({text: tok.vocab_size})


@pytest.mark.parametrize("one_more", [add, register])
def test_the_work_grows_as_the_number_of_calls_does(one_more):
    def function_calls(count):
        tok = new_tokenizer()
        with cProfile.Profile() as profile:
            for index in range(count):
                one_more(tok, f"<{index}>")
            ids = tok.encode(f"<0><{count - 1}>", "all")
        assert ids == [260, 259 + count]
        return pstats.Stats(profile).total_calls

    assert function_calls(800) < 4.5 * function_calls(200)


def test_the_result_is_the_same_whenever_the_tokenizer_is_used():
    def built(between):
        tok = new_tokenizer()
        for one_more, text in [
            *((add, text) for text in ("<a>", "the", " the", "<a>", "<|endoftext|>")),
            *((register, "<s>"), (add, "<s>"), (register, "<a>"), (add, "<b>")),
        ]:
            one_more(tok, text)
            between(tok)
        return tok

    tok = built(lambda tok: None)
    assert tok.vocab_size == 265
    assert tok.added_tokens == {"the": 258, " the": 261, "<b>": 264}
    assert tok.special_tokens == {"<|endoftext|>": 259, "<s>": 262, "<a>": 263}
    assert tok == built(lambda tok: tok.encode("the"))


def test_a_call_that_fails_does_so_at_once_and_adds_nothing():
    tok = new_tokenizer()
    tok.add_tokens(["<a>"])
    with pytest.raises(GutenbpeError, match="non-empty"):
        tok.add_tokens(["<b>", ""])
    with pytest.raises(GutenbpeError, match="already used by '<a>'"):
        tok.register_special_tokens({"<s>": 260})
    assert (tok.vocab_size, tok.added_tokens) == (261, {"<a>": 260})


def test_copies_have_the_tokens_so_far_and_no_later_ones():
    tok = new_tokenizer()
    tok.add_tokens(["<a>"])
    copies = [copy.copy(tok), pickle.loads(pickle.dumps(tok))]
    tok.add_tokens(["<b>"])
    assert [each.added_tokens for each in copies] == [{"<a>": 260}] * 2


def test_threads_that_add_and_encode_lose_no_token():
    tok = new_tokenizer()

    def add_and_encode(index):
        tok.add_tokens([f"<{index}>"])
        return tok.encode(f"<{index}>")

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(add_and_encode, range(100))) == [[i] for i in range(260, 360)]
