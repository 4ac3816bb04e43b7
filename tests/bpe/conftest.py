import pytest

from gutenbpe.bpe.core import native


@pytest.fixture(params=native.available_paths())
def path(request):
    """Runs a test on each scanner path that this processor has."""
    native.use_path(request.param)
    yield request.param
    native.use_path(native.available_paths()[-1])


@pytest.fixture
def small_batches(monkeypatch):
    """Makes short texts take the many-batch, many-thread route."""
    monkeypatch.setattr("gutenbpe.bpe.splitter.BATCH_BYTES", 64)
    monkeypatch.setattr("gutenbpe.bpe.codec.BATCH_BYTES", 64)
    monkeypatch.setattr("gutenbpe.common.parallel.TASK_BYTES", 32)
    monkeypatch.setattr("gutenbpe.bpe.tokenizer._ITERABLE_BATCH_BYTES", 1)
    monkeypatch.setattr("gutenbpe.bpe.train.counting._CHUNKS_PER_THREAD", 20)
