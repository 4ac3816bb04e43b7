"""Curation of a bare text, with no workspace."""

from gutenbpe.common.pools import FileSpan
from gutenbpe.corpus import curation


def curate(text, *, unwrap=False, drop_markup=False, sections=(1,)):
    """The text's outline and its sections."""
    body = FileSpan("text", 0, len(data := text.encode()), (0, 0), data)
    book = curation.Book(1, "en", body, [(str(line), line) for line in sections])
    return curation.curate(book, unwrap=unwrap, drop_markup=drop_markup)[:2]


def curated(text, **options):
    return "".join(section.blocks[0].decode() for section in curate(text, **options)[1])
