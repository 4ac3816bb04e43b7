"""Holds the recorded runs of the user's own stages to dvc.lock, dvc.yaml and the files.

A recorded command is only ever compared. What is opened is what the workspace's dvc.yaml names.
"""

from typing import Any

from gutenbpe.audit.claim import Claim
from gutenbpe.audit.links import Link, Status
from gutenbpe.audit.values import describe_differences
from gutenbpe.common.errors import GutenbpeError, LimitError
from gutenbpe.stages.provenance import named_paths
from gutenbpe.stages.upstream import Record, as_it_stands, as_locked, stages_behind
from gutenbpe.workspace.paths import Workspace

STAGE = "upstream"
_NOT_RUN = "a rebuild runs no command of yours, and starts from its output"
_RENEW = "`dvc repro --force --single-item provenance page` records it"


def check_upstream(ws: Workspace, claim: Claim) -> list[Link]:
    """A link for each stage that is recorded, or that should be."""
    recorded = {record["name"]: record for record in claim.provenance.get("upstream", ())}
    if not ws.dvc_file.exists():
        return _unchecked(claim, f"there is no {ws.dvc_file.name} to compare it with")
    try:
        with stages_behind(ws, named_paths(claim.params)) as stages:
            return [
                _check(ws, claim, name, recorded.get(name), stages.get(name))
                for name in recorded | stages
            ]
    except LimitError:
        raise
    except GutenbpeError as error:
        whole = Link(STAGE, ws.dvc_file.name, Status.UNCHECKED, detail=str(error))
        return _unchecked(claim, str(error)) or [whole]


def not_run(claim: Claim) -> list[Link]:
    """The links in a rebuild."""
    return _unchecked(claim, _NOT_RUN)


def _unchecked(claim: Claim, detail: str) -> list[Link]:
    records = claim.provenance.get("upstream", ())
    return [Link(STAGE, record["name"], Status.UNCHECKED, detail=detail) for record in records]


def _check(ws: Workspace, claim: Claim, name: str, recorded: Record | None, stage: Any) -> Link:
    link = Link(STAGE, name, Status.OK)
    if stage is None:
        return link.marked(Status.CHANGED, f"no such stage writes a source any more; {_RENEW}")
    locked = as_locked(ws, stage)
    if recorded is None:
        if claim.other_code or locked is None:
            return link.marked(Status.UNCHECKED, "it writes a source, but no run of it is recorded")
        return link.marked(Status.UNRECORDED, f"it writes a source; {_RENEW}")
    if locked and (detail := describe_differences(recorded, locked)):
        advice = f"it has run since. Where `dvc repro` finds nothing to do, {_RENEW}"
        return link.marked(Status.CHANGED, f"{detail} in dvc.lock: {advice}")
    now, unread = as_it_stands(ws, stage), []
    for side in ("inputs", "outputs"):
        for path in (path for path, hashes in now[side].items() if hashes is None):
            unread.append(path)
            now[side][path] = recorded[side].get(path)
    if detail := describe_differences(recorded, now):
        if stage.frozen:
            return link.marked(Status.UNCHECKED, f"it is frozen, and {detail}")
        return link.marked(Status.CHANGED, f"{detail}; `dvc repro` runs it again")
    if unread:
        return link.marked(Status.UNCHECKED, f"not at hand: {', '.join(unread)}; the rest is equal")
    return link
