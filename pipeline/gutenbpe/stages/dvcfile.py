"""The table of stages as DVC and git need it: dvc.yaml, and the rules for .gitignore."""

import re
from collections.abc import Sequence
from typing import Any

import yaml

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import read_bytes
from gutenbpe.stages import graph
from gutenbpe.stages.plan import plan_file
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import Workspace

_HEADER = """\
# Written by `{command}`, from gutenbpe's table of stages.
# `plan` checks params.yaml, and notes each stage's params and the fingerprint of its code in
# data/plan/. So a stage runs again when its data, its params or its own code have changed.
# remote://workspace/ is this folder. `dvc exp run` would commit a plain dependency to git.
"""

_WORKSPACE_REMOTE = "remote://workspace/"


def text(params: Params | None = None, *, in_repository: bool = False) -> str:
    """The repository's pipeline follows its sources, and any other follows gutenbpe.lock."""
    code = Workspace.source_root if in_repository else Workspace.code_stamp
    plan = {
        "cmd": "gutenbpe stage plan",
        "params": [{Workspace.params_file: None}],
        "deps": [code],
        # DVC would otherwise clear it before the checks, or skip them for a cached run.
        "outs": [
            {Workspace.plan_dir: {"persist": True}},
            {Workspace.template_link: {"cache": False, "persist": True}},
            {Workspace.base_link: {"cache": False, "persist": True}},
        ],
    }
    stages = {"plan": plan} | {name: _definition(name, params) for name in graph.STAGES}
    blocks = [_dump({"stages": {name: stage}}) for name, stage in stages.items()]
    return (
        _HEADER.format(command="make graph" if in_repository else "gutenbpe init")
        + "\nstages:\n"
        + "\n".join(block.removeprefix("stages:\n") for block in blocks)
        + "\n"
        + _dump({"plots": _plots()})
    )


def ignore_rules() -> list[str]:
    """Our own cached outputs and no more, so that the user can keep other things in data/."""
    return [f"/{place}" for place in graph.places(cached_only=True)]


def check_sources(ws: Workspace, params: Params) -> None:
    """Refuse a dvc.yaml that cannot lead DVC to one of the user's files."""
    written = read_bytes(ws.dvc_file).decode(errors="replace") if ws.dvc_file.exists() else ""
    for each in (stage.each for stage in graph.STAGES.values() if stage.each):
        plain = [path for path in each.sources(params) if _dependency(path) == path]
        if plain and f"{_WORKSPACE_REMOTE}{each.source_in_dvc}" in written:
            raise GutenbpeError(
                f"{each.key} names {plain[0]}, which dvc.yaml must list by itself; run "
                "`gutenbpe init --upgrade`, and then this command again"
            )


def _dependency(path: str) -> str:
    """How dvc.yaml names a file of the user's, so that an experiment doesn't commit it to git.

    An absolute path is never committed. DVC reads the remote's form as a URL, which ends at # or ?.
    """
    return path if re.search(r"^/|[#?]", path) else _WORKSPACE_REMOTE + path


def _definition(name: str, params: Params | None) -> dict[str, Any]:
    """It names no params: the plan has them, and DVC would parse params.yaml five times over."""
    stage = graph.STAGES[name]
    each = stage.each
    item = each.name_in_dvc if each else ""
    sources = [_dependency(each.source_in_dvc)] if each and each.source_in_dvc else []
    loop = each.loop if each else {}
    if each and params and any(_dependency(path) == path for path in each.sources(params)):
        listed = zip(each.names(params), map(_dependency, each.sources(params)), strict=True)
        loop, sources = {"foreach": dict(listed)}, ["${item}"]

    def cached(paths: Sequence[str]) -> list[str]:
        return [path.replace(graph.ITEM, item) for path in paths]

    def in_git(paths: Sequence[str]) -> list[Any]:
        return [{path: {"cache": False}} for path in cached(paths)]

    fields = {
        "cmd": f'gutenbpe stage {name} "{item}"' if each else f"gutenbpe stage {name}",
        "deps": [plan_file(name, item), *sources, *graph.deps_of(name)],
        "outs": [*cached(stage.outs), *in_git(stage.reports)],
        "metrics": in_git(stage.metrics),
    }
    body = {key: value for key, value in fields.items() if value}
    if each is None:
        return body
    return {**loop, "do": body} if "foreach" in loop else {**loop, **body}


def _plots() -> list[dict[str, Any]]:
    plots = []
    for name, (columns, label) in graph.PLOTS.items():
        y = {f"{Workspace.plots_dir}/sweep.csv": columns if columns[1:] else columns[0]}
        plots.append({name: {"x": "vocab_size", "y": y} | ({"y_label": label} if label else {})})
    return plots


class _Dumper(yaml.SafeDumper):
    """Writes no anchors, and indents a list under its key."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def _dump(value: dict[str, Any]) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=90)
