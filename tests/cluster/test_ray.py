"""The Ray engine, on a real cluster of two nodes on loopback."""

import sys
from pathlib import Path

import pytest

from benchmarks.cluster import two_nodes
from support.awkward import awkward_text
from support.workspaces import copy_workspace, dvc, environment, new_workspace, run

pytestmark = pytest.mark.slow

# Each node's Python logs the kinds of work that it does, and whether it read a file itself. The
# first node to open one is blind from then on. The first worker to reach each kind of work is
# killed, if the test has asked for that.
SITECUSTOMIZE = """
import os, signal, sys
if any("default_worker" in word for word in sys.orig_argv):
    from contextlib import suppress
    from pathlib import Path
    from gutenbpe.bpe import codec
    from gutenbpe.bpe.train import counting
    from gutenbpe.corpus import curation
    from gutenbpe.common import pools
    from gutenbpe.stages import strip
    home, node = Path.home(), str(os.getppid())

    def watch(kind, owner, name):
        work = getattr(owner, name)
        def watched(*args, **options):
            (home / f"worked-{kind}-{node}").touch()
            try:
                (home / f"kill-{kind}").unlink()
            except FileNotFoundError:
                return work(*args, **options)
            os.kill(os.getpid(), signal.SIGKILL)
        setattr(owner, name, watched)

    watch("strip", strip, "clean")
    watch("curate", curation, "_edit")
    watch("count", counting, "_add_batch")
    watch("encode", codec._Job, "__call__")

    def open_if_visible(*args):
        with suppress(FileExistsError):
            (home / "blind").symlink_to(node)
        if os.readlink(home / "blind") == node:
            raise FileNotFoundError(2, "No such file or directory")
        (home / f"read-{node}").touch()
        return open(*args)
    pools.open = open_if_visible
"""
KINDS = ("strip", "curate", "count", "encode")


@pytest.fixture(scope="module")
def cluster():
    """The environment of a driver. Its HOME is where the workers leave their marks."""
    with two_nodes(environment(), SITECUSTOMIZE) as variables:
        yield variables


def test_the_lock_equals_the_local_engines_though_workers_are_killed_or_blind(cluster, tmp_path):
    curation = {"curate.unwrap": True, "curate.markup": "drop", "curate.duplicates": "drop"}
    local = new_workspace(tmp_path / "local", {"files": [{"path": "texts"}], **curation})
    (local.root / "texts").mkdir()
    for seed in range(32):
        text = awkward_text(seed, 1000).replace("\0", "").encode()
        (local.root / "texts" / f"{seed}.txt").write_bytes(text * (1 + 600_000 // len(text)))
    spread = copy_workspace(local, tmp_path / "ray")
    home = Path(cluster["HOME"])
    for kind in KINDS:
        (home / f"kill-{kind}").touch()

    dvc(local, "repro", "encode")
    dvc(spread, "repro", "encode", **cluster)

    assert (spread.root / "dvc.lock").read_bytes() == (local.root / "dvc.lock").read_bytes()
    assert not list(home.glob("kill-*"))
    assert [len(list(home.glob(f"worked-{kind}-*"))) for kind in ("count", "encode")] == [2, 2]
    (seeing,) = home.glob("read-*")
    assert seeing.name != f"read-{(home / 'blind').readlink()}"


def test_many_rounds_a_custom_pattern_and_a_workers_error(cluster, tmp_path):
    code = """if True:
        import os, pytest
        from support.awkward import awkward_text
        from gutenbpe import GutenbpeError, Tokenizer
        from gutenbpe.bpe import splitter
        from gutenbpe.bpe.train.counting import Grouped
        from gutenbpe.bpe.train.options import TrainOptions
        from gutenbpe.bpe.train.training import train
        from gutenbpe.common import cluster, parallel as ordered

        splitter.BATCH_BYTES = ordered.TASK_BYTES = 64
        texts = [awkward_text(seed, 40) for seed in range(120)]
        open("text", "wb").write("<|endoftext|>".join(texts).encode())
        options = TrainOptions(600, mix={"a": 0.7}, max_token_bytes=6, whole_characters=True)
        results = []
        for os.environ["GUTENBPE_ENGINE"] in ("local", "ray"):
            tok = Tokenizer.train(texts, 600, pattern=r"\\w+|\\s")
            mixed = train(Grouped(zip("abc" * 40, texts), "abc"), options).model
            results.append((tok.merges, tok.encode_file("text").tolist(), mixed.merges))
        assert results[0] == results[1]
        with pytest.raises(GutenbpeError, match="^the text is not valid UTF-8"):
            Tokenizer.train([b"\\xff"], 300)
        cluster._code = lambda: "other sources"
        with pytest.raises(GutenbpeError, match="driver other sources; install the same"):
            Tokenizer.train("text", 257)
    """
    tests = Path(__file__).parents[1]
    assert run(tmp_path, sys.executable, "-c", code, **cluster, PYTHONPATH=tests).returncode == 0
