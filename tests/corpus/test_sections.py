"""Finding sections, on made-up books that each show one kind of heading."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.gutenberg.sections import find as sections
from gutenbpe.gutenberg.sections.find import find_sections
from gutenbpe.gutenberg.sections.headings import chinese, number_in_words, numeral
from support.chapters import PARAGRAPH, PROSE, ROMAN, TITLES, book, titles

FORMS = [
    [f"CHAPTER {n}" for n in ROMAN],
    [f"Chapter {n}." for n in range(1, 6)],
    [f"Chapter {n}: {title}" for n, title in enumerate(TITLES, 1)],
    [f"CHAPTER {n}" for n in ("ONE", "TWO", "THREE", "THE FOURTH", "THE LAST")],
    [f"CHAPTER {n}" for n in ("NINETEEN", "TWENTY", "TWENTY-ONE", "TWENTY TWO")],
    [f"CHAPITRE {n}" for n in ("PREMIER", "DEUXIÈME", "III", "IV")],
    [f"Capítulo {n}" for n in ("primero", "segundo", "tercero")],
    [f"{n} Kapitel" for n in ("Erstes", "Zweites", "Drittes")],
    [f"Глава {n}" for n in ROMAN],
    [f"ROZDZIAŁ {n}" for n in ROMAN],
    [f"第{n}回" for n in ("九", "十", "十一")],
    [f"[p.{n}0]CHAPTER {n}." for n in range(1, 4)],
    [f"## Chapter {n}" for n in range(1, 4)],
    [f"ACT {n}" for n in ROMAN],
    [f"{n} ACT" for n in ("FIRST", "SECOND", "THIRD")],
    [f"STAVE {n}: {title.upper()}" for n, title in zip(ROMAN, TITLES, strict=True)],
    [f"PART {n}" for n in ("ONE", "TWO", "THREE")],
    [f"Letter {n}" for n in range(1, 4)],
    ROMAN,
    [f"{' ' * 30}{n}." for n in ROMAN],
    [f"-{n}-" for n in range(1, 6)],
    ["ONE", "TWO", "THREE"],
    [f"{n}. {title}" for n, title in zip(ROMAN, TITLES, strict=True)],
    [f"{n}.  {title}" for n, title in enumerate(TITLES, 1)],
    ["ADVENTURE I. THE STORM", "ADVENTURE II. THE CALM", "III. THE END OF IT"],
    ["CHAPTER I", "CHAPTER II", "CHAPTER IX", "CHAPTER IV", "CHAPTER V"],
    ["CHAPTER XXIV", "CHAPTER XXV", "CHAPTER XXYI", "CHAPTER XXVII"],
]


@pytest.mark.parametrize("headings", FORMS, ids=lambda headings: headings[0].strip())
@pytest.mark.parametrize("spacing", [None, "\n", "\n\n"], ids=["no contents", "tight", "spaced"])
def test_forms_of_heading_with_and_without_contents(headings, spacing):
    front = "THE FERRY\n\n"
    if spacing:
        front += "CONTENTS\n\n" + spacing.join(headings) + "\n\n"
    body = book(headings, front=front)
    found = find_sections(body)
    assert [section.title for section in found] == [heading.strip() for heading in headings]
    assert all(body[s.start : s.end].count(PARAGRAPH) == 6 for s in found)


@pytest.mark.parametrize("headings", [FORMS[0], FORMS[2], ROMAN, FORMS[22]], ids=lambda h: h[0])
def test_very_short_chapters_and_an_unlabelled_contents_list(headings):
    body = book(
        headings, "The cook slept all the way over.\n\n", "\n\n".join(headings) + "\n\n", ""
    )
    assert titles(body) == headings
    assert find_sections(body)[0].line == 11


@pytest.mark.parametrize("headings", FORMS[:-2], ids=lambda headings: headings[0].strip())
def test_a_close_set_contents_list_is_not_a_short_first_chapter(headings):
    body = book(headings, PARAGRAPH, "CONTENTS\n\n" + "\n".join(headings) + "\n")
    assert [body[s.start : s.end].count(PARAGRAPH) for s in find_sections(body)] == [1] * len(
        headings
    )


def test_headings_with_no_blank_line_around_them():
    body = "".join(f"{heading}\n{PARAGRAPH.strip()}\n" for heading in FORMS[0])
    assert titles(body) == FORMS[0]


def test_contents_with_summaries_are_not_chapters():
    summary = "The ferry--The cook--A storm--What came of it--More of the same\n" * 4
    contents = "".join(f"{heading}\n\n{summary}\n" for heading in FORMS[0])
    body = book(FORMS[0], front=f"CONTENTS\n\n{contents}")
    assert [body[s.start : s.end].count(PARAGRAPH) for s in find_sections(body)] == [6] * 5


@pytest.mark.parametrize("inner", ["CHAPTER {}", "{}", "{}. The Crossing"])
def test_numbering_that_restarts_in_each_part(inner):
    chapters = [inner.format(n) for n in ROMAN[:3]]
    body = "".join(book(chapters, front=f"\n\nPART {n}\n\n") for n in ROMAN[:3])
    assert titles(body) == chapters * 3
    assert [section.name for section in find_sections(body)] == list("123456789")


@pytest.mark.parametrize(
    ("outer", "inner"),
    [(FORMS[0], ROMAN), (FORMS[20], ROMAN), (FORMS[11], [f"SCENE {n}" for n in ROMAN])],
)
def test_subdivisions_are_not_sections(outer, inner):
    assert titles(book(outer, book(inner, front=PARAGRAPH))) == outer


def test_a_chapter_printed_in_pieces_is_one():
    headings = [
        "Chapter I: Out--Part I",
        "Chapter I: Out--Part II",
        "Chapter II",
        "Chapter II (continued)",
        "Chapter III",
    ]
    assert titles(book(headings)) == headings[::2]


def test_mentions_of_chapters_and_lists_are_not_headings():
    strays = "Chapter 2 tells of this, as we said in\nChapter III.\n\n1. Salt\n\n2. Rope\n\n"
    text = PROSE + strays + PROSE
    assert titles(book(FORMS[1], text)) == FORMS[1]
    assert titles(book(FORMS[23], text)) == FORMS[23]


@pytest.mark.parametrize("inner", [PROSE, book(ROMAN, front=PARAGRAPH)], ids=["plain", "numbered"])
def test_bare_titles_known_from_the_contents(inner):
    entries = "".join(f"  {title} . . . . {page}\n" for page, title in enumerate(TITLES, 7))
    headings = ["THE STORM.", "_A LONG CALM_", "LAND AT LAST", "WHAT THE COOKE SAW", "HOME AGAIN"]
    assert titles(book(headings, inner, front=f"Contents\n\n{entries}\n")) == headings


def test_bare_titles_listed_at_the_back():
    assert titles(book(TITLES, gap="") + "\nTABLE\n\n" + "\n".join(TITLES)) == TITLES


def test_bare_titles_known_from_their_setting():
    headings = [title.upper() for title in TITLES]
    assert titles(book(headings)) == headings


def test_a_title_under_its_number_is_part_of_the_heading():
    headings = [f"   {n}\n\n   {title}" for n, title in zip(ROMAN, TITLES, strict=True)]
    found = find_sections(book(headings))
    assert (found[1].name, found[1].title) == ("II", "II A Long Calm")


@pytest.mark.parametrize(
    "body",
    [
        "Hello",
        PROSE * 5,
        "CONTENTS\n\n" + "\n\n".join(FORMS[2]) + "\n\n" + PROSE * 5,
        PROSE * 5 + "NOTES\n\n" + "".join(f"{n}. See above.\n\n" for n in range(1, 9)),
        PROSE * 5 + "\n\nPOSTSCRIPT\n\n" + PROSE,
    ],
    ids=["word", "prose", "contents alone", "notes", "postscript"],
)
def test_a_book_without_headings_is_one_whole_section(body):
    [only] = find_sections(body)
    assert (only.name, only.line, only.start, only.end) == ("1", 1, 0, len(body))


def test_a_prologue_stays_with_the_first_chapter_and_an_epilogue_with_the_last():
    front = "THE FERRY\n\nCONTENTS\n\nPROLOGUE\n" + "\n".join(FORMS[0]) + "\nEPILOGUE\n\n"
    body = book(["PROLOGUE", *FORMS[0], "EPILOGUE"], front=front)
    found = find_sections(body)
    assert [section.title for section in found] == FORMS[0]
    assert body[found[0].start :].startswith(f"PROLOGUE\n\n{PROSE}")
    assert body.split("\n")[found[0].heading_line - 1] == "CHAPTER I"
    assert found[-1].end == len(body)


def test_a_preface_that_the_contents_omit_is_kept():
    front = "CONTENTS\n\n" + "\n".join(FORMS[0]) + "\n\nPREFACE\n\n" + f"{PARAGRAPH}So.\n\n" * 6
    body = book(FORMS[0], front=front)
    assert body[find_sections(body)[0].start :].startswith("PREFACE")


@pytest.mark.parametrize(
    "front",
    [
        "{verse}",
        "{verse}{contents}",
        "{contents}{verse}",
        "{verse}{note}",
        "{contents}{verse}{note}",
        "{verse}{contents}{note}",
    ],
)
def test_much_verse_before_the_first_chapter_is_kept(front):
    verse = "The tide is out,\nThe boat is in,\nThe cook is stout,\nThe mate is thin.\n\n" * 150
    contents = "CONTENTS\n\n" + "\n".join(FORMS[0]) + "\n\n"
    front = front.format(verse=verse, contents=contents, note=f"\n\nPREFACE\n\n{PROSE}")
    body = book(FORMS[0], front=f"THE FERRY\n\n{front}")
    found = find_sections(body)
    assert len(found) == 5
    assert verse in body[found[0].start :]


def test_numbers():
    assert [numeral(t) for t in ("XIV", "xlix", "IIII", "12", "VX", "")] == [
        14,
        49,
        4,
        12,
        None,
        None,
    ]
    assert number_in_words("One Hundred and Twenty-First") == (121, 28)
    assert number_in_words("TWO THREE MEN") == (2, 3)
    assert number_in_words("VINGT-DEUXIÈME") == (22, 14)
    assert [chinese(token) for token in ("十", "二十三", "一百零五", "一二〇")] == [
        10,
        23,
        105,
        120,
    ]


def test_an_expression_names_sections_by_its_first_group():
    body = "front\n== é ==\nx\n== b ==\n== é ==\ny\n"
    found = find_sections(body, r"^== (\w) ==$")
    assert [(s.name, s.title, s.line, body[s.start : s.end]) for s in found] == [
        ("é", "== é ==", 2, "== é ==\nx\n"),
        ("b", "== b ==", 4, "== b ==\n"),
        ("é", "== é ==", 5, "== é ==\ny\n"),
    ]
    assert [section.name for section in find_sections(body, r"^\s*== b")] == ["== b"]
    assert find_sections(body, "^Chapter") == []


@pytest.mark.parametrize("expression", ["(", "", "a{9999999999}", "(a{999}){999}", "(" * 5000])
def test_a_bad_expression_is_refused(expression):
    with pytest.raises(GutenbpeError, match=r"heading expression .* is not valid"):
        find_sections("text\n", expression)


def test_an_expression_that_never_finishes_is_stopped(monkeypatch):
    monkeypatch.setattr(sections, "EXPRESSION_SECONDS", 0.2)
    with pytest.raises(GutenbpeError, match=r"more than 0\.2 seconds"):
        find_sections("a" * 80 + "!\n", r"^(a|aa)+$")


PIECES = [*(h for form in FORMS for h in form), *TITLES, "CONTENTS", PARAGRAPH, "", "\n", "_"]


@settings(max_examples=100)
@given(st.lists(st.sampled_from(PIECES) | st.just(PROSE) | st.text(max_size=4), min_size=5))
def test_sections_of_any_jumble_run_on_to_the_end_under_distinct_names(pieces):
    body = "\n\n".join(pieces) + "end\n"
    found = find_sections(body)
    assert all(before.end == after.start for before, after in pairwise(found))
    assert all(s.start < s.end and body.count("\n", 0, s.start) + 1 == s.line for s in found)
    assert found[-1].end == len(body)
    assert len({section.name for section in found}) == len(found)
