"""`curate.duplicates: drop`, on streams of documents. tests/pipeline has it in a workspace."""

import json
import unicodedata
from pathlib import Path
from tempfile import mkdtemp

import pytest

from gutenbpe import GutenbpeError
from gutenbpe.analysis.checks import overlap_shares
from gutenbpe.corpus.document import Document, Position
from gutenbpe.corpus.duplicates import draft, search
from gutenbpe.corpus.duplicates import drop as dropping
from gutenbpe.corpus.duplicates import search as buckets
from support.prose import chinese, edited, paragraphs, prose, wrapped


def files(split="train", **texts):
    return [(split, Document(name, [text.encode()])) for name, text in texts.items()]


def records(texts, split="train", source="set", fixed=None):
    return [
        (split, Document(source, [text.encode()], row=row, split=fixed))
        for row, text in enumerate(texts, 1)
    ]


def book(ebook, *sections, splits=("train",)):
    return [
        (splits[n % len(splits)], Document(str(ebook), [text.encode()], name=f"{ebook}/{n}"))
        for n, text in enumerate(sections)
    ]


class Outcome:
    def __init__(self, assigned, folder, rules):
        self.documents = [
            (split, document, b"".join(document.blocks).decode())
            for split, document in dropping.drop_duplicates(
                iter(assigned), rules, folder, folder / "record", folder / "dropped"
            )
        ]
        self.totals, *self.cuts = map(json.loads, (folder / "record").read_bytes().splitlines())
        self.texts = {d.row or d.name or d.source: text for _, d, text in self.documents}
        self.reasons = [(cut["source"], cut["reason"], cut["kept"]["source"]) for cut in self.cuts]


@pytest.fixture
def drop(tmp_path):
    def run(assigned, **rules):
        outcome = Outcome(assigned, Path(mkdtemp(dir=tmp_path)), dropping.Rules(**rules))
        left = sum(len(text.encode()) for _, _, text in outcome.documents)
        dropped = sum(cut["bytes"] for cut in outcome.cuts)
        assert sum(outcome.totals["bytes_dropped"].values()) == dropped
        assert left + dropped == outcome.totals["bytes"]
        return outcome

    return run


def test_a_users_document_goes_only_if_it_equals_another(drop):
    text = "def café():\n    return 1 + 2\n" + prose(1, 500)
    others = {
        "indent": text.replace("    ", "  "),
        "case": text.upper(),
        "sign": text.replace("+", "-"),
        "wrapping": wrapped(text, 50),
        "part": text[:-90],
        "decomposed": unicodedata.normalize("NFD", text),
    }
    same = files(crlf=text.replace("\n", "\r\n"), padded=f"\n\u3000{text.strip()}")
    outcome = drop(files(a=text, **others) + same)
    assert outcome.texts == {"a": text, **others}
    assert outcome.reasons == [("crlf", "copy", "a"), ("padded", "copy", "a")]
    assert drop(files(a=text, **others), nfc=True).reasons == [("decomposed", "copy", "a")]


def test_a_long_file_equals_another_wherever_its_blocks_end(drop, monkeypatch):
    for module in (draft, dropping):
        monkeypatch.setattr(module, "BATCH_BYTES", 100)
    text = prose(1, 200) + "\n" * 500 + prose(2, 200)
    padded = " " * 700 + text.replace("\n", "\r\n") + "\n" * 700
    outcome = drop(files(a=text, b=padded, c=text.replace("\n\n\n", "\n", 1)))
    assert outcome.reasons == [("b", "copy", "a")]


def test_near_also_drops_near_copies_whole(drop):
    story = prose(1, 2000)
    texts = {
        "a": story,
        "b": wrapped(story, 50).upper().replace("\n", "”\r\n"),
        "c": edited(story, 40)[:-300],
        "again": edited(story, 40)[:-300],
        "half": story[:5000] + prose(2, 900),
    }
    outcome = drop(files(**texts), near=True)
    assert outcome.texts == {"a": story, "half": texts["half"]}
    assert outcome.reasons == [(name, "near_copy", "a") for name in ("b", "c", "again")]


def test_near_copies_among_small_records(drop):
    originals = [prose(seed, 50) for seed in range(1000)] + ["Yes.", "No."]
    near = [edited(text, 100)[:-8] for text in originals[:200]]
    outcome = drop(records([*originals, *originals[::-1], " Yes.\n", *near]), near=True)
    assert all(row in outcome.texts for row in range(1, len(originals) + 1))
    assert len(outcome.texts) <= len(originals) + 10
    assert all(cut["kept"]["line"] in outcome.texts for cut in outcome.cuts)


@pytest.mark.parametrize("near", [False, True])
@pytest.mark.parametrize("words", [60, 600])
def test_chats_with_one_system_prompt_all_stay(drop, near, words):
    chats = [
        f"System: {prose(0, words)}User: What is {n} + {7 * n}?\nAssistant: {8 * n}."
        for n in range(3000)
    ]
    outcome = drop(records(chats[:2700]) + records(chats[2700:], "val"), near=near)
    assert [text for _, _, text in outcome.documents] == chats


def test_text_never_goes_for_the_sake_of_a_copy_that_went_too(drop):
    versions = [prose(1, 300).split()]
    for step in range(12):  # each is near the one before, and the last is far from the first
        versions.append(["x" if n % 24 == 2 * step else w for n, w in enumerate(versions[-1])])
    outcome = drop(records(" ".join(words) for words in versions), near=True)
    assert 1 < len(outcome.texts) < len(versions)
    assert all(cut["kept"]["line"] in outcome.texts for cut in outcome.cuts)


