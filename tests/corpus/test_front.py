"""Only a title page and a contents list are left above the first section."""

import pytest

from gutenbpe.gutenberg.sections.find import find_sections
from support.chapters import ROMAN, TITLES, book

HEADINGS = [f"CHAPTER {number}. {title}" for number, title in zip(ROMAN, TITLES, strict=True)]
TITLE_PAGE = "THE FERRY\n\nby A. Writer\n\nLONDON\n1901\n\n\n\n"
LIST = "\n".join(HEADINGS) + "\n\n\n\n"
TEXTS = [
    "PROLOGUE\n\nO for a boat of oak, that would set out\nAcross the widest water of the world!",
    "“All rivers run to the sea, and so do we.”",
    "TO MY MOTHER",
    "Vorwort\n\nDie Fähre ging um sechs, und es war niemand darauf als der Koch.",
    "Паром ушёл в шесть часов, и на нём никого не было.",
    "那守燈人走到江邊，只見細雨紛紛。",
    "המעבורת יצאה בשעה שש ואיש לא היה עליה",
    "THE FERRY LEFT AT SIX AND NOBODY WAS ON IT BUT THE COOK\n" * 3,
]
either_heading = pytest.mark.parametrize("heading", ["auto", r"^CHAPTER (\w+)\. \S.*\S$"])


def left_out(front, heading):
    body = book(HEADINGS, front=front)
    sections = find_sections(body, heading)
    assert [section.name for section in sections] == ROMAN
    return body[: sections[0].start]


def indented(text):
    return "".join(f" {line}" if line.strip() else line for line in text.splitlines(keepends=True))


@either_heading
@pytest.mark.parametrize("label", ["CONTENTS\n\n", "Inhalt\n", "ՑԱՆԿ\n\n"])
def test_a_title_page_and_a_contents_list_are_left_out(heading, label):
    front = TITLE_PAGE + label + indented(LIST)
    assert left_out(front, heading).strip() == front.strip()


@either_heading
@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize(
    "front", ["{text}{title}", "{title}{text}", "{title}{text}{list}", "{title}{list}{text}"]
)
def test_text_stays_wherever_it_stands(front, text, heading):
    contents = f"CONTENTS\n\n{indented(LIST)}"
    front = front.format(title=TITLE_PAGE, list=contents, text=f"{text}\n\n\n\n")
    assert not any(line in left_out(front, heading) for line in text.split("\n") if line)
