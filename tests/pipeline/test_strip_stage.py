import json
import shutil

import pytest

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import sha256_bytes, sha256_file
from gutenbpe.gutenberg.strip import strip_book
from support.holmes import FACTS
from support.workspaces import build, set_params

SOURCE, BODY = FACTS["source_sha256"], FACTS["output_sha256"]


def use_edition(ws, mirror, name):
    shutil.copyfile(mirror.parent / "editions" / f"pg1661-{name}.txt", ws.raw(1661))
    return sha256_file(ws.raw(1661))


def record_of(ws, ebook):
    return json.loads(ws.record(ebook).read_bytes())


def test_holmes(holmes, capsys):
    build(holmes, "strip")
    record = record_of(holmes, 1661)
    assert {key: record[key] for key in FACTS} == FACTS
    assert record["license"].startswith("Public domain")
    assert sha256_file(holmes.clean(1661)) == BODY
    assert capsys.readouterr().err == ""


def test_new_boilerplate_is_a_warning_and_both_hashes_are_recorded(holmes, mirror, capsys):
    found = use_edition(holmes, mirror, "same-body")
    build(holmes, "strip")
    warning = capsys.readouterr().err
    assert found in warning and SOURCE in warning
    record = record_of(holmes, 1661)
    assert (record["source_sha256"], record["pinned_source_sha256"]) == (found, SOURCE)
    assert sha256_file(holmes.clean(1661)) == BODY


def test_new_boilerplate_can_be_refused(holmes, mirror):
    found = use_edition(holmes, mirror, "same-body")
    set_params(holmes, {"strip.on_source_drift": "refuse"})
    with pytest.raises(GutenbpeError, match=f"{found}.*{SOURCE}.*strip.on_source_drift"):
        build(holmes, "strip")


def test_another_body_is_refused(holmes, mirror):
    use_edition(holmes, mirror, "other-body")
    holmes.raw(1661).write_bytes(holmes.raw(1661).read_bytes().replace(b"Walsall", b"Walsell"))
    with pytest.raises(GutenbpeError, match=f"[0-9a-f]{{64}}.*{BODY}.*gutenbpe add --update 1661"):
        build(holmes, "strip")
    assert not holmes.clean(1661).exists()


def test_keeping_credits_needs_no_new_pin(sample):
    book = build(sample, "download").as_dict()["books"][0]
    raw = (
        sample.raw(0)
        .read_bytes()
        .replace(b"***\n\n", b"***\n\nProduced by Distributed Proofreaders\n\n\n", 1)
    )
    sample.raw(0).write_bytes(raw)
    pin = sha256_bytes(strip_book(raw, credits="drop").body.encode())
    set_params(sample, {"books": [book | {"body_sha256": pin}]})
    build(sample, "strip")
    assert "Produced by" not in sample.clean(0).read_text("utf-8")
    assert record_of(sample, 0)["credit"] == "Produced by Distributed Proofreaders"
    set_params(sample, {"strip.credits": "keep"})
    build(sample, "strip")
    assert "Produced by Distributed Proofreaders" in sample.clean(0).read_text("utf-8")


def test_a_copyrighted_book_is_never_called_public_domain(holmes, capsys):
    notice = b"** This is a COPYRIGHTED Project Gutenberg eBook, Details Below **\r\n\r\nTitle:"
    holmes.raw(1661).write_bytes(holmes.raw(1661).read_bytes().replace(b"Title:", notice, 1))
    set_params(holmes, {"strip": {"copyrighted": "warn"}})
    build(holmes, "strip")
    assert "copyrighted" in capsys.readouterr().err
    assert "public domain" not in holmes.record(1661).read_text("utf-8").lower()


def test_every_failed_book_is_reported_and_dropped_books_leave_nothing(sample):
    book = build(sample, "download", "strip").as_dict()["books"][0]
    set_params(sample, {"books": [book | {"ebook": 7}, book | {"ebook": 8}]})
    for ebook in (7, 8):
        sample.raw(ebook).write_text("no markers here\n")
    with pytest.raises(GutenbpeError, match=r"ebook 7: .*marker.*\nebook 8: .*marker"):
        build(sample, "strip")
    assert sample.clean_ebooks() == []
