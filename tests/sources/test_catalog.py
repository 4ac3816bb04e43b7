import csv
import io
import threading

import pytest

from gutenbpe import GutenbpeError
from gutenbpe.gutenberg.catalog import CATALOG_PATH, Selection, describe_books, select_books
from gutenbpe.gutenberg.mirrors import BOOKS_AT_A_TIME
from gutenbpe.stages import download
from gutenbpe.workspace.params import load_params
from support.shelf import PARAMS, book_file, path_of, pinned, shelf

HEADER = "Text#,Type,Issued,Title,Language,Authors,Subjects,LoCC,Bookshelves\r\n"
CATALOG = (
    f"\ufeff{HEADER}"
    '9,Text,2001-01-01,"Two\nlines",en,"Doyle, Arthur Conan, 1859-1930",Detective stories,PR,\r\n'
    '2,Sound,2001-01-01,Read aloud,en,"Doyle, Arthur Conan, 1859-1930",Detective stories,PR,\r\n'
    '3,Text,2001-01-01,Both,en; fr,"Poe, Edgar Allan; Zola, Émile",Art -- France; Poetry,PQ,\r\n'
    '4,Text,2001-01-01,Old,enm,"Poesche, Theodor",Hearts -- Fiction,PR,\r\n'
    "5,Text,2001-01-01,Nameless,de,,,,\r\n\r\n"
).encode()


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        (Selection(), [3, 4, 5, 9]),
        (Selection(limit=2), [3, 4]),
        (Selection(languages=("EN",)), [3, 9]),
        (Selection(languages=("fr", "de")), [3, 5]),
        (Selection(authors=("Arthur Conan Doyle",)), [9]),
        (Selection(authors=("poe",)), [3]),
        (Selection(authors=("Emile Zola",)), [3]),
        (Selection(authors=("Edgar Zola",)), []),
        (Selection(subjects=("art",)), [3]),
        (Selection(languages=("fr",), subjects=("detective",)), []),
    ],
)
def test_selection(selection, expected):
    assert select_books(CATALOG, selection) == expected


@pytest.mark.parametrize(
    ("catalog", "complaint"),
    [
        (b"", "header lacks Text#"),
        (CATALOG.replace(b"Authors", b"Writers"), "lacks Authors"),
        (CATALOG[:-12], "line 7: 4 cells"),
        (CATALOG.replace(b"\n5,", b"\nfive,"), "line 7: 'five' is not an ebook number"),
        (CATALOG + b"\xff", "not UTF-8"),
    ],
)
def test_a_damaged_catalog(catalog, complaint):
    with pytest.raises(GutenbpeError, match=complaint):
        select_books(catalog, Selection())


def test_the_real_catalog(mirror):
    catalog = (mirror.parent / "catalog/pg_catalog.csv").read_bytes()
    rows = {int(row["Text#"]): row for row in csv.DictReader(io.StringIO(catalog.decode()))}

    def select(**filters):
        return [rows[ebook] for ebook in select_books(catalog, Selection(**filters))]

    found = select(subjects=("science fiction",))
    assert found and all("science fiction" in row["Subjects"].lower() for row in found)
    assert select(subjects=("christian science -- fiction",))
    assert select(subjects=("france history",))
    editor = "Eliot, Charles William, 1834-1926 [Editor]"
    assert any(editor in row["Authors"] for row in rows.values())
    assert not any(editor in row["Authors"] for row in select(authors=("Charles William Eliot",)))
    assert describe_books(catalog)[1661] == {
        "title": "The Adventures of Sherlock Holmes",
        "author": "Arthur Conan Doyle",
        "language": "en",
    }


def test_a_small_selection_goes_to_params(ws, server, add):
    assert "could not get the catalog" in add("--catalog", status=1).err
    server.files = shelf([3, 9]) | {CATALOG_PATH: CATALOG}
    assert "no text in the catalog" in add("--catalog", "--language", "English", status=1).err
    add("--catalog", "--language", "en", "--author", "Doyle", "--author", "Poe", "--limit", 5)
    assert [book.ebook for book in load_params(ws).books] == [3, 9]


def test_a_large_selection_is_pinned_in_its_own_file(ws, server, add):
    ebooks = range(1, 121)
    rows = "".join(f"{ebook},Text,2001-01-01,Lighthouse,en,,,,\r\n" for ebook in ebooks)
    server.files = shelf(ebooks) | {CATALOG_PATH: (HEADER + rows).encode()}
    together = threading.Barrier(BOOKS_AT_A_TIME, timeout=30)

    def wait_for_the_others(handler, data):
        together.wait()
        handler.reply(200, data)

    for ebook in ebooks[:BOOKS_AT_A_TIME]:
        server.fail(path_of(ebook), wait_for_the_others, times=1)
    add("--catalog")
    assert not together.broken
    assert ws.params_file.read_text() == PARAMS
    assert list(pinned(ws)) == list(ebooks)

    server.files.clear()
    download.run(ws, load_params(ws))
    assert all(ws.raw(ebook).read_bytes() == book_file(ebook) for ebook in ebooks)
