"""Headings, contents lists and front matter in many languages, on made-up books."""

import pytest

from gutenbpe.gutenberg.sections.find import find_sections
from gutenbpe.gutenberg.sections.headings import number_in_words
from support.chapters import PARAGRAPH, PROSE, ROMAN, TITLES, book, titles

FORMS = {
    "chapter {}": "1, 2, 3",
    "C H A P. {}": "I, II, III",
    "C H A P T E R {}": "I, I I, I I I",
    "{} CHAPTER": "TWENTIETH, TWENTY-FIRST, TWENTY-SECOND",
    "Matthew Chapter {}": "1, 2, 3",
    "1 Kings Chapter {}": "1, 2, 3",
    "Inferno: Canto {}": "I, II, III",
    "BOOK I. CHAPTER {}": "I, II, III",
    "FABLE {}.": "I, II, III",
    "PSALM {}": "I, XIX, XXIII, XC, CIII, CL",
    "Chapitre {}": "Ier, II, III",
    "{} luku.": "Ensimmäinen, Toinen, Kolmas",
    "{}. luku": "1, 2, 3",
    "{} NÄYTÖS.": "ENSIMÄINEN, TOINEN, KOLMAS",
    "{} Aufzug": "Erster, Zweiter, Dritter",
    "{} Kapitel.": "Erstes, Zweites, Dirttes, Viertes, Fünftes, Sechtes",
    "{} HOOFDSTUK.": "TWINTIGSTE, EEN EN TWINTIGSTE, TWEE-EN-TWINTIGSTE",
    "CAPITOLO {}": "DECIMO, UNDICESIMO, DODICESIMO, DECIMOTERZO",
    "{} SZAKASZ.": "ELSŐ, MÁSODIK, HARMADIK",
    "{}. FEJEZET": "I, II, III",
    "{} kapitlet": "Första, Andra, Tredje",
    "{} KAPITEL": "FØRSTE, ANDET, TREDIE",
    "ΚΕΦΑΛΑΙΟΝ {}'": "Δ, E, ΣΤ, Ζ",
    "ΠΡΑΞΙΣ {}": "ΠΡΩΤΗ, ΔΕΥΤΕΡΑ, ΤΡΙΤΗ",
    "CAPUT {}": "PRIMUM, SECUNDUM, TERTIUM",
    "ĈAPITRO {}": "UNUA, DUA, TRIA",
    "{} KABANATA": "UNANG, IKALAWANG, IKATLONG",
    "{} DIGMA": "ICASAMPUNG, ICALABING-ISANG, ICALABING-DALAUANG",
    "CAPÍTOL {}": "PRIMER, SEGON, TERCER",
    "Rozdział {}": "pierwszy, drugi, trzeci",
    "KAPITOLA {}": "PRVNÍ, DRUHÁ, TŘETÍ",
    "Глава {}": "первая, вторая, третья",
    "ГЛАВА {}": "IХ, Х, ХІ",
    "--CHAPITRE {}--": "I, II, III",
    "{}.[1]": "I, II, III",
    "PENNOD {}.": "I, II, III",
    "{}": "Α', Β', Γ'",
}
HAN_FORMS = [
    "第{}回：渡船",
    "第{}回渡船夜行",
    "第{}章",
    "卷{}",
    "渡船記卷之{}",
    "渡船第{}",
    "{}",
    "（{}）",
]
HAN_PROSE = "　　渡船六時開行，船上只有一個廚子，他一路都在睡覺。\n" * 30


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_heading(form):
    headings = [form.format(number) for number in FORMS[form].split(", ")]
    # Subheadings that are set alike keep the setting from giving the chapters away.
    text = f"{PROSE}\n\nTHE NEXT DAY\n\n{PROSE}"
    assert titles(book(headings, text)) == headings


@pytest.mark.parametrize("form", HAN_FORMS)
@pytest.mark.parametrize("gap", ["", "\n"], ids=["no blank lines", "blank lines"])
def test_chinese_and_japanese_headings(form, gap):
    headings = [form.format(number) for number in ("九", "十", "十一", "十二")]
    body = "目錄\n" + "\n".join(headings) + "\n\n"
    body += "".join(f"{gap}　{heading}\n{gap}{HAN_PROSE}" for heading in headings)
    assert [body[s.start : s.end].count(HAN_PROSE) for s in find_sections(body)] == [1] * 4


