"""Runs stages on a workspace's text without touching the workspace."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import read_json, write_json
from gutenbpe.stages import graph
from gutenbpe.stages.runner import run_all
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import Workspace
from gutenbpe.workspace.pins import all_books


@contextmanager
def split_aside(
    ws: Workspace, params: Params, records: Mapping[int, Any] | None = None
) -> Iterator[Workspace]:
    """A workspace with the same root and bodies, split afresh, whose data/ is temporary.

    A book's sections start where its record says: the one in `records`, or else the stored one.
    """
    ebooks = [book.ebook for book in all_books(ws, params)]
    for ebook in ebooks:
        if not ws.clean(ebook).is_file():
            raise GutenbpeError(
                f"{ws.clean(ebook)} is missing; run `dvc repro`, or download ebook {ebook} "
                "yourself and run `gutenbpe prepare --source FILE`"
            )
    with TemporaryDirectory(prefix="gutenbpe-") as folder:
        scratch = replace(ws, data_root=Path(folder))
        scratch.clean_dir.mkdir(parents=True)
        for ebook in ebooks:
            scratch.clean(ebook).symlink_to(ws.clean(ebook).resolve())
            if records and ebook in records:
                write_json(scratch.record(ebook), records[ebook])
            elif ws.record(ebook).is_file():
                write_json(scratch.record(ebook), read_json(ws.record(ebook)))
        stages = list(graph.STAGES)
        run_all(scratch, params, stages[stages.index("strip") + 1 : stages.index("train")])
        yield scratch
