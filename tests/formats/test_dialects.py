"""Custom patterns cut text alike in `regex`, Oniguruma and fancy-regex, or are refused."""

import contextlib
import json
import random
import unicodedata

import pytest
import regex
import tiktoken
import tokenizers

from gutenbpe import GutenbpeError
from gutenbpe.bpe.formats import dialects, tables
from gutenbpe.bpe.formats.tiktoken import pat_str
from gutenbpe.bpe.patterns import BUILT_IN, EQUIVALENTS
from support.peers import generated_unicode, run_tokenizers_1

CHANCE = random.Random(0)
TEXTS = [
    "".join(CHANCE.choices("aaabbstiI11 2\n\n\ré²İſ'-.<&[]}😀_\u200d\t", k=CHANCE.randint(1, 9)))
    for _ in range(60)
]
# With every run of bytes as a token, an encoder that looks chunks up shows where it cut.
TOKENS = sorted(
    {bytes([byte]) for byte in range(256)}
    | {text[i:j].encode() for text in TEXTS for j in range(len(text) + 1) for i in range(j)}
)
ATOMS = (
    r"a b s i \x20 1 é \xe9 \u00e9 \n . \s \S \w \W \d \p{L} \P{N} [ab] [^a\s] [\w-] [^\w] [a-z] "
    r"[a&&b] [a[bc]] [^a[.b]] [\p{L}&&[^a]] [^a-z&&[^b]] [[^a]b] "
    r"[[a] []a] \. \' \< - } ] \h \x{e9} \U0001F600 [\xe0-\xff] [\s\S] (?i:'s|'t) [+--]"
)


def generated_pattern(chance, depth=0):
    def item():
        kind = chance.random()
        if kind < 0.08:
            return chance.choice(("^", "$", r"\A", r"\Z", r"\z", r"\b", r"\B", "(?<=a|b1)"))
        if kind < 0.14 and depth < 2:
            return f"(?{chance.choice('=!')}{generated_pattern(chance, depth + 1)})"
        atom = chance.choice(ATOMS.split())
        if kind < 0.3 and depth < 2:
            atom = f"({chance.choice(('', '?:', '?>'))}{generated_pattern(chance, depth + 1)})"
        if chance.random() < 0.5:
            return atom
        repeat = chance.choice(("+", "+", "*", "?", "{1,2}", "{2}", "{,2}", "{2,}"))
        return atom + repeat + chance.choice(("", "", "?", "+"))

    branches = range(chance.randint(1, 2))
    return "|".join("".join(item() for _ in range(chance.randint(1, 3))) for _ in branches)


def translated(translate):
    chance = random.Random(1)
    pairs = []
    for pattern in (generated_pattern(chance) for _ in range(300)):
        with contextlib.suppress(GutenbpeError):
            pairs.append((pattern, translate(pattern)))
    assert len(pairs) > 80
    return pairs


@pytest.fixture(scope="module")
def exported():
    by_hand = [r"(?i)[a-z]+|\pN", r"(?s:a.)|(?P<name>b)", r"[[:alpha:]]+|[\W]", r"(?i:I|[^s])"]
    pairs = translated(dialects.export) + [(each, dialects.export(each)) for each in by_hand]
    return [pair for pair in pairs if r"\x{e9}" not in pair[0]]


def our_chunks(pattern, text):
    cuts = {0, len(text)}.union(*(found.span() for found in regex.finditer(pattern, text)))
    return [text[start:end] for start, end in zip(sorted(cuts), sorted(cuts)[1:], strict=False)]


def oniguruma_chunks(pattern, texts):
    split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated")
    return [[chunk for chunk, _ in split.pre_tokenize_str(text)] for text in texts]


@pytest.mark.slow
def test_exports_cut_alike_in_oniguruma(exported):
    for ours, theirs in exported:
        assert oniguruma_chunks(theirs, TEXTS) == [our_chunks(ours, text) for text in TEXTS], ours


@pytest.mark.slow
def test_exports_cut_alike_in_tiktoken(exported):
    ranks = {token: rank for rank, token in enumerate(TOKENS)}
    for ours, _ in exported[::3]:
        theirs = tiktoken.Encoding(
            "cuts", pat_str=pat_str(ours), mergeable_ranks=ranks, special_tokens={}
        )
        for text in TEXTS:
            chunks = [TOKENS[index].decode() for index in theirs.encode_ordinary(text)]
            assert chunks == our_chunks(ours, text), ours


