"""`gutenbpe encode`, `decode` and `convert`."""

import io
import os
import pickle
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gutenbpe import Tokenizer
from gutenbpe.bpe import formats
from gutenbpe.cli import encode
from gutenbpe.cli import encode as decode
from gutenbpe.cli.main import main
from gutenbpe.common.files import stdin_blocks

TEXT = "\ufeffthe café\r\n\r\n the 👩‍👩‍👧<|endoftext|>##\x00 "


@pytest.fixture(autouse=True)
def workspace(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NO_COLOR", raising=False)
    Path("params.yaml").touch()
    formats.save(small(), "data/bpe.json")
    Path("text.txt").write_bytes(TEXT.encode())


@pytest.fixture
def run(capsysbinary, monkeypatch):
    """Runs a command line that must end with `status`, and returns its stdout, or its error."""

    def run(line, stdin=b"", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        found = main(shlex.split(line))
        out, err = capsysbinary.readouterr()
        assert found == status, err
        return (err if status else out).decode()

    return run


def test_encode_and_decode_arguments(run):
    assert run("encode 'the the<|endoftext|>'") == "257 258 260\n"
    assert run("decode 257 258 260") == "the the<|endoftext|>"
    assert run("decode '[257,' '258]' 195") == "the the\ufffd"
    assert len(run("encode --no-special '<|endoftext|>'").split()) == 13
    assert (run("encode ''"), run("encode"), run("decode")) == ("\n", "\n", "")


def test_count_is_that_of_the_ids_printed_for_any_inputs(run):
    Path("rows.jsonl").write_text('{"text": "the the"}\n{"text": "<|endoftext|>"}\n')
    assert run("encode --count 'the the<|endoftext|>'") == "3\n"
    assert run("encode --count --input rows.jsonl") == "16\n"
    for inputs in ("text.txt rows.jsonl", "rows.jsonl text.txt --no-special"):
        ids = run(f"encode --input {inputs}").split()
        assert run(f"encode --count --input {inputs}") == f"{len(ids)}\n"
    assert "--count" in run("encode --count --show the", status=2)


def test_a_pipe_gives_the_text_back_wherever_its_blocks_break(run, monkeypatch):
    whole = run("encode --input text.txt")
    monkeypatch.setattr(encode, "BLOCK_BYTES", 2)
    monkeypatch.setattr(decode, "BLOCK_BYTES", 2)
    assert run("encode", TEXT.encode()) == whole
    assert run("decode", whole.encode()) == TEXT
    assert run("decode --input -", whole.encode("utf-16")) == TEXT


@pytest.mark.slow
def test_real_processes_in_a_pipe(holmes_text):
    command = f"{shlex.quote(sys.executable)} -m gutenbpe"
    text = holmes_text.encode() * 2

    def shell(line):
        done = subprocess.run(line, shell=True, input=text, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout

    assert shell(f"{command} encode | {command} decode") == text
    assert len(shell(f"{command} encode | head -c 5")) == 5


@pytest.mark.parametrize(
    ("name", "option", "dtype"),
    [("a.npy", "", "uint16"), ("a.bin", "", "uint16"), ("a.bin", "--dtype int32", "int32")],
)
def test_token_files(name, option, dtype, run):
    ids = Tokenizer.load("data/bpe.json").encode(TEXT, allowed_special="all")
    said = run(f"encode --input text.txt --out {name} {option}")
    assert said == f"wrote {len(ids)} tokens to {name} as {dtype}\n"
    assert (np.load(name) if name == "a.npy" else np.memmap(name, dtype)).tolist() == ids
    assert run(f"decode --input {name} {option}") == TEXT


def test_a_raw_file_of_another_dtype_is_not_misread(run):
    run("encode --input text.txt --out a.bin --dtype int32")
    assert "--dtype" in run("decode --input a.bin", status=1)


def test_show(run, monkeypatch):
    shown = run("encode --show", "the the\né\x1b".encode())
    painted = re.findall(r"\x1b\[([0-9;]+)m([^\x1b]+)\x1b\[0m", shown)
    assert [text for _, text in painted] == ["the", " the", "é", r"\x1b"]
    assert painted[0][0] != painted[1][0]
    assert re.sub(r"\x1b\[.*?m", "", shown) == "the the\né\\x1b\n"
    monkeypatch.setenv("NO_COLOR", "1")
    assert run("encode --show 'the the'") == "[the][ the]\n"


def test_vocab_and_merges_with_special_tokens(run):
    run("convert data/bpe.json out --to gpt2")
    pair = "--vocab out/vocab.json --merges out/merges.txt --special-tokens"
    assert run(f"encode {pair} '<|endoftext|>' [PAD] 'the[PAD]'") == "257 261\n"
    assert run(f"encode {pair} '<|endoftext|>' '<|endoftext|>'") == "260\n"
    assert run(f"decode {pair} '<a>=300' '<b>=301' [301] 257") == "<b>the"
    assert run(f"encode {pair} EOS --special-tokens BOS BOSEOS") == "262 261\n"


def test_convert_through_tiktoken_and_back(run):
    said = run("convert data/bpe.json a.tiktoken --to tiktoken")
    assert said.startswith("wrote a.tiktoken\nnote: ") and "pattern='gpt2'" in said
    assert "--pattern" in run("encode the --tokenizer a.tiktoken", status=1)
    run("convert a.tiktoken b.json --to gutenbpe --pattern gpt2 --special-tokens '<|endoftext|>'")
    assert Path("b.json").read_bytes() == Path("data/bpe.json").read_bytes()


def test_convert_pickles(run):
    tokenizer = Tokenizer.load("data/bpe.json")
    Path("vocab.pkl").write_bytes(pickle.dumps(tokenizer.vocab))
    Path("merges.pkl").write_bytes(pickle.dumps(tokenizer.byte_merges))
    run("convert vocab.pkl hf --merges merges.pkl --to huggingface")
    assert run("encode the --tokenizer hf") == "257\n"


@pytest.mark.parametrize(
    ("line", "status", "named"),
    [
        ("decode 257 -1", 1, "-1"),
        ("decode 261", 1, "261"),
        ("decode 99999999999999999999999", 1, "99999999999999999999999"),
        ("decode 1.5", 1, "'1.5' is not an id"),
        ("decode --input text.txt", 1, "text.txt: 'the' is not an id"),
        ("decode --tokeniser x", 2, "--tokeniser"),
        ("decode 1 --input text.txt", 2, "either IDS or --input"),
        ("encode a --input text.txt", 2, "either TEXT or --input"),
        ("encode a --dtype int32", 2, "add --out"),
        ("encode a --show --out a.npy", 2, "either --show or --out"),
        ("encode a --vocab v.json", 2, "go together"),
        ("encode a --tokenizer t --vocab v --merges m", 2, "either --tokenizer"),
        ("encode a --special-tokens '<a>=300' '<b>'", 2, "=ID"),
        ("encode a --out a.txt", 1, "ends in .npy"),
        ("encode --input text.txt --out text.txt", 1, "would replace"),
        ("encode a --out a.bin --dtype uint16 --special-tokens '<a>=65536'", 1, "too small"),
        ("encode --input latin1.txt --out a.npy", 1, "latin1.txt, line 2"),
        ("encode --input absent.txt --out a.npy", 1, "absent.txt"),
        ("encode a --tokenizer absent.json", 1, "absent.json"),
        ("convert data/bpe.json a.json --to ycode", 1, "implies the pattern 'code'"),
        ("convert data/bpe.json a.json --to spm", 2, "huggingface"),
    ],
)
def test_errors_name_their_cause_and_write_nothing(line, status, named, run):
    Path("latin1.txt").write_bytes(b"a\ncaf\xe9\n")
    before = set(Path().iterdir())
    assert named in run(line, status=status)
    assert set(Path().iterdir()) == before


def test_without_a_default_tokenizer(run):
    Path("data/bpe.json").unlink()
    assert "run `dvc repro`, or pass --tokenizer" in run("encode a", status=1)
    Path("params.yaml").unlink()
    assert "no workspace" in run("encode a", status=1)


def test_one_ctrl_d_ends_the_text_on_a_terminal(monkeypatch):
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
        keys.write(b"the\n\x04for the shell\n\x04\x04")
        monkeypatch.setattr(sys, "stdin", stdin)
        assert b"".join(stdin_blocks()) == b"the\n"


def test_a_non_blocking_pipe_is_read_to_its_end(monkeypatch):
    reader, writer = os.pipe()
    os.set_blocking(reader, False)

    def catch_up(*streams):
        os.write(writer, b"late")
        os.close(writer)

    monkeypatch.setattr("select.select", catch_up)
    with open(reader) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert b"".join(stdin_blocks()) == b"late"


@pytest.mark.parametrize("name", ["encode", "decode"])
def test_a_closed_stdin(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", None)
    assert main([name]) == 1
    assert "stdin is closed" in capsys.readouterr().err


def test_a_file_name_given_as_the_text_gets_a_warning(capsys):
    assert main(["encode", "text.txt"]) == 0
    out, err = capsys.readouterr()
    assert len(out.split()) == 8 and "--input" in err


def test_convert_writes_through_a_descriptor_that_leads_to_a_file(run):
    with open("redirected", "wb") as file:
        run(f"convert data/bpe.json /dev/fd/{file.fileno()} --to gutenbpe")
    assert Path("redirected").read_bytes() == Path("data/bpe.json").read_bytes()


def test_convert_tells_files_from_folders(run):
    for format in ("tiktoken", "minbpe"):
        assert "new is a folder" in run(f"convert data/bpe.json new/ --to {format}", status=1)
    assert "wrote new/vocab.json" in run("convert data/bpe.json new/ --to gpt2")
    assert "text.txt: Not a directory" in run("convert data/bpe.json text.txt --to gpt2", status=1)


def test_tokens_that_transformers_added_to_a_vocabulary(run):
    run("convert data/bpe.json slow --to gpt2")
    Path("slow/added_tokens.json").write_text('{"[PAD]": 261}')
    assert run("encode 'the[PAD]<|endoftext|>' --tokenizer slow") == "257 261 260\n"
    assert run("encode '<s>' --tokenizer slow --special-tokens '<s>'") == "262\n"
    Path("slow/added_tokens.json").write_text("[]")
    assert "added_tokens.json: it must be" in run("encode the --tokenizer slow", status=1)
