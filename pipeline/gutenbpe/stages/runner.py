"""Runs the stages: one at a time for DVC, or all of them in this process."""

import atexit
import gc
import json
import os
import re
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib import import_module

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import remove_abandoned
from gutenbpe.stages import dvcfile, graph, plan
from gutenbpe.stages.experiments import refuse_partial_copy
from gutenbpe.workspace.params import Params, load_params
from gutenbpe.workspace.paths import PLACEHOLDER, Workspace, keep_only

STAGES = tuple(graph.STAGES)
"""In running order. The plan is not among them, since only DVC needs it."""
LOG_VERSION = 1
LOGGED_VARIABLES = ("GUTENBERG_MIRROR", "GUTENBPE_THREADS", "GUTENBPE_ENGINE")


def run_all(ws: Workspace, params: Params, stages: Iterable[str] = STAGES) -> None:
    """Run stages whether or not they are up to date. Any folder will do as the workspace."""
    for stage in stages:
        _run(ws, params, stage, graph.STAGES[stage].items(params))


def run_stage(ws: Workspace, stage: str, item: str | None = None) -> None:
    """Run a stage on DVC's behalf: only on the code that DVC hashed, and with a line in the log."""
    if "DVC_STAGE" in os.environ:
        _tune_process(stage)
    with _logged(ws, stage if item is None else f"{stage}@{item}"):
        plan.check_code(ws, stage)
        planned = "DVC_STAGE" in os.environ and stage != plan.NAME
        params = plan.params_for(ws, stage, item) if planned else load_params(ws)
        items = None if stage == plan.NAME else graph.STAGES[stage].items(params)
        if item is not None and item not in (items or ()):
            known = f"params.yaml gives it {', '.join(items)}" if items else "it has none"
            raise GutenbpeError(f"the {stage} stage has no item {item!r}; {known}")
        _remove_abandoned_writes(ws)
        refuse_partial_copy(ws, params)
        if stage == plan.NAME:
            dvcfile.check_sources(ws, params)
            plan.run(ws, params)
            return
        if planned:
            plan.check_current(ws, params, stage, item)
        else:  # a run by hand needs no plan, and so may have had none of its checks
            plan.refuse_sources_in_outputs(ws, params)
        try:
            if not planned:
                _catch_up(ws, params, stage)
            _run(ws, params, stage, items if item is None else [item])
        except FileNotFoundError as error:
            raise GutenbpeError(
                f"{error.filename} is missing; `dvc repro` runs the stages in their order"
            ) from None


def _catch_up(ws: Workspace, params: Params, stage: str) -> None:
    """Scripts for 0.1.0 know no curate stage, and run the export before the report."""
    if stage == "split":
        _run(ws, params, "curate", None)
    elif stage == "export":
        from gutenbpe.stages.proof import awaits_report

        if awaits_report(ws, params):
            _run(ws, params, "report", None)


def _tune_process(stage: str) -> None:
    """Spare a process that runs just one stage what would be a third of a small stage's time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # so that nothing is collected on the way out
    if stage != "probe":  # only it multiplies matrices, and idle threads spin
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _run(ws: Workspace, params: Params, stage: str, items: list[str] | None) -> None:
    _remove_leftovers(ws, params, stage)
    if items is None:
        import_module(f"gutenbpe.stages.{stage}").run(ws, params)
    for item in items or ():
        import_module(f"gutenbpe.stages.{stage}").run(ws, params, item)


def _remove_leftovers(ws: Workspace, params: Params, stage: str) -> None:
    """DVC forgets the output of an item taken out of params.yaml, but would go on hashing it.

    The first stage that reads the items' folder takes it out.
    """
    for dep in graph.STAGES[stage].deps:
        wanted = graph.item_files(ws, params, dep)
        first_reader = next(name for name, other in graph.STAGES.items() if dep in other.deps)
        if wanted is not None and stage == first_reader:
            keep_only(ws.at(dep), [ws.at(dep) / PLACEHOLDER, *wanted])


def _remove_abandoned_writes(ws: Workspace) -> None:
    """Clear up after killed runs, in the folders that DVC doesn't itself empty."""
    outputs = (output for stage in graph.STAGES.values() for output in stage.outputs)
    own = [ws.root, ws.private_dir, ws.store_dir, ws.hashes_dir, ws.plots_dir]
    for folder in {*own, *(ws.at(path).parent for path in outputs)}:
        remove_abandoned(folder)


@contextmanager
def _logged(ws: Workspace, stage: str) -> Iterator[None]:
    """Note the when, where and how of a run, which no tracked file may hold."""
    started, clock, error = datetime.now(UTC), time.perf_counter(), None
    try:
        yield
    except BaseException as failure:
        error = str(failure) or type(failure).__name__
        raise
    finally:
        entry = {
            "version": LOG_VERSION,
            "stage": stage,
            "started": started.isoformat(timespec="seconds"),
            "seconds": round(time.perf_counter() - clock, 3),
            "host": socket.gethostname(),
            "environment": {key: os.environ[key] for key in LOGGED_VARIABLES if key in os.environ},
            "error": error,
        }
        line = re.sub(r'://[^/\s"]*@', "://", json.dumps(entry))  # a URL may hold a password
        with suppress(OSError):  # a full disk is the stage's error to report
            ws.private_dir.mkdir(exist_ok=True)
            with open(ws.run_log, "a", encoding="utf-8") as log:
                print(line, file=log)
