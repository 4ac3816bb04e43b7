"""Tables and compressed files, as the programs that write them do."""

import bz2
import csv
import gzip
import json
import lzma
import random
import sys

import pandas
import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest

from gutenbpe import GutenbpeError, Tokenizer
from gutenbpe.cli.main import main
from gutenbpe.common.files import BLOCK_BYTES
from gutenbpe.corpus.readers import records
from gutenbpe.corpus.readers.text import unpacked_blocks
from support.reading import read_documents, saved, texts

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HARD = ['He said "stop", twice.', '"Go', "def f():\n\treturn 1", "C:\\dir\\", '12"', '"All."']
ESCAPED = {"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_NONNUMERIC}
CASES = ["tsv-plain", "tsv-no-header", "csv-backslash", "json-wrapped", "json-nan"]


@pytest.mark.parametrize("case", [*CASES, "underscore-files"])
def test_the_reported_files(mirror, tmp_path, capsys, case):
    folder = mirror.parent / "inputs/reported" / case
    (tokenizer := Tokenizer.train("", 257)).save(tmp_path / "t.json")
    for read in json.loads((folder / "case.json").read_bytes())["reads"]:
        flags = [f"--field={read.get('field', ['text'])[0]}", *read.get("flags", ())]
        encode = ["encode", f"--tokenizer={tmp_path}/t.json", f"--input={folder / read['input']}"]
        if "or_refusal_naming" in read:
            assert main([*encode, *flags]) == 1
            assert "quotes may be part of the text" in capsys.readouterr().err
            flags.append("--kind=tsv")
        assert main([*encode, *flags]) == 0
        ids = list(map(int, capsys.readouterr().out.split()))
        assert tokenizer.decode(ids).split("<|endoftext|>") == read["documents"]


@pytest.mark.parametrize(("name", "sep"), [("a.csv", ","), ("a.tsv", "\t")])
@pytest.mark.parametrize("style", [{}, {"quoting": csv.QUOTE_ALL}, ESCAPED], ids=str)
def test_each_way_to_quote(tmp_path, name, sep, style):
    pandas.DataFrame({"text": HARD}).to_csv(tmp_path / name, sep=sep, **style)
    assert texts(tmp_path / name) == HARD


def test_spark_leaves_a_backslash_bare_outside_quotes(tmp_path):
    table = b'id,text\n1,C:\\dir\n2,"a \\"b\\" c:\\\\d"\n'
    assert texts(saved(tmp_path, "a.csv", table)) == ["C:\\dir", 'a "b" c:\\d']


@pytest.mark.parametrize("rows", [['"Go', "on"], ['"All."', 'a "b" c'], ['"a" and "b"', "\\n"]])
def test_plain_tsv_keeps_its_quotes(tmp_path, rows):
    table = "text\tid\n" + "".join(f"{row}\t1\n" for row in rows)
    assert texts(saved(tmp_path, "a.tsv", table.encode())) == rows
    assert texts(saved(tmp_path, "a.tsv", table.partition("\n")[2].encode()), "0") == rows


def test_the_kind_settles_quotes_that_could_be_either(tmp_path):
    path = saved(tmp_path, "a.tsv", b'id\ttext\n1\ta\n2\t"All."\n')
    with pytest.raises(GutenbpeError, match=r"line 3: the quotes .* tsv .* csv"):
        texts(path)
    assert texts(path, "id") == ["1", "2"]
    assert texts(path, kind="tsv") == ["a", '"All."'] and texts(path, kind="csv") == ["a", "All."]


@pytest.mark.parametrize("sep", ",;\t|")
@pytest.mark.parametrize("header", [False, True])
def test_a_column_by_its_number(tmp_path, sep, header):
    frame = pandas.DataFrame([[3, "a, b"], [1, "c;\nd"], [0, "1"]])
    frame.to_csv(tmp_path / "a.csv", sep=sep, header=header, index=header)
    assert texts(tmp_path / "a.csv", "1") == texts(tmp_path, 1) == ["a, b", "c;\nd", "1"]
    with pytest.raises(GutenbpeError, match=r"no field '3'.* from 0 to"):
        texts(tmp_path / "a.csv", "3")


@pytest.mark.parametrize("orient", ["columns", "index", "records", "split", "table"])
def test_json_as_pandas_writes_it(tmp_path, orient):
    frame = pandas.DataFrame({"id": range(12), "text": [*"abcdefghijk", None]})
    frame.to_json(tmp_path / "a.json", orient=orient)
    assert texts(tmp_path, missing="skip") == [*"abcdefghijk"]


def test_only_a_lone_object_is_a_table(tmp_path):
    lists = json.dumps({"train": [{"text": "a"}], "test": [{"text": "b"}]}).encode()
    with pytest.raises(GutenbpeError, match=r"'train' and 'test'.* train\.text"):
        texts(saved(tmp_path, "a.json", lists))
    assert texts(tmp_path / "a.json", "test.text") == ["b"]
    with pytest.raises(GutenbpeError, match="no field 'text'"):
        texts(saved(tmp_path, "chats.json", b'{"turns": [{"text": "a"}]}\n' * 2))


@pytest.mark.parametrize("values", ["string_view", "binary_view", "large_string"])
def test_an_arrow_dictionary(tmp_path, values):
    words = pyarrow.array(["more than twelve bytes", "é", None], values)
    column = pyarrow.DictionaryArray.from_arrays([1, 0, None, 2, 1], words)
    pyarrow.feather.write_feather(pyarrow.table({"text": column}), tmp_path / "a.arrow")
    assert texts(tmp_path, missing="skip") == ["é", "more than twelve bytes", "é"]


@pytest.mark.parametrize("distinct", [1, 100])
def test_long_parquet_rows_are_not_held_together(tmp_path, monkeypatch, distinct):
    monkeypatch.setattr(records, "BATCH_BYTES", size := 200_000)
    rows = (pyarrow.array([str(row % distinct).ljust(size)]) for row in range(100))
    table = pyarrow.table({"text": pyarrow.chunked_array(rows)})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", data_page_size=size)
    before = pyarrow.total_allocated_bytes()
    held = [pyarrow.total_allocated_bytes() - before for _ in read_documents(tmp_path)]
    assert len(held) == 100 and max(held) < 25 * size


CHECKED = {zstd.CompressionParameter.checksum_flag: 1}
PACKERS = [gzip.compress, bz2.compress, lzma.compress, lambda d: zstd.compress(d, options=CHECKED)]
PARTS = [b"".join(b'{"text": "%d"}\n' % n for n in range(k, k + 100)) for k in (0, 100, 200)]


@pytest.mark.parametrize("pack", PACKERS, ids=["gzip", "bzip2", "xz", "zstd"])
def test_a_later_stream_is_read_or_is_an_error(tmp_path, pack):
    a, b, c = map(pack, PARTS)
    assert texts(saved(tmp_path, "a.jsonl", a + b + pack(b"") + c)) == [*map(str, range(300))]
    flipped = [b[:at] + bytes([b[at] ^ 85]) + b[at + 1 :] + c for at in (0, len(b) // 2)]
    for rest in (*flipped, b + c[:3], b + c[:-1], b + b"junk"):
        with pytest.raises(GutenbpeError, match="damaged or cut-off"):
            texts(saved(tmp_path, "a.jsonl", a + rest))


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress])
@pytest.mark.parametrize("zeros", [4, 2 * BLOCK_BYTES])
def test_padding_between_streams(tmp_path, pack, zeros):
    data = b"".join(pack(part) + bytes(zeros) for part in PARTS)
    assert texts(saved(tmp_path, "a.jsonl", data)) == [*map(str, range(300))]


def test_streams_that_cross_blocks(tmp_path):
    parts = [random.Random(0).randbytes(BLOCK_BYTES + 5), bytes(2 * BLOCK_BYTES - 5), b"end"]
    blocks = [*unpacked_blocks(saved(tmp_path, "a", b"".join(map(zstd.compress, parts))))]
    assert b"".join(blocks) == b"".join(parts) and [*map(len, blocks)] == [BLOCK_BYTES] * 3 + [3]
