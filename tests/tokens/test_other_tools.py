"""Other tools' shards give their ids or a refusal, and never a header or an index."""

import gzip
import json
import os
import pickle
import struct

import numpy as np
import pytest

from gutenbpe import GutenbpeError, Tokenizer
from gutenbpe.cli.main import main
from gutenbpe.tokens.tokenfiles import read_tokens, token_files

IDS = np.array(list(b"the cat and the hat."), "<u2")


def read(path, dtype=None):
    return [int(each) for file in token_files(path) for each in read_tokens(file, dtype)]


@pytest.fixture
def decode(tmp_path_factory, capsys):
    """Run `decode --input` with a tokenizer of the 256 bytes, and `<ID>` for each other id."""
    path = tmp_path_factory.mktemp("tokenizer") / "bpe.json"

    def run(source, dtype=None, ids=()):
        specials = {f"<{each}>": each for each in ids if each > 255}
        Tokenizer.train("a", 256, special_tokens=[]).save(path)
        Tokenizer.load(path, special_tokens=specials).save(path)
        options = ["--dtype", dtype] if dtype else []
        status = main(["decode", "--tokenizer", str(path), "--input", str(source), *options])
        return (status, *capsys.readouterr())

    return run


def reported(mirror):
    for name in ("raw-shard-names", "index-maps", "shard-headers"):
        folder = mirror.parent / "inputs/reported" / name
        for case in json.loads((folder / "case.json").read_text())["shards"]:
            yield folder / case["path"], case["dtype"], case["ids"], case.get("or_refusal_naming")


def test_decode_gives_the_reported_results(mirror, decode):
    for path, dtype, ids, refusal in reported(mirror):
        status, out, err = decode(path, dtype, ids)
        if refusal:
            assert (status, out) == (1, "") and "litdata's" in err
        else:
            assert out == "".join(f"<{each}>" if each > 255 else chr(each) for each in ids), err


@pytest.mark.slow
def test_a_dataset_gives_the_reported_results(mirror):
    from gutenbpe import TokenDataset

    for path, dtype, ids, refusal in reported(mirror):
        if refusal:
            with pytest.raises(GutenbpeError, match="litdata's"):
                TokenDataset(path, 4, dtype=dtype)
        else:
            [(inputs, targets)] = TokenDataset(path, len(ids) - 1, dtype=dtype)
            assert (inputs.tolist(), targets.tolist()) == (ids[:-1], ids[1:])


@pytest.mark.parametrize(("dtype", "other"), [("uint16", "uint32"), ("uint32", "uint16")])
def test_datatroves_index_states_the_dtype(tmp_path, dtype, other):
    IDS.astype(dtype).tofile(shard := tmp_path / "00000_shuffled.ds")
    with pytest.raises(GutenbpeError, match="doesn't state its dtype"):
        read(tmp_path)
    np.array([7, len(IDS)], "<u8").tofile(f"{shard}.index")
    assert read(tmp_path) == read(shard, dtype) == IDS.tolist()
    with pytest.raises(GutenbpeError, match=f"holds {dtype}"):
        read(tmp_path, other)
    os.truncate(shard, shard.stat().st_size - 4)
    with pytest.raises(GutenbpeError, match="cut off"):
        read(tmp_path, dtype)


@pytest.mark.parametrize(
    "name",
    [
        "c_valid_indexmap_4ns_4sl_1234s_packedpi_ac_sample_idx.npy",
        "c_train_indexmap_3ep_509msl_0.10ssp_1234s.npy",
        "1880e59a-GPTDataset-train-document_index.npy",
        "labels_mask_part_0000.npy",
        "train.offsets.npy",
        "train.jsonl.idx.npy",
        "train.ds.index",
    ],
)
def test_an_index_is_left_out_of_a_folder_and_refused_by_name(tmp_path, name):
    np.save(tmp_path / "train.npy", IDS)
    with open(tmp_path / name, "wb") as file:
        np.save(file, IDS[:4])
    assert read(tmp_path) == IDS.tolist()
    with pytest.raises(GutenbpeError, match="named as an index"):
        read(tmp_path / name, "uint16")


@pytest.mark.parametrize("name", ["starts.npy", "ids.bin"])
def test_a_folder_of_several_kinds_is_refused(tmp_path, name):
    np.save(tmp_path / "ids.npy", IDS)
    with open(tmp_path / name, "wb") as file:
        np.save(file, np.arange(3))
    with pytest.raises(GutenbpeError, match="several formats or dtypes"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("start", "named"),
    [
        (b"LITPKDS" + struct.pack("<QBQ", 1, 8, len(IDS)), "litgpt"),
        (struct.pack("<4I", 2, 16, 24, 16 + IDS.nbytes), "litdata"),
        (struct.pack("<3i1012x", 20240520, 2, len(IDS)), "llm.c"),
        (struct.pack("<4i1008x", 20240522, 1, 1, 40), "llm.c"),
        (b"TNTIDX\0\0", "fairseq"),
        (b"MMIDIDX\0\0", "Megatron"),
        (struct.pack("<Q", 10) + b'{"ids":{}}', "safetensors"),
        (b"PK\x03\x04", "zip"),
        (pickle.dumps(IDS), "pickle"),
        (gzip.compress(b""), "gzip"),
        (b"xNUMPY\x01\x00v\x00{'descr': '<u2'", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_header_is_refused_under_any_name(tmp_path, start, named):
    for name in ("a.bin", "a.npy", "a.dat"):
        (tmp_path / name).write_bytes(start + IDS.tobytes())
        with pytest.raises(GutenbpeError, match=named):
            read(tmp_path / name, "uint16")


def test_decode_guesses_no_dtype_that_the_ids_deny(tmp_path, decode):
    IDS.tofile(tmp_path / "raw.npy")
    IDS.astype("<i8").tofile(tmp_path / "wide.bin")
    IDS.tofile(tmp_path / "narrow.bin")
    for name in ("raw.npy", "wide.bin", "narrow.bin"):
        status, out, err = decode(tmp_path / name, ids=[70_000])
        assert (status, out) == (1, "") and "--dtype" in err
    assert decode(tmp_path / "raw.npy", "uint16")[1] == "the cat and the hat."
