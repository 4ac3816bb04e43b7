import importlib.util
import inspect
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import settings

from gutenbpe.common.errors import TerminalHandler, log_only_to

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

if core := os.environ.get("GUTENBPE_TEST_CORE"):  # `make sanitize` tests another build of the core
    spec = importlib.util.spec_from_file_location("gutenbpe._native", core)
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


def pytest_ignore_collect(collection_path, config):
    """`make test-fast` doesn't import a wholly slow file, and with it torch, Ray or a browser."""
    if config.option.markexpr == "not slow" and collection_path.suffix == ".py":
        return b"\npytestmark = pytest.mark.slow\n" in collection_path.read_bytes() or None
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that calls `support.workspaces.dvc` itself is slow, whether it says so or not."""
    for item in items:
        if "dvc" in inspect.unwrap(item.function).__code__.co_names:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def log_to_stderr(request):
    """Print every warning and note as the command line would, for tests that read stderr.

    A test that asks for `caplog` gets logging as a user of the library has it.
    """
    printing = log_only_to(TerminalHandler(once=False))
    with nullcontext() if "caplog" in request.fixturenames else printing:
        yield


@pytest.fixture(scope="session")
def mirror():
    """The folder of real books. Without it a test is skipped, or fails where books are required."""
    folder = Path(os.environ.get("GUTENBERG_MIRROR", ""))
    if not (folder / "cache/epub/1661/pg1661.txt").is_file():
        reason = "needs real books: set GUTENBERG_MIRROR to a mirror folder"
        (pytest.fail if os.environ.get("GUTENBPE_TEST_NO_SKIPS") else pytest.skip)(reason)
    return folder.resolve()


@pytest.fixture(scope="session")
def holmes_text(mirror):
    """The whole download of ebook 1661, with LF line endings."""
    return (mirror / "cache/epub/1661/pg1661.txt").read_text(encoding="utf-8-sig")
