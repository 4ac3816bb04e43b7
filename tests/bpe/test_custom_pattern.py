"""The time limit of a user's own expression, by either of its two clocks."""

import signal
from array import array
from concurrent.futures import ThreadPoolExecutor

import pytest

from gutenbpe import GutenbpeError
from gutenbpe.bpe import custom_patterns

RUNAWAY = (r"(?:a|aa)+$", [b"a" * 2000 + b"!"])


@pytest.fixture(autouse=True)
def short_limit(monkeypatch):
    monkeypatch.setattr(custom_patterns, "PATTERN_SECONDS", 0.05)


def test_the_timer_stops_a_runaway_and_is_given_back():
    with pytest.raises(GutenbpeError, match="passed its limit"):
        custom_patterns.chunk_lengths(*RUNAWAY)
    assert custom_patterns.chunk_lengths("a+", [b"a" * 2000]) == array("I", [2000]).tobytes()
    assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)
    assert signal.getsignal(signal.SIGVTALRM) == signal.SIG_DFL


def test_a_runaway_stops_on_another_thread():
    with ThreadPoolExecutor(1) as pool, pytest.raises(GutenbpeError, match="passed its limit"):
        pool.submit(custom_patterns.chunk_lengths, *RUNAWAY).result()


def test_a_timer_in_other_use_is_left_alone():
    previous = signal.signal(signal.SIGVTALRM, signal.SIG_IGN)
    try:
        with pytest.raises(GutenbpeError, match="passed its limit"):
            custom_patterns.chunk_lengths(*RUNAWAY)
        assert signal.getsignal(signal.SIGVTALRM) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGVTALRM, previous)
