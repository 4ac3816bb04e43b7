import json

import pytest

from gutenbpe import GutenbpeError
from gutenbpe.gutenberg.catalog import CATALOG_PATH
from gutenbpe.gutenberg.replay import decode
from gutenbpe.gutenberg.rights import find_rights
from gutenbpe.gutenberg.strip import strip_if_marked
from support.shelf import book_file, path_of, pinned, shelf
from support.workspaces import build, set_params

NOTICE = "** This is a COPYRIGHTED Project Gutenberg eBook, Details Below **"
CLEARED = "all of which are confirmed as Public Domain in the U.S.\n"
CLEARED += "unless a copyright notice is included."


def rights(header="", top="", middle="", end="", licence=CLEARED):
    text = "It rained.\n" * 300
    parts = [f"{header}\n*** START\n", f"{top}\n{text}\n{middle}\n\n{text}{end}\n", f"{licence}\n"]
    first, size = parts[0].count("\n") + 1, parts[1].count("\n")
    return find_rights(decode("".join(parts).encode(), "utf-8"), ((first, first + size - 1),))


def rights_in(file):
    stripped = strip_if_marked(file.read_bytes())
    return find_rights(decode(file.read_bytes(), stripped.encoding), tuple(stripped.kept))


@pytest.mark.parametrize("where", ["header", "top", "end", "licence"])
@pytest.mark.parametrize(
    "notice",
    [
        NOTICE,
        "Copyright (C) 2002 A. Writer",
        "Translation copyright\n1998 by Ann Lee",
        "COPYRIGHT BY ANN LEE, 1987",
        "© Émile Roy 2011",
        "(c) 1994 Ann Lee",
        "Copyright 1921, 1975 by Ann Lee",
        "Copyright 1995 by Michael S. Hart",
        "This eBook is copyrighted by its translator.",
        "Released under a Creative\nCommons Attribution licence.",
        "***START**THE SMALL PRINT!**FOR COPYRIGHT PROTECTED ETEXTS***",
        "This particular\nwork is one of the few copyrighted individual works included",
    ],
)
def test_a_notice_counts_wherever_it_stands(where, notice):
    assert rights(**{where: notice}).status == "copyrighted"


@pytest.mark.parametrize("where", ["header", "top", "middle", "end"])
@pytest.mark.parametrize(
    "words",
    [
        "Copyright laws are changing all over the world.",
        "[Portions of this header are copyright (C) 2001 by Michael S. Hart",
        "Copyright (C) 2001, 2002 by\nMichael S. Hart.",
        "COPYRIGHT, 1850 AND 1877.\nAll rights reserved.",
        "Original publication: New York, copyright 1953",
        "See the Copyright Act of 1976.",
        "(c) 2000 men on foot",
        "This etext is copyright in Canada.",
        "This particular work is one of the few left.",
    ],
)
def test_other_talk_of_copyright_does_not(where, words):
    assert rights(**{where: words}).status == "public domain"


def test_inside_the_text_only_a_notice_of_its_own_counts():
    notice = "<<THIS ELECTRONIC VERSION OF THE\nPLAY IS COPYRIGHT 1990-1993 BY A LIBRARY>>"
    found = rights(middle=notice)
    assert (found.status, found.line, found.words) == ("copyrighted", 306, notice.split("\n")[1])
    assert not rights(middle="He quotes a song (copyright 1971).").is_copyrighted


def test_the_public_domain_needs_a_ground():
    assert rights(licence="").sentence.startswith("No copyright notice was found")
    printed = rights(top="Copyright 1955 by A. Writer", licence="")
    assert (printed.status, printed.line) == ("unknown", 3)
    assert rights(top="Copyright 1955 by A. Writer").status == "public domain"


@pytest.mark.parametrize(
    ("name", "status", "line"),
    [
        ("inputs/books/no-header-copyrighted.txt", "copyrighted", 3),
        ("inputs/books/notice-in-capitals.txt", "copyrighted", 1),
        ("gutenberg-harder/74446-0.txt", "unknown", 81),
        ("editions/1661-0-no-header.txt", "unknown", None),
    ],
)
def test_shared_files(mirror, name, status, line):
    found = rights_in(mirror.parent / name)
    assert (found.status, found.line) == (status, line)


def test_a_notice_for_the_old_header_alone(mirror):
    assert rights_in(mirror.parent / "gutenberg-harder/572.txt").status == "public domain"


def record(ws, ebook):
    return json.loads(ws.record(ebook).read_bytes())


def test_one_warning_or_a_refusal(ws, server, add, capsys):
    server.files = shelf([13]) | {path_of(n): book_file(n, notice=NOTICE) for n in (11, 12)}
    set_params(ws, {"strip": {"copyrighted": "warn"}})
    assert add(11, 12, 13).err.count("warning") == 1
    build(ws, "download", "strip")
    warning = capsys.readouterr().err
    assert warning.count("warning") == 1 and "ebooks 11, 12 say" in warning
    assert record(ws, 11)["rights"]["line"] == 3
    set_params(ws, {"strip": {"copyrighted": "refuse"}})
    with pytest.raises(GutenbpeError, match=r"ebooks 11, 12 say.*refuse"):
        build(ws, "strip")
    assert not ws.clean(11).exists()

    entries = ws.guesses_file.read_text()
    ws.guesses_file.write_text(entries.replace("copyrighted: true", "copyrighted: false"))
    add("--update", 11)
    build(ws, "strip")
    assert record(ws, 11)["license"].startswith("Unknown: guesses.yaml sets aside")


def test_the_catalog_passes_over_copyrighted_books_and_fills_its_limit(ws, server, add):
    rows = "".join(f"{ebook},Text,en,,\n" for ebook in range(1, 8))
    server.files = shelf(range(1, 8)) | {path_of(n): book_file(n, NOTICE) for n in (1, 3, 4)}
    server.files[CATALOG_PATH] = f"Text#,Type,Language,Authors,Subjects\n{rows}".encode()
    for _ in range(2):
        warning = add("--catalog", "--limit", 3).err
        assert warning.count("warning") == 1 and "ebooks 1, 3, 4" in warning
        assert list(pinned(ws)) == [2, 5, 6]
    assert server.paths.count(path_of(1)) == 1


@pytest.mark.parametrize(
    ("stated", "status"),
    [("Public domain in the USA.", "public domain"), ("Copyrighted. Read on.", "copyrighted")],
)
def test_the_catalog_is_ground_for_a_file_with_no_header(ws, server, add, stated, status):
    set_params(ws, {"strip": {"copyrighted": "warn"}})
    server.files = {
        path_of(11): b"*** START" + book_file(11).partition(b"*** START")[2],
        "cache/epub/11/pg11.rdf": f"<dcterms:rights>{stated}</dcterms:rights>".encode(),
    }
    add(11)
    build(ws, "download", "strip")
    expected = {"status": status, "source": "catalog", "line": None, "words": stated}
    assert record(ws, 11)["rights"] == expected