@pytest.mark.parametrize(
    ("words", "number"),
    [
        ("Einundzwanzigstes", 21),
        ("Achtzehntes", 18),
        ("Dix-septième", 17),
        ("Vingt et unième", 21),
        ("Yhdestoista", 11),
        ("Kolmaskolmatta", 23),
        ("Kahdeskymmeneskahdes", 22),
        ("Negentiende", 19),
        ("Ventunesimo", 21),
        ("Vigésimo tercero", 23),
        ("Décimo oitavo", 18),
        ("Huszonkettedik", 22),
        ("Tjuguförsta", 21),
        ("Tre og tyvende", 23),
        ("Dudek-kvara", 24),
        ("Dwudziesty piąty", 25),
        ("Двадцать шестая", 26),
        ("ΔΕΚΑΤΟΝ ΤΡΙΤΟΝ", 13),
    ],
)
def test_compound_numbers(words, number):
    assert number_in_words(words) == (number, len(words))


def test_a_number_is_read_only_in_its_keywords_language():
    headings = ["LETTER EN ROUTE", "LETTER TO THE COOK", "LETTER TRE"]  # Danish for 1, 2, 3
    assert len(find_sections(book(headings, gap=""))) == 1


@pytest.mark.parametrize(
    "label", ["SISÄLLYS:", "TARTALOM.", "Innehåll", "I N H O U D", "СОДЕРЖАНІЕ"]
)
@pytest.mark.parametrize("at_the_back", [False, True])
def test_contents_lists_in_other_languages(label, at_the_back):
    contents, text = f"{label}\n\n" + "\n".join(TITLES) + "\n\n", book(TITLES, gap="")
    assert titles(text + contents if at_the_back else contents + text) == TITLES


@pytest.mark.parametrize("number", ["{}. The cook slept on.", "{}\n\nThe cook slept\nall the way."])
def test_numbered_verses_are_not_chapters(number):
    verses = "".join(number.format(n) + "\n\n" for n in range(1, 30))
    headings = [f"BOOK {n}" for n in ROMAN]
    assert titles(book(headings, verses)) == headings


@pytest.mark.parametrize(
    "front",
    [
        "THE FERRY\n\n" + "Printed for the author at the sign of the Ship.\n\n" * 15,
        "THE FERRY\n\n\n\nVORWORT ZUR ZWEITEN AUFLAGE\n\n" + PROSE,
        "THE FERRY\n\n\n\nPERSONNAGES\n\n" + "THE COOK, who sleeps all the way over\n" * 30 + "\n",
    ],
    ids=["title page", "preface", "cast"],
)
def test_front_and_back_matter_are_not_chapters(front):
    headings = [title.upper() for title in TITLES]
    back = f"\n\nFIN\n\n\n\nNEW NOVELS\n\n{PARAGRAPH * 3}"
    assert titles(book(headings, PROSE * 2, front) + back) == headings


def test_titles_in_sentence_case():
    headings = ["Myrsky.", "Pitkä tyven.", '"Maata näkyvissä."', "Kotona taas."]
    assert titles(book(headings, gap="\n\n\n")) == headings


def test_short_poems_are_sections():
    stanza = "The tide is out,\nThe boat is in,\nThe cook is stout,\nThe mate is thin.\n\n"
    headings = [title.upper() for title in TITLES]
    assert titles(book(headings, stanza * 3)) == headings


def test_the_first_title_of_a_part_needs_no_space_of_its_own():
    headings = [title.upper() for title in TITLES]
    body = "".join(
        f"\n\n\n{part}\n\n" + book(headings, front="").lstrip()
        for part in ("ERSTER TEIL", "ZWEITER TEIL")
    )
    assert titles(body) == headings * 2


@pytest.mark.parametrize(
    "headings",
    [
        ["CHAPITRE PREMIER", "II", "III", "IV"],
        ["I Kapitlet.", "II Klapitlet.", "III Kapitlet.", "IV Kapitlet."],
        ["PSALM I", "PSALM II", "PSALM III", "CHAPTER I", "CHAPTER II", "CHAPTER III"],
    ],
    ids=lambda headings: headings[0],
)
def test_headings_that_change_their_form(headings):
    assert titles(book(headings)) == headings


@pytest.mark.parametrize("form", ["Figure {}", "Notes to Chapter {}", "End of Chapter {}"])
def test_captions_and_references_are_not_headings(form):
    assert len(find_sections(book([form.format(n) for n in range(1, 6)], gap="\n"))) == 1


def test_notes_that_repeat_the_headings_are_not_chapters():
    headings = ["ACTO PRIMERO", "ACTO SEGUNDO", "ACTO TERCERO"]
    assert titles(book(headings) + book(headings, PARAGRAPH * 3, "\n\nNOTAS\n")) == headings


def test_a_title_may_begin_as_a_byline_does():
    headings = ["THE STORM", "BY ORDER OF THE COOK", "HOME AGAIN"]
    assert titles(book(headings)) == headings
