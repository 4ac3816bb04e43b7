"""Made-up books with the headings that a test gives."""

from gutenbpe.gutenberg.sections.find import find_sections

PARAGRAPH = "The ferry left at six, and nobody was on it but the cook, who slept.\n" * 5 + "\n"
PROSE = PARAGRAPH * 6
ROMAN = ["I", "II", "III", "IV", "V"]
TITLES = ["The Storm", "A Long Calm", "Land at Last", "What the Cook Saw", "Home Again"]


def book(headings, text=PROSE, front="THE FERRY\n\nby A. Writer\n\n", gap="\n\n"):
    return front + "".join(f"{gap}{heading}\n\n{text}" for heading in headings)


def titles(body):
    return [section.title for section in find_sections(body)]
