"""Which of the steps in a tokenizer.json are read, and which are refused by name."""

import json

import pytest
import tokenizers

from gutenbpe import Tokenizer
from gutenbpe.bpe import formats
from gutenbpe.bpe.patterns import BUILT_IN
from support.peers import run_tokenizers_1

TEXT = "the 12345 ### the\n the<|endoftext|>he, word <w> a<w>b e\u0301x ²1 ¡the⹃he##the"
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
BYTES_ONLY = BYTE_LEVEL | {"use_regex": False}
EOT = "<|endoftext|>"
SPACED = {"add_prefix_space": True}
DIGITS = {"type": "Digits", "individual_digits": False}
FALCON = [
    {"type": "Punctuation", "behavior": "Contiguous"},
    BYTE_LEVEL,
    DIGITS,
    {"type": "Split", "pattern": {"Regex": "[0-9]" * 3}, "behavior": "Isolated", "invert": False},
]
TRUNCATION = {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0}
PADDING = {"strategy": {"Fixed": 99}, "direction": "Left", "pad_to_multiple_of": None}
PADDING |= {"pad_id": 260, "pad_type_id": 0, "pad_token": EOT}
A = {"Sequence": {"id": "A", "type_id": 0}}


def split(pattern, behavior="Isolated", invert=False, then=BYTES_ONLY):
    step = {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert}
    return {"type": "Sequence", "pretokenizers": [step, then]}


def in_turn(*steps):
    return {"type": "Sequence", "pretokenizers": steps}


def template(*single):
    specials = {"<e>": {"id": "<e>", "ids": [260, 256], "tokens": [EOT, "he"]}}
    return {"type": "TemplateProcessing", "single": single, "pair": [A], "special_tokens": specials}


def added(content, token_id, **options):
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"id": token_id, "content": content, "special": True} | flags | options


@pytest.fixture
def edited(small, tmp_path):
    """A small tokenizer.json, with some of its dotted keys set."""

    def edit(changes):
        document = json.loads(formats.save(small(), tmp_path, "huggingface").files[0].read_bytes())
        for key, value in changes.items():
            *parents, last = key.split(".")
            place = document
            for parent in parents:
                place = place[parent]
            place[last] = value
        return json.dumps(document)

    return edit


@pytest.mark.parametrize(
    "changes",
    [
        {"model.merges": [["h", "e"], ["t", "he"], ["Ġ", "the"], ["#", "#"]]},
        {"model.ignore_merges": True, "model.vocab.<unused>": 261},
        {"model.dropout": 0.0, "model.continuing_subword_prefix": "", "model.byte_fallback": True},
        {"normalizer": {"type": "Sequence", "normalizers": []}},
        {"post_processor": {"type": "Sequence", "processors": [BYTE_LEVEL, template(A)]}},
        {"pre_tokenizer": split({"Regex": BUILT_IN["gpt4"]}, "Removed", invert=True)},
        {"pre_tokenizer": split({"Regex": r"#{1,2}+|^ |h$"}, invert=True)},
        {"pre_tokenizer": split({"String": "he"})},
        {"pre_tokenizer": split({"Regex": r" ?\S+|\s+(?!\S)|\s"}, "Removed", invert=True)},
        {"added_tokens": [added("<|endoftext|>", 260, normalized=True)]},
        {"added_tokens": [added("<|endoftext|>", 260, normalized=True), added("e 1", 261)]},
        {"normalizer": {"type": "NFC"}, "pre_tokenizer": BYTE_LEVEL | SPACED},
        {"model.ignore_merges": True, "model.vocab.Ġword": 261},
        {"model.merges": ["t he", "h e", "Ġ the", "# #"]},
        {"pre_tokenizer": split({"String": "t"}, then=BYTE_LEVEL | SPACED)},
        {"pre_tokenizer": split({"Regex": "[a-z]+"}, then=BYTES_ONLY | SPACED)},
        {"pre_tokenizer": split({"Regex": "[h#]"}, "MergedWithNext")},
        {"pre_tokenizer": split({"Regex": "t|#"}, "MergedWithPrevious")},
        {"pre_tokenizer": split({"Regex": "[#he]"}, "Contiguous")},
        {"pre_tokenizer": split({"Regex": "[#he]"}, "Contiguous", invert=True)},
        {"pre_tokenizer": in_turn(DIGITS, BYTE_LEVEL | SPACED)},
        {"pre_tokenizer": in_turn({"type": "Punctuation"}, BYTES_ONLY | SPACED)},
        {"pre_tokenizer": in_turn(*FALCON)},
        {"post_processor": template(A, {"SpecialToken": {"id": "<e>", "type_id": 0}})},
        {"post_processor": {"type": "BertProcessing", "cls": [EOT, 260], "sep": ["he", 256]}},
        {"added_tokens": [added(EOT, 260), added("<w>", 261, lstrip=True, rstrip=True)]},
        {"added_tokens": [added(EOT, 260), added("<w>", 261, special=False, single_word=True)]},
        {"added_tokens": [added(EOT, 260), added("he", 256, special=False)]},
        {"added_tokens": [added(EOT, 260, normalized=True), added(">he", 261)]},
        # As converted from tiktoken: every split of " the", one of them ahead of its part.
        {
            "model.vocab.Ġt": 261,
            "model.merges": ["h e", "t he", "Ġt he", "Ġ the", "# #", "Ġ t"],
            "model.ignore_merges": True,
        },
    ],
)
def test_read_with_the_ids_that_tokenizers_gives(changes, edited, tmp_path):
    text = edited(changes)
    (tmp_path / "edited.json").write_text(text)
    ours = Tokenizer.load(tmp_path / "edited.json")
    ids = ours.encode(TEXT, "all", add_special_tokens=True)
    assert ids == tokenizers.Tokenizer.from_str(text).encode(TEXT).ids
    ours.save(tmp_path / "again.json", "huggingface")
    assert ids == tokenizers.Tokenizer.from_file(str(tmp_path / "again.json")).encode(TEXT).ids


