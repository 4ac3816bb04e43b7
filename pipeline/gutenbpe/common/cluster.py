"""A Ray cluster as a pool. Workers read the files that they can see, and are sent the others."""

import logging
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import sha256_sources
from gutenbpe.common.pools import (
    Job,
    Outcome,
    Pool,
    UnavailableFileError,
    Wait,
    pickled_with_bytes,
    run_pickled,
)

_RETRIES = 5
_FEWEST_TASKS, _MOST_TASKS = 8, 128  # in flight; Ray keeps their items until the result is taken


def is_wanted() -> bool:
    """Whether GUTENBPE_ENGINE asks for Ray."""
    engine = os.environ.get("GUTENBPE_ENGINE") or "local"
    if engine not in ("local", "ray"):
        raise GutenbpeError(f"GUTENBPE_ENGINE is {engine!r}; set it to local or ray")
    return engine == "ray"


def join() -> bool:
    """Connect to the user's cluster, if the environment asks for one. This never starts a Ray.

    A Ray that starts up asks cloud metadata addresses where it runs, with its statistics off too.
    """
    if not is_wanted():
        return False
    try:
        import ray
    except ImportError:
        raise GutenbpeError(
            "GUTENBPE_ENGINE=ray needs Ray: run `pip install ray`, or unset the variable"
        ) from None
    if ray.is_initialized():
        return True
    address = os.environ.get("RAY_ADDRESS") or "local"
    if address == "local":  # Ray's word for starting a new one
        _say_that_work_stays_here()
        return False
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError) as error:
        raise GutenbpeError(f"cannot reach Ray ({error}); check RAY_ADDRESS") from None
    return True


@contextmanager
def pool(job: Job) -> Iterator[Pool]:
    """Run tasks on the cluster that `join` connected to, again if their worker dies."""
    from multiprocessing.pool import ThreadPool

    import ray

    try:
        run: Any = ray.remote(max_retries=_RETRIES, scheduling_strategy="SPREAD")(_run)
        pickled = ray.put(pickle.dumps(job))
        resources: Any = ray.cluster_resources
        window = min(max(2 * int(resources().get("CPU", 0)), _FEWEST_TASKS), _MOST_TASKS)

        def complete(task: list[Any]) -> Any:
            try:
                return ray.get(run.remote(_code(), pickled, pickle.dumps(task)))
            except UnavailableFileError:
                return ray.get(run.remote(_code(), pickled, pickled_with_bytes(task)))

        def submit(task: list[Any]) -> Wait:
            waiting = waiters.apply_async(complete, (task,))
            return lambda: waiting.get().unpack()

        # Unlike an executor's, these threads don't hold up Ctrl-C while the cluster stalls.
        with ThreadPool(window) as waiters:
            yield Pool(submit, window)
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), GutenbpeError):
            raise cause from None
        raise GutenbpeError(
            f"the Ray cluster failed: {str(error).strip().splitlines()[-1]}; check that every "
            "node is up and has this gutenbpe installed, or unset GUTENBPE_ENGINE"
        ) from None


def require_same(worker: str, driver: str) -> None:
    """Refuse a worker that might give other bytes than the driver would."""
    if worker != driver:
        raise GutenbpeError(
            f"a worker has {worker}, and the driver {driver}; install the same on every node"
        )


def _run(code: str, job: bytes, task: bytes) -> Outcome:
    require_same(_code(), code)
    return run_pickled(job, pickle.loads(task))


@cache
def _code() -> str:
    """Name this process's Python sources. The work that needs the core checks that itself."""
    return f"gutenbpe sources {sha256_sources(Path(__file__).parents[1])[:12]}"


@cache  # once is enough
def _say_that_work_stays_here() -> None:
    warn(
        "RAY_ADDRESS names no cluster, so the work stays on this machine; "
        "set it to the head node's address, or to auto for a Ray that runs here"
    )
