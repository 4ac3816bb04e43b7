"""The layouts that mirrors have, and files with no header."""

import io
import zipfile

import pytest

from gutenbpe import GutenbpeError
from gutenbpe.gutenberg.catalog import CATALOG_PATH
from gutenbpe.gutenberg.mirrors import source_url, unzip_book
from gutenbpe.stages import download
from gutenbpe.workspace.params import load_params
from support.shelf import body_of, book_file, path_of, pin, pinned, shelf, write_files


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return stream.getvalue()


@pytest.mark.parametrize("over_http", [False, True])
@pytest.mark.parametrize(
    ("path", "address"),
    [
        ("11/pg11.txt", "cache/epub/11/pg11.txt"),
        ("cache/epub/11/pg11.txt", "cache/epub/11/pg11.txt"),
        ("files/11/11-8.txt", "files/11/11-8.txt"),
        ("1/11/11.txt", "dirs/1/11/11.txt"),
        ("1/11/11-0.zip", "dirs/1/11/11-0.txt"),
    ],
)
def test_each_layout(ws, server, add, tmp_path, monkeypatch, over_http, path, address):
    data = book_file(11)
    server.files = {path: zipped({"11/11-0.txt": data}) if path.endswith(".zip") else data}
    if not over_http:
        monkeypatch.setenv("GUTENBERG_MIRROR", str(write_files(tmp_path / "m", server.files)))
    add(11)
    assert source_url(pinned(ws)[11].path) == f"https://www.gutenberg.org/{address}"
    for file in ws.store_dir.iterdir():
        file.unlink()
    download.run(ws, load_params(ws))
    assert ws.raw(11).read_bytes() == data


def test_the_copy_with_accents_is_preferred(ws, add, mirror, monkeypatch):
    monkeypatch.setenv("GUTENBERG_MIRROR", f"{mirror.parent}/inputs/books/mirror-with-ascii-copy")
    add(90002)
    assert pinned(ws)[90002].path == "9/0/0/0/90002/90002-8.txt"


def test_a_servers_layout_is_learned(ws, server):
    ebooks = range(10, 70)
    server.files = {f"{n // 10}/{n}/{n}-0.zip": zipped({"a.txt": book_file(n)}) for n in ebooks}
    pin(ws, *ebooks)
    download.run(ws, load_params(ws))
    assert [path for path in server.paths if "/69/" in path] == ["6/69/69-0.zip"]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (zipped({"11.txt": b" " * 3_000_000}), "over the limit of 1 MiB"),
        (zipped({"a.txt": b"a", "b.txt": b"b"}), "holds 2 text files"),
        (zipped({"11.txt": b"a"})[:-9], "can't be read"),
    ],
    ids=["too large", "two texts", "cut off"],
)
def test_a_bad_zip_file(data, complaint):
    with pytest.raises(GutenbpeError, match=complaint):
        unzip_book(data, "11.txt", 1 << 20)


def headerless(ebook):
    marker = f" OF THE PROJECT GUTENBERG EBOOK {ebook} ***\n".encode()
    return b"*** START" + marker + body_of(ebook) + b"*** END" + marker


def test_an_update_tells_blank_lines_from_a_changed_text(ws, server, add):
    server.files = shelf([11])
    add(11)
    server.files = {path_of(11): headerless(11).replace(b"***\n", b"***\n\n")}
    assert "the text is the same, but the blank lines" in add("--update", 11).out
    assert pinned(ws)[11].title == "Lighthouse 11"


def test_the_catalog_describes_files_with_no_header(ws, server, add):
    server.files = shelf([10]) | {path_of(n): headerless(n) for n in (11, 12, 13)}
    add(13)
    assert pinned(ws)[13].title is None
    server.files[CATALOG_PATH] = (
        b"Text#,Type,Title,Language,Authors,Subjects\n"
        b'11,Text,"Lamps\nA Tale",fr,"Lee, Ann, 1801-1870; Roe, Bo [Editor]",\n'
    )
    server.requests.clear()
    add(10)
    assert server.paths == [path_of(10)]
    add(11, 12)
    book = pinned(ws)[11]
    assert (book.title, book.author, book.language) == ("Lamps: A Tale", "Ann Lee", "fr")
    assert server.paths.count(CATALOG_PATH) == 1
