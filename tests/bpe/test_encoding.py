import itertools
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gutenbpe import GutenbpeError, Tokenizer
from gutenbpe.bpe import patterns
from gutenbpe.bpe.codec import Codec
from gutenbpe.bpe.train import training
from gutenbpe.bpe.train.options import TrainOptions
from support import oracle
from support.awkward import SPECIALS, awkward_text, broken_up

PATTERNS = [*patterns.BUILT_IN, r"\p{L}+|(?<=!)\d"]


def trained(pattern):
    texts = [awkward_text(seed) for seed in range(60)]
    return Tokenizer.train(texts, 700, pattern=pattern, special_tokens=SPECIALS)


@pytest.fixture(scope="module")
def tok():
    return trained("gpt4")


@pytest.mark.parametrize("pattern", PATTERNS)
def test_equals_the_oracle(pattern, path):
    tok = trained(pattern)
    for seed in range(120):
        text = awkward_text(seed, 60)
        allowed = {name: tok.special_tokens[name] for name in SPECIALS[: seed % 6]}
        expected = oracle.encode(text, tok.merges, tok.pattern, allowed)
        assert tok.encode(text, set(allowed)) == expected
        assert tok.encode(text, set(allowed)) == expected  # now from the cache
        assert tok.decode(expected) == text


@pytest.mark.slow
@pytest.mark.parametrize("pattern", PATTERNS)
def test_pieces_may_break_anywhere(pattern, path, small_batches):
    tok = trained(pattern)
    for seed in range(150):
        text = awkward_text(seed, 100)
        allowed = "all" if seed % 2 else ()
        whole = oracle.encode(text, tok.merges, tok.pattern, allowed and tok.special_tokens)
        assert list(tok.encode_iterable(broken_up(text, seed), allowed)) == whole
        assert list(tok.encode_iterable(broken_up(text.encode(), seed), allowed)) == whole


@pytest.mark.slow
@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("threads", [1, 3])
def test_parallel_output_keeps_its_order(pattern, threads, small_batches, monkeypatch, tmp_path):
    monkeypatch.setenv("GUTENBPE_THREADS", str(threads))
    tok = trained(pattern)
    texts = ["", *(awkward_text(seed, seed) for seed in range(40)), ""]
    expected = [oracle.encode(text, tok.merges, tok.pattern) for text in texts]
    assert tok.encode_batch(iter(texts)) == expected

    text = "<|endoftext|>".join(texts)
    whole = oracle.encode(text, tok.merges, tok.pattern, tok.special_tokens)
    (tmp_path / "text").write_bytes(text.encode())
    assert tok.encode(text, "all") == whole
    assert tok.encode_to_numpy(text, "all").tolist() == whole
    assert tok.encode_file(tmp_path / "text").tolist() == whole


@pytest.mark.parametrize("name", ["ascii", "gpt2", "gpt4", "code"])
@pytest.mark.parametrize("unit", ["a b", "a\n", "!\n", "中文\u3000", "1,", "'s", "\xa0é"])
def test_an_endless_stream_is_not_held(name, unit):
    tok = trained(name)

    def pieces():
        yield from itertools.repeat(unit, 20_000)
        pytest.fail("no id came out")

    first = list(itertools.islice(tok.encode_iterable(pieces(), "all"), 50))
    assert first == tok.encode(unit * 1000, "all")[:50]


@pytest.mark.slow
@pytest.mark.parametrize("pattern", PATTERNS)
def test_large_blocks_are_cut_at_their_seams(pattern):
    codec = trained(pattern)._codec
    text = "".join(awkward_text(seed, 20) for seed in range(3000))
    parts = codec.encode_locally([text.encode()], codec.splitter("all"), 1, batch_bytes=4096)
    assert np.concatenate([part.ids for part in parts]).tolist() == codec.encode(text, "all")


