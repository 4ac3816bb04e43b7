import itertools
import time
from email.utils import formatdate
from functools import partial
from urllib.parse import urlsplit

import pytest

from gutenbpe import GutenbpeError, __version__
from gutenbpe.gutenberg import mirrors, web
from gutenbpe.gutenberg.mirrors import DEFAULT_MIRRORS  # as they are before conftest replaces them
from gutenbpe.stages import download
from gutenbpe.workspace.params import load_params
from support import server as faults
from support.server import Mirror
from support.shelf import book_file, path_of, pin, pinned, shelf

PASSING = {
    "silence": (faults.silence, "stalled"),
    "stall": (faults.stall, "stalled"),
    "trickle": (faults.trickle, "too slowly|stalled"),
    "reset": (faults.reset, "connection broke"),
    "truncation": (faults.truncation, "connection broke"),
    "truncated chunks": (faults.truncated_chunks, "connection broke"),
    "truncation without a length": (faults.truncation_without_length, "cut short"),
    "truncated gzip": (faults.truncated_gzip, "cut short"),
    "429": (faults.status(429), "answered 429"),
    "503": (faults.status(503, {"Retry-After": "soon"}), "answered 503"),
}
LASTING = {
    "redirect loop": (faults.redirect_loop, "redirects"),
    "redirect to nowhere": (faults.status(302, {"Location": "nowhere:book.txt"}), "not valid"),
    "endless body": (faults.endless_body, "over the limit of 64 MiB"),
    "huge length": (faults.status(200, {"Content-Length": 1 << 40}), "over the limit of 64 MiB"),
    "gzip bomb": (faults.gzip_bomb, "over the limit of 64 MiB"),
    "HTML page": (faults.html_page, "an HTML page"),
    "401": (faults.status(401), "answered 401"),
    "a day's rest": (faults.status(429, {"Retry-After": "20000"}), "asks for 20000 s"),
}
SLOW = (faults.silence, faults.stall, faults.trickle)


def run(ws):
    download.run(ws, load_params(ws))


def break_mirror(server, monkeypatch, fault, times=1000):
    """Time-outs are short only while the fault lasts, so a busy machine fails no good reply."""
    patience = web.STALL_SECONDS
    server.files = shelf([11])
    server.fail(path_of(11), fault, times)
    if fault in SLOW:
        monkeypatch.setattr(web, "STALL_SECONDS", 0.1)

    def mend():
        server.faults.clear()
        monkeypatch.setattr(web, "STALL_SECONDS", patience)

    return mend


def stored(ws):
    return list(ws.store_dir.glob("*")) + list(ws.raw_dir.glob("*"))


@pytest.mark.parametrize("name", PASSING | LASTING)
def test_a_fault_stores_nothing_and_the_next_run_recovers(ws, server, monkeypatch, name):
    fault, complaint = (PASSING | LASTING)[name]
    mend = break_mirror(server, monkeypatch, fault)
    pin(ws, 11)
    with pytest.raises(GutenbpeError, match=complaint):
        run(ws)
    assert stored(ws) == []
    most = web.ATTEMPTS if name in PASSING else web.MAX_REDIRECTS + 1
    each_path_once = len(mirrors.Layout(mirrors.ON_A_SERVER).candidates(11))
    assert len(server.requests) <= (each_path_once if name == "HTML page" else most)
    mend()
    run(ws)
    assert ws.raw(11).read_bytes() == book_file(11)


@pytest.mark.parametrize("name", ["truncation without a length", "truncated gzip", "HTML page"])
def test_add_has_no_pin_to_go_by_and_still_refuses(ws, server, monkeypatch, add, name):
    fault, complaint = (PASSING | LASTING)[name]
    break_mirror(server, monkeypatch, fault)
    assert complaint in add(11, status=1).err
    assert (pinned(ws), stored(ws)) == ({}, [])


@pytest.mark.parametrize("name", [name for name in PASSING if PASSING[name][0] not in SLOW])
def test_a_passing_fault_is_retried(ws, server, monkeypatch, name):
    break_mirror(server, monkeypatch, PASSING[name][0], times=web.ATTEMPTS - 1)
    pin(ws, 11)
    run(ws)
    assert ws.raw(11).read_bytes() == book_file(11)


@pytest.mark.parametrize(
    "oddity",
    [
        faults.gzipped,
        faults.without_length,
        partial(faults.endless_body, code=302, headers={"Location": "/" + path_of(11)}),
    ],
)
def test_odd_but_whole_replies(ws, server, monkeypatch, add, oddity):
    break_mirror(server, monkeypatch, oddity, times=1)
    add(11)
    run(ws)
    assert ws.raw(11).read_bytes() == book_file(11)


