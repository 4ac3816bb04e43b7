import collections
import os
import pickle
import struct

import pytest

from gutenbpe import GutenbpeError, Tokenizer
from gutenbpe.bpe import formats
from gutenbpe.bpe.formats import pickles

EOT = "<|endoftext|>"
MERGES = [(b"h", b"e"), (b"t", b"he"), (b"\xc3", b"\xa9")]
TOKENS = [bytes([byte]) for byte in range(256)]


def write(folder, vocab, merges, protocol=None):
    paths = folder / "vocab.pkl", folder / "merges.pkl"
    for path, value in zip(paths, (vocab, merges), strict=True):
        path.write_bytes(pickle.dumps(value, protocol))
    return paths


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("eot_id", [0, 256])
def test_cs336_pickles_keep_their_ids(protocol, eot_id, tmp_path):
    tokens = TOKENS + [a + b for a, b in MERGES]
    tokens.insert(eot_id, EOT.encode())
    paths = write(tmp_path, dict(enumerate(tokens)), MERGES, protocol)
    tokenizer = Tokenizer.from_files(*paths, [EOT])
    assert tokenizer.encode(f"theé{EOT}", allowed_special="all") == [258, 259, eot_id]
    assert (tokenizer.vocab, tokenizer.byte_merges) == (dict(enumerate(tokens)), MERGES)


@pytest.mark.parametrize("protocol", [0, 2, 4])
def test_a_pickle_never_runs_code(protocol, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    paths = write(tmp_path, {0: MakesAFolder()}, [], protocol)
    with pytest.raises(GutenbpeError, match=r"vocab\.pkl: .*mkdir.* never runs code"):
        formats.load_pair(*paths)
    assert not (tmp_path / "ran").exists()
    pickle.loads(paths[0].read_bytes())
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("vocab", "merges", "named"),
    [
        (MERGES, dict(enumerate(TOKENS)), r"vocab.pkl: the vocabulary must be \{id: bytes\}"),
        ({b"a": 0}, [], "has the key b'a'"),
        ({0: "a"}, [], "token 0 must be bytes"),
        ({-1: b"a"}, [], "it holds -1"),
        ({1 << 20000: b"a"}, [], "huge number"),
        (collections.OrderedDict(), [], "collections.OrderedDict"),
        (dict(enumerate(TOKENS)), [(104, 101)], "merges.pkl: merge 0 must be a pair of bytes"),
        (dict(enumerate(TOKENS)), MERGES, "merges.pkl: merge 0 needs the token b'he'"),
        (dict(enumerate(TOKENS)), [(bytes(1 << 20),) * 2] * 100_000, "512 MiB"),
    ],
    ids=range(9),
)
def test_other_contents_are_refused(vocab, merges, named, tmp_path):
    with pytest.raises(GutenbpeError, match=named):
        formats.load_pair(*write(tmp_path, vocab, merges))


@pytest.mark.parametrize(
    "data",
    [
        b"\x80\x04\x8e" + struct.pack("<Q", 1 << 60) + b"short.",
        b"\x80\x04]r\xff\xff\xff\x7f.",
        b"\x80\x04}K\x00" + b"\x85" * 150_000 + b"C\x01as.",
        b"\x80\x04]K\x00\x94" + b"".join(b"h%c\x86\x94" % n for n in range(200)) + b"a.",
    ],
    ids=["huge length", "huge memo", "deep key", "doubling"],
)
def test_pickles_that_would_exhaust_an_unpickler(data):
    for parse in (pickles.parse_vocab, pickles.parse_merges):
        with pytest.raises(GutenbpeError):
            parse(data)


def test_a_pickle_of_too_many_objects(monkeypatch):
    monkeypatch.setattr(pickles, "MAX_OPCODES", 1000)
    with pytest.raises(GutenbpeError, match="limit of 1,000 opcodes"):
        pickles.parse_merges(b"\x80\x04" + b"]" * 2000 + b".")


def test_every_cut_is_refused():
    data = pickle.dumps(MERGES)
    for end in range(len(data)):
        with pytest.raises(GutenbpeError, match="damaged or cut off"):
            pickles.parse_merges(data[:end])


def test_load_points_a_pickle_to_from_files(refusal):
    assert "from_files" in refusal(pickle.dumps(MERGES))
