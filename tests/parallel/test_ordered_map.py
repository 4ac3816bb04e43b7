"""The ordered map on threads and in processes."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from itertools import count
from operator import call

import psutil
import pytest

from gutenbpe import GutenbpeError
from gutenbpe.common.errors import TerminalHandler, inform, log_only_to, silenced, warn
from gutenbpe.common.parallel import TASK_BYTES, ordered_map


def test_results_keep_their_order_though_the_first_ends_last():
    second_done = threading.Event()

    def work(item):
        if item == 0:
            assert second_done.wait(60)
        second_done.set()
        return item

    assert list(ordered_map(work, range(50), threads=2)) == list(range(50))


@pytest.mark.parametrize("holds_gil", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_only_a_few_items_are_read_ahead(holds_gil):
    items = count()
    with closing(ordered_map(str, items, holds_gil=holds_gil, threads=2)) as results:
        assert [next(results) for _ in range(20)] == list(map(str, range(20)))
    assert next(items) <= 20 + 4


def test_small_items_travel_together():
    sums = ordered_map(int, range(9), size=lambda item: TASK_BYTES // 4, combine=sum, threads=2)
    assert list(sums) == [0 + 1 + 2 + 3, 4 + 5 + 6 + 7, 8]


def test_a_huge_item_stays_on_the_thread_that_hears_ctrl_c():
    sizes = [TASK_BYTES, 64 << 20, TASK_BYTES]
    idents = ordered_map(lambda item: threading.get_ident(), sizes, size=int, threads=2)
    assert [ident == threading.get_ident() for ident in idents] == [False, True, False]


def test_little_work_starts_no_process():
    pids = ordered_map(call, [os.getpid] * 100, size=lambda item: 1000, holds_gil=True, threads=2)
    assert set(pids) == {os.getpid()}


@pytest.mark.slow
def test_the_command_line_prints_the_workers_warnings_once(capfd):
    with log_only_to(TerminalHandler()):
        list(ordered_map(warn, ["5% lost", "other"] * 4, holds_gil=True, threads=2))
    assert capfd.readouterr().err == "warning: 5% lost\nwarning: other\n"


@pytest.mark.slow
def test_a_library_user_gets_the_workers_warnings_but_no_notes(caplog):
    for log in (warn, inform):
        list(ordered_map(log, "abcd", holds_gil=True, threads=2))
    assert [(record.name, record.message) for record in caplog.records] == [
        ("gutenbpe", letter) for letter in "abcd"
    ]
    assert os.getpid() not in {record.process for record in caplog.records}


@pytest.mark.slow
def test_silence_reaches_the_workers_and_then_ends(capfd):
    with silenced():
        list(ordered_map(warn, "abcd", holds_gil=True, threads=2))
    inform("a note")
    assert capfd.readouterr().err == "a note\n"


@pytest.mark.slow
def test_a_process_that_dies_is_an_error():
    with pytest.raises(GutenbpeError, match="worker process died"):
        list(ordered_map(signal.raise_signal, [signal.SIGKILL] * 4, holds_gil=True, threads=2))


@pytest.mark.slow
def test_a_script_without_a_main_guard_in_a_daemon_and_at_exit(tmp_path):
    (tmp_path / "script.py").write_text(
        """if True:
        import atexit, multiprocessing, operator, os
        from gutenbpe.common.parallel import ordered_map
        def show():
            pids = list(ordered_map(operator.call, [os.getpid] * 4, holds_gil=True, threads=2))
            print(pids.count(os.getpid()), flush=True)
        show()
        daemon = multiprocessing.get_context("fork").Process(target=show, daemon=True)
        daemon.start()
        daemon.join()
        atexit.register(show)
        """
    )
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["0", "4", "4"], "")


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["ctrl-c", "kill"])
def test_busy_workers_end_with_their_parent(ending):
    code = """if True:
        import signal, time
        from gutenbpe.common.parallel import ordered_map
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            for _ in ordered_map(time.sleep, [0, 600, 600, 600], holds_gil=True, threads=2):
                print("working", flush=True)
        except KeyboardInterrupt:
            print("interrupted")
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    parent = subprocess.Popen([sys.executable, "-c", code], start_new_session=True, **pipes)
    try:
        assert parent.stdout.readline() == "working\n"
        children = psutil.Process(parent.pid).children()
        assert len(children) >= 2
        if ending == "kill":
            parent.kill()
            parent.communicate(timeout=60)
        else:
            os.killpg(parent.pid, signal.SIGINT)
            assert parent.communicate(timeout=60) == ("interrupted\n", "")
        deadline = time.monotonic() + 60
        while any(map(is_alive, children)):
            assert time.monotonic() < deadline
            time.sleep(0.05)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(parent.pid, signal.SIGKILL)