@pytest.mark.parametrize(("code", "as_date"), [(429, False), (503, True)])
def test_retry_after_is_honoured(ws, server, monkeypatch, code, as_date):
    pin(ws, 11)
    start = time.monotonic()
    after = formatdate(time.time() + 2, usegmt=True) if as_date else "1"
    break_mirror(server, monkeypatch, faults.status(code, {"Retry-After": after}), times=1)
    run(ws)
    assert server.requests[1].time - start >= 1


def test_a_mirror_that_never_answers_is_soon_unreachable(ws, server, monkeypatch):
    break_mirror(server, monkeypatch, faults.silence)
    pin(ws, 11)
    with pytest.raises(GutenbpeError, match="no source can be reached"):
        run(ws)
    assert ws.unreachable.exists() and len(server.requests) <= 2


def test_a_mirror_that_keeps_failing_is_left_alone(ws, server):
    for ebook in range(1, 41):
        server.fail(path_of(ebook), faults.status(503))
    pin(ws, *range(1, 41))
    with pytest.raises(GutenbpeError, match="could not download 40 books"):
        run(ws)
    assert len(set(server.paths)) < web.FAILURES_BEFORE_GIVING_UP + mirrors.BOOKS_AT_A_TIME
    assert not ws.unreachable.exists()


@pytest.fixture
def main_site(server, monkeypatch):
    """GUTENBERG_MIRROR names this, which is told from `server` by its host's name."""
    with Mirror() as site:
        site.url = site.url.replace("127.0.0.1", "localhost")
        monkeypatch.setenv("GUTENBERG_MIRROR", site.url)
        monkeypatch.setattr(mirrors, "MAIN_SITE_HOSTS", {"localhost"})
        monkeypatch.setattr(mirrors, "MAIN_SITE_GAP_SECONDS", 0)
        yield site


def test_which_addresses_are_the_main_site():
    assert mirrors.is_main_site("https://www.gutenberg.org/cache/epub/11/pg11.txt")
    assert mirrors.is_main_site("http://Gutenberg.org:80")
    assert not mirrors.is_main_site("https://gutenberg.pglaf.org")


def test_no_default_is_the_main_site():
    assert len({urlsplit(url).hostname for url in DEFAULT_MIRRORS}) == 2
    assert not any(map(mirrors.is_main_site, DEFAULT_MIRRORS))
    assert mirrors._addresses("") is mirrors.DEFAULT_MIRRORS


@pytest.fixture
def second(server, monkeypatch):
    """The mirrors are `server` and then this one, laid out as the first two defaults are."""
    with Mirror() as mirror:
        first, other, _ = DEFAULT_MIRRORS.values()
        both = {server.url: first, mirror.url: other}
        monkeypatch.setattr(mirrors, "_addresses", lambda chosen: both)
        yield mirror


def test_the_second_mirror_is_asked_only_for_what_the_first_lacks(ws, server, second):
    server.files, second.files = shelf([11]), {"12/pg12.txt": book_file(12)}
    pin(ws, 11, 12)
    run(ws)
    assert second.paths == ["12/pg12.txt"]
    assert second.requests[0].headers["User-Agent"].startswith(f"gutenbpe/{__version__} (")


def test_drift_costs_the_second_mirror_one_request(ws, server, second):
    drifted = book_file(11, notice="New boilerplate.")
    server.files, second.files = {path_of(11): drifted}, {"11/pg11.txt": drifted}
    pin(ws, 11)
    run(ws)
    run(ws)
    assert second.paths == ["11/pg11.txt"]


def test_naming_the_main_site_gets_one_warning(ws, main_site, capsys):
    main_site.files = shelf([11, 12])
    pin(ws, 11, 12)
    run(ws)
    assert capsys.readouterr().err.count("policy/robot_access.html") == 1


def test_the_gap_holds_across_threads_retries_and_redirects(ws, server, main_site, monkeypatch):
    monkeypatch.setattr(mirrors, "MAIN_SITE_GAP_SECONDS", 0.1)
    monkeypatch.setenv("GUTENBERG_MIRROR", server.url)
    main_site.files = shelf([11, 12, 13])
    main_site.fail(path_of(11), faults.status(503), times=1)
    for path in main_site.files:
        server.fail(path, faults.status(301, {"Location": f"{main_site.url}/{path}"}))
    pin(ws, 11, 12, 13)
    run(ws)
    gaps = [b.time - a.time for a, b in itertools.pairwise(main_site.requests)]
    assert len(gaps) == 3 and min(gaps) >= 0.1


def test_at_most_100_books_come_from_the_main_site(ws, main_site):
    main_site.files = shelf(range(1, 104))
    pin(ws, *range(1, 104))
    with pytest.raises(GutenbpeError, match=r"(?s)3 books.*at most 100 books"):
        run(ws)
    assert len(main_site.requests) == 100


def test_a_block_by_the_main_site_ends_the_asking(ws, main_site):
    main_site.fail(path_of(11), faults.status(403))
    pin(ws, 11)
    with pytest.raises(GutenbpeError, match="blocks robots"):
        run(ws)
    assert len(main_site.requests) == 1
