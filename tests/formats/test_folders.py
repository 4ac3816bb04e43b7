"""The configs beside a tokenizer count as in transformers, and saving keeps what they say."""

import json
import pickle
import shutil

import pytest
import tokenizers

from gutenbpe import GutenbpeError, Tokenizer
from gutenbpe.bpe import formats
from gutenbpe.bpe.editing import with_specials
from gutenbpe.bpe.model import EOT, Matching, Model, Template

CHAT = "{% for m in messages %}{{ m.content }}<|end|>{% endfor %}"


@pytest.fixture
def inputs(mirror, tmp_path):
    shutil.copytree(mirror.parent / "inputs/tokenizers", tmp_path / "inputs")
    for path in (tmp_path / "inputs").rglob("*"):
        path.chmod(0o700)
    return tmp_path / "inputs"


@pytest.fixture
def tok(small):
    return Tokenizer._of(small(special_tokens=[EOT, "<|end|>", "<pad>"]))


def in_transformers(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def test_a_special_that_only_the_config_has(inputs):
    assert Tokenizer.load(inputs / "special-only-in-config").encode("a<|turn|>", "all") == [97, 300]


def test_a_prefix_space_that_only_the_config_has(inputs):
    assert Tokenizer.load(inputs / "prefix-space-in-config").encode("gate") == [270, 320]


def test_saving_in_place_keeps_the_config(inputs):
    folder = inputs / "with-chat-template"
    before = json.loads((folder / "tokenizer_config.json").read_text())
    before["model_max_length"] = float("inf")
    (folder / "tokenizer_config.json").write_text(json.dumps(before))
    tok = Tokenizer.load(folder, special_tokens=["<|more|>"])
    tok.save(folder, "huggingface")
    assert before.items() <= json.loads((folder / "tokenizer_config.json").read_text()).items()
    assert Tokenizer.load(folder) == tok


def test_an_older_tokenizer_json_never_hides_what_was_saved(inputs):
    newer, folder = Tokenizer.load(inputs / "newer.json"), inputs / "older-save"
    with pytest.raises(GutenbpeError, match=r"the older .*tokenizer\.json is another tokenizer"):
        newer.save(folder, "gpt2")
    newer.save(folder, "huggingface")
    newer.save(folder, "gpt2")
    assert Tokenizer.load(folder).vocab_size == 320


def test_a_minbpe_model_that_lost_its_end_is_refused(inputs):
    with pytest.raises(GutenbpeError, match="seems cut off; if it is whole, add the line break"):
        Tokenizer.load(inputs / "cut-short.model")


def test_a_minbpe_model_may_lack_its_last_line_break_only_if_it_is_whole(tmp_path):
    tok = Tokenizer.train("the cat and the hat and the bat", 262)
    tok.save(tmp_path / "a.model", "minbpe")
    data = (tmp_path / "a.model").read_bytes()
    (tmp_path / "a.model").write_bytes(data[:-1])
    assert Tokenizer.load(tmp_path / "a.model") == tok
    for cut in (data[:-2], data[:-1].rpartition(b"\n")[0]):
        (tmp_path / "a.model").write_bytes(cut)
        with pytest.raises(GutenbpeError, match="cut off"):
            Tokenizer.load(tmp_path / "a.model")


def test_a_vocabulary_takes_its_pattern_from_the_tokenizer_json_beside_it(small, tmp_path):
    formats.save(small("gpt2"), tmp_path, "gpt2")
    formats.save(small("qwen").having(normalizer="nfc"), tmp_path, "huggingface")
    vocab, merges = tmp_path / "vocab.json", tmp_path / "merges.txt"
    for tok in (Tokenizer.load(vocab), Tokenizer.from_files(vocab, merges, [EOT])):
        assert (tok.pattern, tok.normalizer) == (small("qwen").pattern, "nfc")
    assert Tokenizer.load(vocab, pattern="gpt2").pattern == small("gpt2").pattern


@pytest.mark.slow
@pytest.mark.parametrize("format", ["huggingface", "gpt2"])
@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer_config.json": {"pad_token": "<new>", "additional_special_tokens": ["<x>"]}},
        {"tokenizer_config.json": {"mask_token": "<x>", "image_token": "<new>", "bos_token": "##"}},
        {"special_tokens_map.json": {"mask_token": {"content": "<x>", "lstrip": True}}},
        {"added_tokens.json": {"<x>": 262, "<new>": 261}},
        {"tokenizer_config.json": {"add_prefix_space": True, "add_bos_token": True}},
        {
            "tokenizer_config.json": {
                "added_tokens_decoder": {"261": {"content": "<new>", "rstrip": True}}
            },
            "special_tokens_map.json": {"pad_token": "<x>"},
        },
    ],
)
def test_configs_count_as_in_transformers(format, files, small, tmp_path):
    formats.save(small(), tmp_path / "a", format)
    config = {"tokenizer_class": "GPT2Tokenizer"} | files.get("tokenizer_config.json", {})
    for name, content in (files | {"tokenizer_config.json": config}).items():
        (tmp_path / "a" / name).write_text(json.dumps(content))
    ours = Tokenizer.load(tmp_path / "a")
    ours.save(tmp_path / "b", "huggingface")
    assert Tokenizer.load(tmp_path / "b").roles == ours.roles
    text = f"the <x> ## <new> the{EOT}he"
    ids = ours.encode(text, "all", add_special_tokens=True)
    for theirs in map(in_transformers, (tmp_path / "a", tmp_path / "b")):
        assert theirs.encode(text) == ids
        assert theirs.decode(ids, skip_special_tokens=True) == ours.decode(ids, skip_special=True)