def test_truncation_and_padding_are_kept_and_not_applied(edited, tmp_path):
    kept = {"truncation": TRUNCATION, "padding": PADDING, "post_processor": BYTE_LEVEL}
    (tmp_path / "edited.json").write_text(edited(kept))
    Tokenizer.load(tmp_path / "edited.json").save(tmp_path / "bpe.json")
    ours = Tokenizer.load(tmp_path / "bpe.json")
    assert ours.encode("the the the", add_special_tokens=True) == [257, 258, 258]
    ours.save(tmp_path, "huggingface")
    assert kept.items() <= json.loads((tmp_path / "tokenizer.json").read_text()).items()


@pytest.mark.slow
def test_what_tokenizers_1_saves_is_read(edited, tmp_path):
    roberta = {"type": "RobertaProcessing", "cls": [EOT, 260], "sep": ["he", 256]}
    roberta |= {"trim_offsets": True, "add_prefix_space": False}
    pre_tokenizers = [BYTE_LEVEL | SPACED, in_turn(DIGITS, BYTE_LEVEL)]
    jobs = [(tmp_path / f"{n}.json", [TEXT], tmp_path / f"copy{n}.json") for n in (0, 1)]
    for (file, _, _), steps in zip(jobs, pre_tokenizers, strict=True):
        file.write_text(edited({"post_processor": roberta, "pre_tokenizer": steps}))
    run_tokenizers_1(jobs)
    saved = tmp_path / "tokenizer.json"
    for file, _, copy in jobs:
        Tokenizer.load(copy).save(tmp_path, "huggingface")
        old, new = (tokenizers.Tokenizer.from_file(str(f)) for f in (file, saved))
        assert new.encode(TEXT, "he").ids == old.encode(TEXT, "he").ids


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"version": "3.0"}, "format version 3"),
        ({"model.type": "WordPiece"}, "model type 'WordPiece'"),
        ({"model": {"vocab": {}, "continuing_subword_prefix": "##"}}, "WordPiece"),
        ({"model.dropout": 0.1}, "dropout"),
        ({"model.end_of_word_suffix": "</w>"}, "end_of_word_suffix"),
        ({"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"}]}}, "'NFKC'"),
        ({"piece_normalizer": {"type": "Lowercase"}}, "Lowercase"),
        ({"pre_tokenizer": in_turn(BYTE_LEVEL, FALCON[0])}, "'Punctuation' after ByteLevel"),
        (
            {"pre_tokenizer": in_turn(*FALCON), "model.vocab.h1": 261, "model.merges": ["h 1"]},
            "'Digits' after ByteLevel",
        ),
        ({"pre_tokenizer": split({"Regex": r"[\s\S](?!a)"}, "Removed", invert=True)}, "Removed"),
        ({"pre_tokenizer": split({"Regex": r"(?:ab)?+[\s\S]"}, "Removed", invert=True)}, "Removed"),
        ({"pre_tokenizer": split({"Regex": "(?=a)|(?=b)"})}, "empty string"),
        ({"pre_tokenizer": None}, "no ByteLevel"),
        ({"pre_tokenizer": {"type": "Metaspace"}}, "Metaspace"),
        ({"pre_tokenizer": split({"Regex": "a"}, "Removed", invert=True)}, "Removed"),
        ({"pre_tokenizer": split({"Regex": "a"}, "MergedWithNext", invert=True)}, "with invert"),
        ({"pre_tokenizer": split({"Regex": r"\h+"})}, r"\h"),
        ({"post_processor": {"type": "RobertaProcessing"}}, "RobertaProcessing"),
        ({"post_processor": template({"SpecialToken": {"id": "<s>"}}, A)}, "'<s>'"),
        ({"post_processor": template(A, A)}, "other than once"),
        ({"decoder": {"type": "Metaspace"}}, "decoder 'Metaspace'"),
        ({"added_tokens": [added("<|endoftext|>", 261)]}, "260 in the vocabulary"),
        ({"added_tokens": [added("<w>", 257)]}, "id 257"),
        ({"model.vocab.xy": 256}, "id 256 belongs to both 'he' and 'xy'"),
        ({"model.merges": ["h e x"]}, "merge 0 must be two tokens"),
        ({"model.merges": [["▁", "t"]]}, "not byte-level"),
    ],
)
def test_refused_by_name(changes, named, edited, refusal):
    assert named in refusal(edited(changes))


def test_a_file_of_another_name_gets_no_config(small, tmp_path):
    saved = formats.save(small(), tmp_path / "mine.json", "huggingface")
    assert list(tmp_path.iterdir()) == saved.files == [tmp_path / "mine.json"]
    assert "AutoTokenizer" in saved.note
