"""The tokenizers that release 0.2.0 pickled and exported."""

import json
import pickle
import tarfile
from pathlib import Path

import pytest
import tokenizers

from gutenbpe import Tokenizer
from gutenbpe.cli.main import main

CHATML = Path(__file__).parent / "chatml"
"""What release 0.2.0 exported with `chat_template: chatml`, and its workspace's provenance."""

TEXT = "<|im_start|>Mr. Utterson the lawyer, naïve<|im_end|>"
IDS = [1022, 837, 46, 402, 262, 478, 44, 293, 97, 195, 175, 325, 1023]
"""As that release gives them."""


def test_the_pickle_and_the_exported_folder_give_the_same_ids(mirror, holmes_text, tmp_path):
    released = mirror.parent / "released/0.2.0"
    with tarfile.open(released / "workspace.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / "workspace/data/export/huggingface"
    text = holmes_text[:20_000]
    ids = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    for tok in (pickle.loads((released / "tokenizer.pickle").read_bytes()), Tokenizer.load(folder)):
        assert (tok.encode(TEXT, "all"), tok.encode(text), tok.eot_id) == (IDS, ids, 1021)
        tok.add_tokens(["<new>"])
        assert tok.encode("<new>") == [1024]


@pytest.mark.parametrize("options", [(), ("--provenance", str(CHATML / "provenance.json"))])
def test_a_folder_with_its_chatml_still_audits_as_that_tokenizer(options, capsys):
    status = main(["audit", "--json", str(CHATML / "huggingface"), *options])
    assert (status, json.loads(capsys.readouterr().out)["ok"]) == (0, True)
    assert Tokenizer.load(CHATML / "huggingface").roles == {"eos": "<|endoftext|>"}


def test_a_pickle_with_added_tokens_whose_options_class_has_moved():
    tok = pickle.loads((Path(__file__).parent / "pickles/added-0.2.0.pickle").read_bytes())
    assert tok.encode("<s>the cat<new>", "all") == [267, 258, 264, 270]
    assert (tok.roles, tok.added_tokens, tok.normalizer) == ({"bos": "<s>"}, {"<new>": 270}, "nfc")
    assert pickle.loads(pickle.dumps(tok)) == tok