@pytest.mark.slow
def test_exports_cut_alike_in_tokenizers_1(exported, tmp_path):
    vocab = {tables.to_alphabet(token): index for index, token in enumerate(TOKENS)}
    model = {"type": "BPE", "vocab": vocab, "merges": [], "ignore_merges": True}
    jobs = []
    for index, (_, theirs) in enumerate(exported[::2]):
        steps = [
            {"type": "Split", "pattern": {"Regex": theirs}, "behavior": "Isolated"},
            {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
        ]
        pre_tokenizer = {"type": "Sequence", "pretokenizers": steps}
        path = tmp_path / f"{index}.json"
        path.write_text(
            json.dumps({"version": "1.0", "pre_tokenizer": pre_tokenizer, "model": model})
        )
        jobs.append((path, TEXTS, None))
    for (ours, _), results in zip(exported[::2], run_tokenizers_1(jobs), strict=True):
        chunks = [[TOKENS[index].decode() for index in ids] for ids in results]
        assert chunks == [our_chunks(ours, text) for text in TEXTS], ours


def test_imports_cut_as_in_oniguruma():
    for theirs, ours in translated(lambda pattern: dialects.adopt(pattern, dialects.ONIGURUMA)):
        assert [our_chunks(ours, text) for text in TEXTS] == oniguruma_chunks(theirs, TEXTS), theirs


def test_a_counted_repeat_with_a_plus_keeps_its_meaning_each_way():
    pattern = r"\d{1,3}+"
    assert oniguruma_chunks(pattern, ["12345"]) == [["12345"]]
    assert oniguruma_chunks(dialects.export(pattern), ["12345"]) == [["123", "45"]]
    assert our_chunks(dialects.adopt(pattern, dialects.ONIGURUMA), "12345") == ["12345"]
    assert our_chunks(dialects.adopt(pattern, dialects.FANCY), "12345") == ["123", "45"]


@pytest.mark.slow
def test_properties_that_are_kept_mean_the_same():
    # Characters old enough for every engine, but for those whose category has changed since.
    old = [chr(point) for point in range(0x20000)]
    text = "".join(c for c in old if unicodedata.ucd_3_2_0.category(c) not in ("Cn", "Cs", "Co"))
    text = text.replace("\u0295", "")
    for name in dialects.PROPERTIES.split("|"):
        pattern = rf"\p{{{name}}}+"
        assert oniguruma_chunks(pattern, [text]) == [our_chunks(pattern, text)], name


@pytest.mark.parametrize("spelling", EQUIVALENTS)
def test_other_spellings_cut_as_the_built_in_pattern(spelling):
    built_in = dialects.adopt(spelling, dialects.ONIGURUMA)
    assert built_in in BUILT_IN.values()
    texts = generated_unicode(1500)
    assert oniguruma_chunks(spelling, texts) == oniguruma_chunks(built_in, texts)
    assert all(regex.findall(spelling, text) == regex.findall(built_in, text) for text in texts)


def test_the_present_cl100k_pattern_is_not_taken_for_gpt4():
    cl100k = BUILT_IN["gpt4"].replace(r"|\s*[\r\n]", r"|\s++$|\s*[\r\n]")
    assert our_chunks(cl100k, "a\n ") != our_chunks(BUILT_IN["gpt4"], "a\n ")
    assert our_chunks(dialects.adopt(cl100k, dialects.FANCY), "a\n ") == ["a", "\n "]


@pytest.mark.parametrize(
    ("pattern", "named"),
    [
        (r"(a)\1", r"\1"),
        (r"\X", r"\X"),
        (r"a\Kb", r"\K"),
        (r"(?V1)[a--b]", "(?V1)"),
        (r"(?x) a b", "(?x)"),
        (r"(?:ab){e<=1}", "{e<=1}"),
        (r"(?<=a+)b", "(?<=a+"),
        (r"(?:a*)+b", "(?:a*)+"),
        (r"a{5000}", "a{5000}"),
        (r"\w*|\s", "empty string"),
        ("(" * 100 + "a" + ")" * 100, "("),
    ],
)
def test_export_refuses_by_name(pattern, named):
    with pytest.raises(GutenbpeError) as caught:
        dialects.export(pattern)
    assert named in str(caught.value)


@pytest.mark.parametrize("part", [r"\h", r"\xe9", "[a&&]", "[[:alpha:]]", "(?i:", "{2}?", "(?m:"])
def test_import_refuses_by_name(part):
    with pytest.raises(GutenbpeError) as caught:
        dialects.adopt(f"a{part}b{')' * part.count('(')}", dialects.ONIGURUMA)
    assert f"uses {part}" in str(caught.value).replace("'", "")
