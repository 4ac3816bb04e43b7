"""Stands in for the `dvc` or `gutenbpe` command, and logs its time and peak memory.

Run as `python -P metered.py LOG COMMAND ARG...`. It runs the command's own entry point in this
process, so measuring costs nothing.
"""

import json
import resource
import sys
import time
from importlib import import_module

ENTRY_POINTS = {"dvc": "dvc.cli", "gutenbpe": "gutenbpe.cli.main"}


def peak_bytes() -> int:
    """On Linux, getrusage would report the parent's peak if that were higher."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with open("/proc/self/status", encoding="utf-8") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM:"))


def main() -> int:
    started = time.perf_counter()
    log, *sys.argv = sys.argv[1:]
    words = list(sys.argv)
    status: int = import_module(ENTRY_POINTS[words[0]]).main()
    with open(log, "a", encoding="utf-8") as file:
        print(json.dumps([words, time.perf_counter() - started, peak_bytes()]), file=file)
    return status


if __name__ == "__main__":
    sys.exit(main())
