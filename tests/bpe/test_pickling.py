"""A tokenizer is pickled through its JSON, and loses nothing on the way."""

import copy
import pickle
import pickletools

import pytest

from gutenbpe import Tokenizer
from gutenbpe.bpe.limits import EOT
from support.published import hub_folder

CHAT = [EOT, "<|im_start|>", "<|im_end|>"]


class Named(Tokenizer):
    name = ""


def restored(tok):
    return pickle.loads(pickle.dumps(tok))


def test_the_pickle_names_no_internal_class():
    tok = Tokenizer.train("the cat sat", 262)
    tok.add_tokens(["<new>"])
    texts = [text for _, text, _ in pickletools.genops(pickle.dumps(tok)) if type(text) is str]
    assert [text for text in texts if text.startswith("gutenbpe")] == ["gutenbpe.bpe.tokenizer"]


def test_an_eos_role_that_was_chosen_still_holds_against_chatml():
    tok = restored(Tokenizer.train("the cat sat", 262, special_tokens=CHAT, roles={"eos": EOT}))
    tok.chat_template = "chatml"
    assert tok.roles == {"eos": EOT}


@pytest.mark.parametrize("duplicate", [restored, copy.copy, copy.deepcopy])
def test_a_copy_keeps_its_class_and_pending_tokens_and_then_goes_its_own_way(duplicate):
    tok = Named.train("the cat sat", 260)
    tok.name = "cats"
    tok.register_special_tokens({"<b>": 271, "<a>": 270})
    tok.add_tokens(["<new>"])
    other = duplicate(tok)
    assert (type(other), other.name, other.encode("<new>")) == (Named, "cats", [272])
    assert list(other.special_tokens) == [EOT, "<b>", "<a>"]
    other.add_tokens(["<more>"])
    assert (tok.vocab_size, other.vocab_size) == (273, 274)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["roberta", "smollm2"])
def test_a_published_tokenizer_saves_the_same_files_afterwards(family, tmp_path):
    tok = Tokenizer.load(hub_folder(family))
    saved = []
    for number, each in enumerate([tok, restored(tok)]):
        each.save(folder := tmp_path / str(number), "huggingface")
        saved.append({file.name: file.read_bytes() for file in folder.iterdir()})
    assert saved[0] == saved[1]
