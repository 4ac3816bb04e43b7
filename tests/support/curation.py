"""Curation of a bare text, with no workspace."""

from gutenbpe.corpus.edits import Outline, cut_sections
from gutenbpe.corpus.markup import marked


def curate(text, *, unwrap=False, drop_markup=False, sections=(1,)):
    """The outline, as it comes back from its file, and the sections."""
    body = text.encode()
    outline = Outline(1, "en", len(body), [(str(line), line) for line in sections])
    outline = Outline.from_line(
        marked(outline, body, unwrap=unwrap, drop_markup=drop_markup).as_line()
    )
    return outline, cut_sections(body, outline)[0]


def curated(text, **options):
    return "".join(section.blocks[0].decode() for section in curate(text, **options)[1])