@pytest.mark.slow
def test_padding_and_chat_work_in_transformers(tok, tmp_path):
    tok.roles = {"eos": "<|end|>", "pad": "<pad>"}
    tok.chat_template = CHAT
    tok.add_tokens(["<think>", "the", " the"])
    tok.save(tmp_path, "huggingface")
    theirs = in_transformers(tmp_path)
    assert theirs(["he he", "he"], padding=True)["input_ids"] == [[256, 32, 256], [256, 262, 262]]
    chat = theirs.apply_chat_template([{"role": "user", "content": "<think>other the"}])
    assert chat["input_ids"] == tok.encode("<think>other the<|end|>", "all")
    assert chat["input_ids"] == [263, 111, 257, 114, 264, 261]
    assert tok.decode(chat["input_ids"], skip_special=True) == "<think>other the"
    assert Tokenizer.load(tmp_path) == tok


def test_chat_templates_in_files_overrule_the_config_and_are_renewed(tok, tmp_path):
    tok.chat_template = "in the config"
    tok.save(tmp_path, "huggingface")
    (tmp_path / "chat_template.jinja").write_text("in the file")
    (tmp_path / "additional_chat_templates").mkdir()
    (tmp_path / "additional_chat_templates/tools.jinja").write_text("for tools")
    with pytest.raises(GutenbpeError, match=r"the older .*tools\.jinja would overrule"):
        tok.save(tmp_path, "huggingface")
    tok = Tokenizer.load(tmp_path)
    assert tok.chat_template == "in the file"
    tok.chat_template = "newer"
    for folder in (tmp_path, tmp_path / "elsewhere"):
        tok.save(folder, "huggingface")
        assert Tokenizer.load(folder) == tok


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("[1]", "must be a JSON object"),
        ('{"pad_token": 3}', "a string or an object"),
        ('{"chat_template": 3}', "'chat_template' must be"),
        ('{"added_tokens_decoder": {"x": {}}}', "are ids"),
    ],
)
def test_a_damaged_config_is_named(content, named, tok, tmp_path):
    tok.save(tmp_path, "huggingface")
    (tmp_path / "tokenizer_config.json").write_text(content)
    with pytest.raises(GutenbpeError, match=f"tokenizer_config.json: .*{named}"):
        Tokenizer.load(tmp_path)


@pytest.mark.parametrize("name", ["tokenizer_config.json", "chat_template.jinja"])
def test_a_config_that_is_a_broken_link_is_not_taken_for_absent(name, tok, tmp_path):
    tok.save(tmp_path, "huggingface")
    (tmp_path / name).unlink(missing_ok=True)
    (tmp_path / name).symlink_to("lost")
    with pytest.raises(GutenbpeError, match=f"{name} is not a regular file, or is a broken link"):
        Tokenizer.load(tmp_path)


