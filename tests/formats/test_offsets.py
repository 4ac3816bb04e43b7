"""Offsets and counts against those of tokenizers, for each step that moves a token in its text."""

import json

import pytest
import tokenizers

from gutenbpe import Tokenizer
from gutenbpe.bpe import formats
from support.awkward import awkward_text

TEXTS = [
    "",
    "the cafe\u0301 A\u030a\u0323 \u1112\u1161\u11ab 😀 the",
    "the  <m>  he<|endoftext|>the<m>",
    *(awkward_text(seed, 60) for seed in range(10)),
]
FLAGS = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
EOT = FLAGS | {"id": 260, "content": "<|endoftext|>", "special": True}
UNTRIMMED = {"trim_offsets": False, "add_prefix_space": False}
AROUND = ["<|endoftext|>", 260]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"normalizer": {"type": "NFC"}},
        {"pre_tokenizer": {"type": "ByteLevel", **UNTRIMMED, "add_prefix_space": True}},
        {"added_tokens": [EOT, FLAGS | {"id": 261, "content": "<m>", "lstrip": True}]},
        {"added_tokens": [EOT, FLAGS | {"id": 261, "content": "<m>", "rstrip": True}]},
        {"post_processor": {"type": "RobertaProcessing", "sep": AROUND, "cls": AROUND} | UNTRIMMED},
    ],
    ids=lambda changes: next(iter(changes), "plain"),
)
def test_offsets_and_counts_are_those_of_tokenizers(changes, small, tmp_path):
    path = formats.save(small(), tmp_path / "edited.json", "huggingface").files[0]
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))
    ours, theirs = Tokenizer.load(path), tokenizers.Tokenizer.from_file(str(path))
    for text in TEXTS:
        for template in (False, True):
            expected = theirs.encode(text, add_special_tokens=template)
            found = ours.encode_with_offsets(text, "all", add_special_tokens=template)
            assert found == (expected.ids, expected.offsets), text
            assert ours.count(text, "all", add_special_tokens=template) == len(expected.ids)


def test_a_long_text_is_counted_in_batches(small, monkeypatch):
    tok, text = Tokenizer._of(small()), awkward_text(0, 5000)
    expected = len(tok.encode(text))
    for module in ("codec", "splitter"):
        monkeypatch.setattr(f"gutenbpe.bpe.{module}.BATCH_BYTES", 256)
    assert tok.count(text) == expected