def test_documents_are_separated_and_located(small_batches):
    texts = ["", "one <|endoftext|> document " * 9, "", "x", awkward_text(3), ""]
    model = training.train(texts, TrainOptions(280, pattern="gpt2")).model
    codec = Codec(model)
    parts = list(codec.encode_documents(texts, separator=model.eot_id, verify=True))
    ids, starts = [], []
    for text in texts:
        starts.append(len(ids))
        ids += [*codec.encode(text), model.eot_id]
    assert np.concatenate([part.ids for part in parts]).tolist() == ids[:-1]
    assert np.concatenate([part.starts for part in parts]).tolist() == starts


def test_more_chunks_than_the_cache_holds():
    rng = np.random.default_rng(0)
    letters = rng.integers(97, 123, (900_000, 6), dtype=np.uint8)
    letters[:, 0] = 32
    text = letters.tobytes().decode()
    tok = Tokenizer.train(text[:6000], 400)
    ids = tok.encode(text)
    assert tok.decode(ids) == text
    tail = oracle.encode(text[-6000:], tok.merges, tok.pattern)
    assert ids[-len(tail) :] == tail


@pytest.mark.parametrize(("name", "dtype"), [("t.npy", None), ("t.bin", None), ("t.bin", "int32")])
def test_encode_file_to_a_file(tok, name, dtype, tmp_path):
    text = "line\r\n" + awkward_text(5) + "<|endoftext|>"
    (tmp_path / "text").write_bytes(text.encode())
    ids = tok.encode_file(tmp_path / "text", tmp_path / name, dtype=dtype)
    assert (ids.dtype, ids.tolist()) == (dtype or "uint16", tok.encode(text, "all"))
    out = tmp_path / name
    assert list(np.load(out) if name == "t.npy" else np.memmap(out, ids.dtype)) == list(ids)


def test_encode_file_loses_nothing_on_error(tok, tmp_path):
    (tmp_path / "text.bin").write_bytes(b"ok\n\xff")
    (tmp_path / "old.npy").write_bytes(b"kept")
    with pytest.raises(GutenbpeError, match="line 2"):
        tok.encode_file(tmp_path / "text.bin", tmp_path / "old.npy")
    with pytest.raises(GutenbpeError, match="being encoded"):
        tok.encode_file(tmp_path / "text.bin", tmp_path / "text.bin")
    assert sorted(file.read_bytes() for file in tmp_path.iterdir()) == [b"kept", b"ok\n\xff"]


def test_wide_ids():
    tok = trained("gpt2")
    text = awkward_text(8) + "internationalization" * 3
    narrow = tok.encode(text)
    tok.register_special_tokens({"<far>": 70_000})
    ids = tok.encode_to_numpy(text + "<far>", {"<far>"})
    assert (ids.dtype, ids.tolist(), tok.vocab_size) == (np.uint32, [*narrow, 70_000], 70_001)
    with pytest.raises(GutenbpeError, match=r"id 69999.*with gaps"):
        tok.decode([69_999])


def test_surrogates(tok):
    assert tok.decode(tok.encode("a\ud83d b\ude00")) == "a\ufffd b\ufffd"
    assert tok.decode(tok.encode("\ud83d\ude00")) == "😀"
    assert tok.decode(tok.encode_iterable(["\ud83d", "", "\ude00", "\ud83d"])) == "😀\ufffd"
    assert Tokenizer.train("\ud800", 259).byte_merges[-1] == (b"\xef", b"\xbf\xbd")


def test_special_tokens(tok):
    ids = tok.special_tokens
    assert tok.encode("<|end|>" * 3, "all") == [ids["<|end|><|end|>"], ids["<|end|>"]]
    assert tok.encode("<|end|>" * 2, {"<|end|>"}) == [ids["<|end|>"]] * 2
    assert tok.encode("<|end|>") == tok.encode_ordinary("<|end|>") != [ids["<|end|>"]]
    assert tok.encode("<|end|>", "none") == tok.encode("<|end|>")
    assert tok.decode(tok.encode("x<|end|>y", "all"), skip_special=True) == "xy"
    with pytest.raises(GutenbpeError, match="'<s>' is not a special"):
        tok.encode("x", {"<s>"})
    with pytest.raises(GutenbpeError, match='"all" or a set'):
        tok.encode("x", "<|end|>")


