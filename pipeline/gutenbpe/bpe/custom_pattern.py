"""Runs a user's own expression through `regex`, in this process or in helper processes.

`regex` takes the GIL for every match, so threads alone would use one core. The helpers are plain
subprocesses because multiprocessing would import the user's main script again.
"""

import pickle
import subprocess
import sys
import threading
from array import array
from contextlib import suppress

from gutenbpe.bpe.limits import PATTERN_SECONDS, PATTERN_SECONDS_PER_MB
from gutenbpe.common.errors import GutenbpeError, InvalidTextError

_LONGEST_FINDALL = 8 << 20  # its list of matches takes some 15 times the text's memory


def chunk_lengths(expression: str, segments: list[bytes]) -> bytes:
    """The length in characters of every chunk, as uint32. Skipped text is a chunk of its own."""
    import regex

    pattern = regex.compile(expression)
    lengths = array("I")
    for segment in segments:
        try:
            text = segment.decode()
        except UnicodeDecodeError:
            raise InvalidTextError("the text is not valid UTF-8; convert it first") from None
        seconds = PATTERN_SECONDS + PATTERN_SECONDS_PER_MB * len(segment) / 1e6
        try:
            if not pattern.groups and len(text) <= _LONGEST_FINDALL:
                found = pattern.findall(text, timeout=seconds, concurrent=False)
                matched = array("I", filter(None, map(len, found)))
                if sum(matched) == len(text):
                    lengths += matched
                    continue
            done = 0
            for match in pattern.finditer(text, timeout=seconds, concurrent=False):
                start, end = match.span()
                if end > max(start, done):
                    if start > done:
                        lengths.append(start - done)
                    lengths.append(end - max(start, done))
                    done = end
            if done < len(text):
                lengths.append(len(text) - done)
        except TimeoutError:
            raise GutenbpeError(
                f"the pattern {expression!r} passed its limit of {seconds:.0f} s on a text of "
                f"{len(segment):,} bytes; it probably backtracks, so make its repeats possessive"
            ) from None
    return lengths.tobytes()


class Helpers:
    """`chunk_lengths` with a process for each thread that calls it, but the one that made this."""

    def __init__(self) -> None:
        self._owner = threading.get_ident()
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def chunk_lengths(self, expression: str, segments: list[bytes]) -> bytes:
        thread = threading.get_ident()
        if thread == self._owner:
            return chunk_lengths(expression, segments)
        if thread not in self._processes:
            code = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
            self._processes[thread] = subprocess.Popen(
                [sys.executable, "-c", code, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        process = self._processes[thread]
        assert process.stdin and process.stdout
        try:
            pickle.dump((expression, segments), process.stdin)
            process.stdin.flush()
            reply: bytes | Exception = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise GutenbpeError(
                "a process running the pattern died, perhaps for lack of memory; "
                "try with GUTENBPE_THREADS=1"
            ) from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        """End the processes, which also frees any thread that waits for one."""
        for process in list(self._processes.values()):
            process.kill()
            with suppress(OSError), process:
                pass


def serve() -> None:
    """A helper's life. It ends with an EOFError when its parent does."""
    while True:
        expression, segments = pickle.load(sys.stdin.buffer)
        reply: bytes | Exception
        try:
            reply = chunk_lengths(expression, segments)
        except (GutenbpeError, MemoryError) as error:
            reply = error
        pickle.dump(reply, sys.stdout.buffer)
        sys.stdout.buffer.flush()
