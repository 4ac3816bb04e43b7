from hypothesis import given
from hypothesis import strategies as st

from gutenbpe.corpus.document import Document, Position, SourceMap
from gutenbpe.corpus.edits import without

SOURCE = f"one\ntwö\n\nthree {'four ' * 60}\nfive\n\n\nsix\n".encode()


def lines_of(source_map, text):
    return [source_map.line_at(Position().after(text[:offset])) for offset in range(len(text))]


def test_a_line_after_a_gap_in_the_body_skips_the_gap():
    source_map = SourceMap.of_kept([(10, 12), (20, 21), (40, 40)])
    assert [source_map.line_at(Position(n)) for n in range(1, 7)] == [10, 11, 12, 20, 21, 40]


def spans_in(text):
    ends = st.integers(0, len(text))
    return st.lists(st.tuples(ends, st.integers(0, 12)), max_size=5).map(
        lambda spans: [(start, min(start + size, len(text))) for start, size in spans]
    )


@given(st.data())
def test_any_part_of_an_edited_text_leads_back_to_each_bytes_line(data):
    document = Document("a.txt", [SOURCE], "group", source_map=SourceMap(5))
    text, lines = SOURCE, [5 + SOURCE.count(b"\n", 0, offset) for offset in range(len(SOURCE))]
    for _ in range(2):
        spans = data.draw(spans_in(text))
        kept = [at for at in range(len(text)) if not any(a <= at < b for a, b in spans)]
        text, lines = bytes(text[at] for at in kept), [lines[at] for at in kept]
        document = without(document, spans)
        assert document.blocks == [text] and lines_of(document.source_map, text) == lines
    start = data.draw(st.integers(0, len(text) - 1))
    end = data.draw(st.integers(start + 1, len(text)))
    part = document.part(Position().after(text[:start]), text[start:end])
    assert lines_of(part.source_map, text[start:end]) == lines[start:end]
    assert (part.source, part.group, part.line) == ("a.txt", "group", lines[start])