def test_a_thousand_special_tokens():
    specials = [f"{'<[§'[n % 3]}{n}" for n in range(1000)] + ["@"]
    tok = Tokenizer.train("text text", 260 + len(specials), special_tokens=specials)
    text = "".join(random.Random(0).choices([*specials, *"0123<@ " * 100], k=3000)) + "@"
    assert tok.encode(text, "all") == oracle.encode(
        text, tok.merges, tok.pattern, tok.special_tokens
    )


@pytest.mark.parametrize("bad", [700, -1, 2**32, 2**70])
def test_an_unknown_id_is_named(tok, bad):
    for ids in [[1, bad], (1, bad)] + ([np.array([1, bad])] if bad < 2**63 else []):
        with pytest.raises(GutenbpeError, match=f"id {bad};"):
            tok.decode(ids)


def test_decoding(tok):
    ids = list("a中😀".encode())
    assert list(tok.decode_iterable(iter(ids))) == ["a", "中", "😀"]
    assert "".join(tok.decode_iterable(ids[:-1])) == tok.decode(ids[:-1]) == "a中\ufffd"
    assert tok.decode_bytes(ids[:2]) == b"a\xe4"
    for dtype in ("uint8", "int32", ">u2", "uint64"):
        assert tok.decode(np.array(ids, dtype)) == tok.decode(list(np.array(ids, dtype))) == "a中😀"
    assert tok.decode([]) == tok.decode(np.array([])) == ""
    with pytest.raises(TypeError):
        tok.decode([1.5])
    with pytest.raises(GutenbpeError, match="one row of integers"):
        tok.decode(np.array([[1]]))


def test_pickled_and_shared_between_threads(tok):
    texts = [awkward_text(seed, 2000) for seed in range(64)]
    expected = [tok.encode(text, "all") for text in texts]
    copy = pickle.loads(pickle.dumps(tok))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(copy.encode, texts, itertools.repeat("all"))) == expected


def test_the_constructor_keeps_ids(tok):
    again = Tokenizer(tok.vocab, tok.byte_merges, list(tok.special_tokens), pattern=tok.pattern)
    assert (again.vocab, again.merges) == (tok.vocab, tok.merges)

    vocab = {0: b"<|endoftext|>", 257: b"hi"} | {256 - byte: bytes([byte]) for byte in range(256)}
    moved = Tokenizer(vocab, [(b"h", b"i")], ["<|endoftext|>", "<new>"])
    assert moved.encode("hi!<|endoftext|><new>", "all") == [257, 256 - 33, 0, 258]
    assert moved.truncate(258).special_tokens == {"<|endoftext|>": 256, "<new>": 257}
    with pytest.raises(GutenbpeError, match="lacks"):
        Tokenizer(vocab, [(b"h", b"o")])


def test_registering_special_tokens(tmp_path):
    tok = Tokenizer.train("aaabdaaabac", 259, special_tokens=())
    assert tok.eot_id is None
    tok.register_special_tokens({"<|endoftext|>": 259})
    tok.save(tmp_path / "tok.json")
    loaded = Tokenizer.load(tmp_path / "tok.json")
    assert loaded.encode("aaab<|endoftext|>", allowed_special="all") == [258, 259]

    for clash in (97, 258, 259):
        with pytest.raises(GutenbpeError, match=f"id {clash} .* already used"):
            tok.register_special_tokens({"<s>": clash})
    tok.register_special_tokens({"<s>": 259, "<|endoftext|>": 300})
    assert tok.encode("<s><|endoftext|>", "all") == [259, 300]
