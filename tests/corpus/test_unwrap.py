import re
import textwrap

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gutenbpe.corpus.document import Position
from gutenbpe.gutenberg.strip import strip_book
from support.curation import curate, curated

PROSE = (
    "The keeper of the lamp went down to the water every evening, and counted the boats as they "
    "came round the point. When one was late he said nothing to Martha, but he trimmed the wick "
    "twice over, and I never knew him to sit down until the last of them was tied up at the quay."
)
CHINESE = "守燈的人每天傍晚都走到水邊，數著繞過岬角回來的漁船。若有一艘遲了，他什麼也不說，" * 4
JAPANESE = "灯台守は毎晩水辺へ下りて、岬を回って帰る船を数えた。一艘でも遅れると黙っていた。" * 4
KEPT = {
    "verse": """\
The lamp is lit, the boats are in, the tide is on the turn,
And all along the harbour wall the little windows burn;
But one is out beyond the bar, and one is not yet home,
And one is all the keeper sees across the flying foam.
""",
    "verse without capitals": """\
la lámpara encendida sobre la mar oscura,
espera a los que vuelven cansados de remar;
y el viejo, que vigila callado en la altura,
los cuenta uno por uno, sin nunca descansar.
""",
    "speeches": "MARTHA.\nIs he in?\nKEEPER.\nNot yet, and the wind is getting up.\n",
    "a table": """\
Boat of the widow Harker and her two sons      left at four      in at nine
the ferry, with the mails and six sheep        left at five      in at eight
the pilot's cutter, which went out twice       left at six       in at ten
""",
    "a list": """\
1. Trim the wick, and see that the glass is clean on both of its sides
2. Fill the can from the second barrel, and never from the first of them
3. Count the boats
""",
    "contents": """\
The keeper and his lamp, and how he came by it ...................... 1
What Martha said when she heard of it ............................... 9
""",
    "Chinese verse": "燈火照寒水，\n漁舟晚未歸。\n老人無一語，\n獨坐對斜暉。\n",
}


def unwrapped(text):
    return curated(text, unwrap=True)


def wrapped(text, width=70, **options):
    return textwrap.fill(text, width, **options) + "\n"


@pytest.mark.parametrize("width", [40, 60, 65, 72, 79, 100])
def test_prose_is_joined_at_any_width(width):
    paragraphs = [PROSE + " So it went." * count for count in range(12)]
    text = "\n".join(wrapped(paragraph, width) for paragraph in paragraphs)
    assert unwrapped(text) == "\n\n".join(paragraphs) + "\n"


def test_paragraphs_that_only_an_indent_parts_stay_apart():
    assert unwrapped(wrapped(PROSE, initial_indent="   ") * 3) == f"   {PROSE}\n" * 3


@pytest.mark.parametrize("kept", KEPT.values(), ids=KEPT)
@pytest.mark.parametrize("indent", ["", "    "])
def test_what_is_not_prose_keeps_its_lines(kept, indent):
    kept = textwrap.indent(kept, indent)
    assert unwrapped(kept) == kept
    among_prose = f"{wrapped(PROSE)}\n{kept}\n{wrapped(PROSE)}"
    assert unwrapped(among_prose) == f"{PROSE}\n\n{kept}\n{PROSE}\n"


def test_a_speaker_keeps_a_line_above_a_speech_in_prose():
    assert unwrapped(f"KEEPER.\n{wrapped(PROSE)}") == f"KEEPER.\n{PROSE}\n"


@pytest.mark.parametrize("text", [CHINESE, JAPANESE])
def test_chinese_and_japanese_join_with_no_space(text):
    assert unwrapped(wrapped(f"　　{text}", 35, drop_whitespace=False) * 2) == f"　　{text}\n" * 2


@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [
        ("well-", "known", "well-known"),
        ("late—", "very", "late—very"),
        ("late --", "very", "late -- very"),
        ("Ein-", "und", "Ein- und"),
        ("drei-", "bis vierfach", "drei- bis vierfach"),
        ("pré-", "et postnatal", "pré- et postnatal"),
        ("теле-", "и радио", "теле- и радио"),
        ("middle-", "to late-season", "middle- to late-season"),
        ("first-", "as well as second-hand", "first- as well as second-hand"),
        ("lean-", "to", "lean-to"),
        ("face-", "to-face", "face-to-face"),
        ("unheard-", "of", "unheard-of"),
    ],
)
def test_a_dash_at_the_end_of_a_line_is_spaced_alike_on_both_sides(end, start, joined):
    assert joined in unwrapped(f"{PROSE[:62]} {end}\n{start} {wrapped(PROSE, 62)}")


def test_a_section_begins_on_a_line_of_its_own():
    _, (first, second) = curate(wrapped(PROSE), unwrap=True, sections=(1, 3))
    assert first.blocks[0].count(b"\n") == second.blocks[0].count(b"\n") == 1


_WORDS = st.sampled_from(
    [*PROSE.split()[:9], "é", "水邊", "😀", "-", "a-", "—", "1.", "|", "\t", " ", "\xa0", "　", "_"]
)
_LINES = st.one_of(
    st.lists(_WORDS, max_size=24).map(" ".join),
    st.sampled_from(wrapped(PROSE).splitlines()),
    st.text(max_size=5),
)


@given(st.lists(_LINES, min_size=1, max_size=14).map("\n".join).filter(bool))
@example(wrapped(PROSE, initial_indent=" " * 300).replace("\n", "  \n"))
def test_only_whitespace_changes_and_every_byte_leads_to_its_line(text):
    _, (section,) = curate(text, unwrap=True)
    after = section.blocks[0]
    found = [
        (match[0], section.source_map.line_at(Position().after(after[: match.start()])))
        for match in re.finditer(rb"[^ \t\n]", after)
    ]
    assert found == [
        (character, number)
        for number, line in enumerate(text.encode().split(b"\n"), 1)
        for character in re.findall(rb"[^ \t\n]", line)
    ]
    assert after.count(b"\n\n") == text.count("\n\n")


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("gutenberg/cache/epub/1661/pg1661.txt", 0.98, 1),
        ("gutenberg/cache/epub/4650/pg4650.txt", 0.97, 1),
        ("gutenberg-harder/56202-0.txt", 0.95, 1),  # Chinese, wrapped
        ("gutenberg-harder/52269-0.txt", 0, 0.01),  # Chinese, a paragraph on each line
        ("gutenberg-harder/26.txt", 0, 0.01),  # Milton
        ("gutenberg-harder/1010.txt", 0, 0.01),  # Dante, without capitals
    ],
)
def test_the_share_of_a_real_books_breaks_that_is_joined(mirror, name, least, most):
    body = strip_book((mirror.parent / name).read_bytes()).body
    after = unwrapped(body)
    breaks = len(re.findall(r"\S *\n(?= *\S)", body))
    assert least <= (body.count("\n") - after.count("\n")) / breaks <= most
    assert "".join(after.split()) == "".join(body.split())