def test_of_two_editions_the_longer_stays_unless_it_is_copyrighted(drop):
    acts = [paragraphs(seed, 20) for seed in range(3)]
    editions = book(1, *acts) + book(2, *(act.upper() for act in acts), paragraphs(9, 3))
    assert drop(editions).reasons == [("1", "near_copy", "2")] * 3
    assert drop(editions, copyrighted=[2]).reasons == [("2", "near_copy", "1")] * 3


def test_a_copyrighted_book_gives_way_to_a_free_ones_held_out_text(drop):
    quote, own = paragraphs(0, 1), paragraphs(1, 9)
    assigned = book(1, own + quote) + book(2, paragraphs(2, 9) + quote, splits=["val"])
    assert drop(assigned, copyrighted=[1]).reasons == [("1", "overlaps_held_out_entry", "2")]


def test_a_book_loses_only_the_whole_paragraphs_that_another_has(drop):
    before, story, after = paragraphs(1, 9), paragraphs(2, 30), paragraphs(3, 2)
    mixed = prose(4, 40) + prose(5, 40) + "\n"
    longer = paragraphs(6, 60) + edited(story, 50) + " " + prose(4, 40)
    outcome = drop(book(1, before + story + mixed + after) + book(2, longer))
    assert outcome.texts == {"1/0": before + mixed + after, "2/0": longer}
    (cut,) = outcome.cuts
    assert (cut["reason"], cut["line"]) == ("copied_passage", before.count("\n") + 1)
    source_map = outcome.documents[0][1].source_map
    assert source_map.line_at(Position().after(before.encode())) == (before + story).count("\n") + 1


def test_text_without_spaces(drop):
    story, own = chinese(1, 3000), chinese(2, 2000) + "\n\n"
    rewrapped = "\n".join(story[at : at + 31] + "。" for at in range(0, 3000, 31))
    longer = chinese(3, 4000) + story
    outcome = drop(
        book(1, rewrapped.replace(story[500], "的")) + book(2, own + story) + book(3, longer)
    )
    assert outcome.texts == {"2/0": own, "3/0": longer}


def test_one_text_in_two_indic_scripts_is_no_copy(drop):
    devanagari, bengali = (
        prose(1, 200).translate({ord("a") + n: first + n for n in range(20)})
        for first in (0x915, 0x995)
    )
    assert drop(files(a=devanagari, b=bengali), near=True).cuts == []


def test_a_book_gives_way_to_a_users_file_that_holds_a_part_of_it(drop):
    story, rest = paragraphs(1, 20), paragraphs(2, 50)
    outcome = drop(book(1, rest + story) + files(story=story), near=True)
    assert outcome.texts == {"1/0": rest, "story": story}


def test_a_quoted_paragraph_goes_only_between_train_and_held_out_text(drop):
    quote, own = paragraphs(0, 1, 20), [paragraphs(seed, 9) for seed in range(1, 5)]
    sections = [own[0] + quote, quote + own[1], own[2], own[3] + quote]
    assert drop(book(1, *sections)).cuts == []
    outcome = drop(book(1, *sections, splits=["val", "train", "test", "val"]))
    assert list(outcome.texts.values()) == [own[0], quote + own[1], own[2], own[3]]
    assert outcome.reasons == [("1", "overlaps_train", "1")] * 2


def test_an_entry_fixed_in_val_stays_put_and_only_a_book_is_cut_for_it(drop):
    story, quote, rest = prose(1, 900), paragraphs(2, 1), paragraphs(3, 9)
    exam = [story, story, quote + prose(4, 99)]
    assigned = book(1, rest + quote) + files(a=story, b=quote) + records(exam, "val", "exam", "val")
    outcome = drop(assigned, near=False)
    assert [text for split, _, text in outcome.documents if split == "val"] == exam
    assert outcome.texts["b"] == quote and ("a", "copy", "exam") in outcome.reasons
    outcome = drop(book(1, rest + quote) + records(exam, "val", "exam", "val"))
    assert outcome.texts["1/0"] == rest
    assert outcome.reasons == [("1", "overlaps_held_out_entry", "exam")]


def test_threads_and_batch_sizes_change_nothing(drop, monkeypatch):
    stories = [paragraphs(seed, 12) for seed in range(12)]

    def cuts():
        tales = book(1, *stories[:8], splits=["train", "val"])
        more = book(2, "".join(stories[6:]) + stories[0][:1000])
        return drop(
            tales + more + records([edited(stories[3], n) for n in (70, 80)]), near=True
        ).cuts

    expected = cuts()
    monkeypatch.setenv("GUTENBPE_THREADS", "3")
    monkeypatch.setattr(search, "BATCH_BYTES", 40_000)
    monkeypatch.setattr(search, "BYTES_PER_BUCKET", 7000)
    monkeypatch.setattr(buckets, "_ROWS_HELD", 100)
    assert cuts() == expected != []


def test_a_split_that_would_be_left_empty_is_an_error(drop):
    with pytest.raises(GutenbpeError, match=r"nothing in val, .* from b, .*duplicates to keep"):
        drop(files(a=prose(1, 500)) + files("val", b=prose(1, 500)))
    assert drop([]).documents == drop(files(a=""), near=True).documents == []


def test_the_reports_overlap_has_no_run_that_crosses_between_documents(tmp_path):
    short = "<|endoftext|>".join(prose(seed, 3) for seed in range(50)).encode()
    (tmp_path / "train.txt").write_bytes(short)
    assert overlap_shares(tmp_path / "train.txt", {"val": short}) == {"val": 0}