def test_a_special_that_tokenizers_decodes_wrongly_is_warned_of(small, tmp_path):
    assert "'<|début|>'" in formats.save(small("gpt2", ["<|début|>"]), tmp_path, "huggingface").note
    assert formats.save(small("gpt2", ["<｜fin｜>"]), tmp_path, "huggingface").note is None


def test_a_role_needs_a_known_name_and_a_token(tok):
    for roles, named in (({"padding": "<pad>"}, "unknown role"), ({"pad": "<p>"}, "'<p>'")):
        with pytest.raises(GutenbpeError, match=named):
            tok.roles = roles
    assert tok.roles == {"eos": EOT}


NEWER_FIELDS = {
    "the normalizer": {"normalizer": "nfc"},
    "prefix space": {"pattern": "(?space)"},
    "several times": {"pattern": r"\p{N}(?then)[a-z]+"},
    "not special": {"added_tokens": {"  ": 261}},
    "lstrip": {"matching": {EOT: Matching(lstrip=True)}},
    "whole chunks": {"whole_chunks": True, "extra_tokens": {261: b"word"}},
}


@pytest.mark.parametrize("named", NEWER_FIELDS)
def test_what_changes_ids_is_kept_or_refused_by_name(named, small, tmp_path):
    model = small().having(**NEWER_FIELDS[named])
    for format in ("gutenbpe", "huggingface"):
        path = formats.save(model, tmp_path / format, format).files[0]
        assert formats.load(path).same_as(model)
    assert json.loads((tmp_path / "gutenbpe").read_text())["version"] == 2
    for format in ("gpt2", "minbpe", "quickbpe", "ycode"):
        with pytest.raises(GutenbpeError, match=named):
            formats.save(model, tmp_path / "refused", format)


def test_a_plain_format_says_what_it_leaves_out(small, tmp_path):
    model = small("gpt4").having(roles={"pad": EOT}, chat_template=CHAT)
    note = formats.save(model, tmp_path / "a.model", "minbpe").note
    assert note == "the format leaves out the roles and the chat template"
    assert "RegexTokenizer(pattern)" in formats.save(small(), tmp_path / "a.model", "minbpe").note


def test_two_names_for_one_id(small, tmp_path):
    model = with_specials(small(), {"<b>": 261, "<a>": 261})
    formats.save(model, tmp_path / "bpe.json")
    tok = Tokenizer.load(tmp_path / "bpe.json")
    assert (tok.encode("<a><b>", "all"), tok.decode([261])) == ([261, 261], "<b>")
    note = formats.save(model, tmp_path / "hf", "huggingface").note
    assert "takes '<b>' for 261, and '<a>' as plain text" in note
    assert Tokenizer.load(tmp_path / "hf") == tok
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "hf/tokenizer.json"))
    assert theirs.encode("<a><b>").ids == [*b"<a>", 261]


def test_truncating_renumbers_the_added_tokens_and_the_template(small, tmp_path):
    model = small().having(added_tokens={"<x>": 261}, template=Template((260,), (261,)))
    formats.save(model, tmp_path, "huggingface")
    Tokenizer.load(tmp_path).truncate(259).save(tmp_path, "huggingface")
    ids = Tokenizer.load(tmp_path).encode_batch(["the<x>"], add_special_tokens=True)
    assert ids == [[257, 116, 256, 258, 258]]


def test_pickles_of_today_and_of_the_first_release(tok):
    tok.roles = {"pad": "<pad>"}
    assert pickle.loads(pickle.dumps(tok)) == tok != tok.truncate(260)
    older = object.__new__(Model)
    state = {"pattern": "", "merges": [], "merge_ids": [], "byte_ids": range(256)}
    older.__setstate__(state | {"special_tokens": {}, "extra_tokens": {}, "train_sha256": None})
    assert older.same_as(Model.from_merges("", []))


def test_a_file_of_ranks_is_given_its_normalizer(small, tmp_path):
    model = small("qwen", []).having(normalizer="nfc")
    assert "normalizer='nfc'" in formats.save(model, tmp_path / "ranks", "tiktoken").note
    assert Tokenizer.load(tmp_path / "ranks", pattern="qwen", normalizer="nfc").normalizer == "nfc"
    formats.save(model, tmp_path / "bpe.json")
    with pytest.raises(GutenbpeError, match="its own normalizer"):
        Tokenizer.load(tmp_path / "bpe.json", normalizer="none")
