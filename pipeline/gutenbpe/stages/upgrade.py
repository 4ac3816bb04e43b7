"""Moves a workspace on to the installed gutenbpe, and keeps what the user has added to it."""

from collections.abc import Iterator, MutableMapping
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import read_bytes, sha256_bytes, write_bytes
from gutenbpe.stages import dvcfile, graph, init, old_cache
from gutenbpe.stages.entries import warn_of_lost_prose, write_missing_entries
from gutenbpe.stages.old_reading import warn_of_new_reading, without_old_kind
from gutenbpe.workspace import code
from gutenbpe.workspace.params import Params, load_params, parse_params
from gutenbpe.workspace.paths import Workspace, workspace_lock
from gutenbpe.workspace.validation import read_yaml

# Keeps a comment in dvc.yaml with the stage or key below it.
#
# ruamel ties it to the stage above, and it would be lost when an upgrade renews that.

Remarks = dict[tuple[str, ...], list[bytes]]
"""Lines of comment, by the keys that lead to what they stand above."""


def lift(text: bytes) -> tuple[bytes, Remarks]:
    """The text without them, and the comments."""
    lines = text.split(b"\n")
    remarks, taken = {}, set[int]()
    for keys, line, column in _places(text):
        first = line
        while first and lines[first - 1][: column + 1].lstrip().startswith(b"#"):
            first -= 1
        remarks[keys] = lines[first:line]
        taken.update(range(first, line))
    return b"\n".join(line for at, line in enumerate(lines) if at not in taken), remarks


def put_back(text: bytes, remarks: Remarks) -> bytes:
    lines = text.split(b"\n")
    for keys, line, _ in sorted(_places(text), key=lambda place: -place[1]):
        lines[line:line] = remarks.get(keys, [])
    return b"\n".join(lines)


def _places(text: bytes) -> Iterator[tuple[tuple[str, ...], int, int]]:
    """The line and column of each key at the top, and of each stage."""
    pipeline: Any = YAML().load(text) or {}
    for above, mapping in (((), pipeline), (("stages",), pipeline.get("stages"))):
        if mapping and not mapping.fa.flow_style():
            for key, (line, column, *_) in (mapping.lc.data or {}).items():
                yield (*above, key), line, column


# Moves a workspace on to the installed gutenbpe, and keeps what the user has added to it.

_FIRST_STAGES = init.TEMPLATES / "stages-0.1.0.yaml"
"""Version 1 of gutenbpe.lock has no hash for each stage, so edits are found by comparing."""
_ALL_OF_DATA = b"/data/"


def upgrade(ws: Workspace) -> init.Changes:
    """Name the installed code, and take its stages, except those that the user has edited."""
    init.refuse_repository(ws)
    if not ws.params_file.is_file():
        raise GutenbpeError(f"{ws.params_file} is missing; `gutenbpe init DIR` makes a workspace")
    changes = init.Changes()
    with workspace_lock(ws):
        stamp = code.read_stamp(ws)
        init.refuse_taken_places(ws, _new_places(ws, stamp))
        typed = read_bytes(ws.params_file)
        params = parse_params(_without_old_kinds(read_yaml(ws.params_file)), ws.params_file.name)
        files = _pipeline_files(ws, stamp, params) | {ws.params_file: without_old_kind(typed)}
        if files[ws.params_file] != typed or (stamp.get("version") == 1 and params.files):
            warn_of_new_reading()
        config_file = ws.at(init.DVC_CONFIG)
        was_linked = stamp.get("gutenbpe") == "0.2.0"
        files[config_file] = init.dvc_config(ws, old_cache.CACHE_TYPE if was_linked else None)
        if was_linked and b"hardlink" not in files[config_file]:
            old_cache.separate_from_cache(ws)
        had_guesses = ws.guesses_file.exists()
        write_missing_entries(ws, params)
        warn_of_lost_prose(ws, params)
        changes.written += [] if had_guesses else [ws.guesses_file]
        files[ws.root / ".gitignore"] = _gitignore(ws, narrow=stamp.get("version") == 1)
        if _needs_git(ws):  # as a workspace that came in an archive does
            files |= {path: data for path, data in init.ensure_git(ws).items() if not path.exists()}
        files[ws.code_stamp] = init.stamp(
            params
        )  # last, so that an interrupted upgrade can be repeated
        for path, data in files.items():
            if not path.exists() or read_bytes(path) != data:
                write_bytes(path, data)
                changes.written.append(path)
    return changes


def renew_repository() -> None:
    """What `make graph` does after a change to the table of stages."""
    ws = Workspace.find()
    write_bytes(ws.dvc_file, dvcfile.text(load_params(ws), in_repository=True).encode())
    write_bytes(ws.root / ".gitignore", _gitignore(ws, narrow=False))


def _without_old_kinds(values: Any) -> Any:
    match values:
        case {"files": [*entries]}:
            for entry in entries:
                if isinstance(entry, dict) and entry.get("kind") == "auto-0.1.0":
                    del entry["kind"]
    return values


def _needs_git(ws: Workspace) -> bool:
    configs = (ws.root / ".dvc").glob("config*")
    return not any(b"no_scm" in read_bytes(config) for config in configs)


def _new_places(ws: Workspace, stamp: dict[str, Any]) -> list[str]:
    """The outputs that the workspace's pipeline has not had so far."""
    if stamp.get("version") == code.STAMP_VERSION:
        return [place for place in graph.places() if place not in stamp["outputs"]]
    # Version 1 lists no outputs, and neither does a damaged file, but their dvc.yaml names them.
    pipeline = _FIRST_STAGES if stamp else ws.dvc_file
    words = read_bytes(pipeline).decode(errors="replace") if pipeline.exists() else ""
    return [place for place in graph.places() if place not in words]


def _pipeline_files(ws: Workspace, stamp: dict[str, Any], params: Params) -> dict[Path, bytes]:
    fresh = dvcfile.text(params).encode()
    written = stamp.get("stages_sha256")
    if not ws.dvc_file.exists() or sha256_bytes(read_bytes(ws.dvc_file)) == written:
        return {ws.dvc_file: fresh}
    before = read_yaml(ws.dvc_file)
    if not _is_pipeline(before):
        raise GutenbpeError(
            f"{ws.dvc_file} does not list stages as DVC needs; repair it, or move it away to get "
            "a new one"
        )
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    first = read_bytes(_FIRST_STAGES)
    typed = read_bytes(ws.dvc_file).replace(b"\r\n", b"\n")
    bare, comments = lift(typed.replace(_heading(first), _heading(fresh)))
    theirs = yaml.load(bare) or yaml.map()
    conflicts = _merge(theirs, yaml.load(fresh), _last_written(stamp))
    files = {}
    if theirs != before:
        yaml.dump(theirs, merged := StringIO())
        files[ws.dvc_file] = put_back(merged.getvalue().encode(), comments)
    if conflicts:
        proposed = ws.dvc_file.with_name("dvc.yaml.new")
        files[proposed] = fresh
        warn(
            f"{ws.dvc_file} has edits of yours to {', '.join(conflicts)}, which this release "
            f"changes too; they were kept, so bring in the changes from {proposed}"
        )
    return files


def _heading(pipeline: bytes) -> bytes:
    return pipeline.partition(b"\n\n")[0]


def _is_pipeline(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return isinstance(value.get("stages", {}), dict) and isinstance(value.get("plots", []), list)


def _last_written(stamp: dict[str, Any]) -> dict[str, str]:
    """The hash of each stage and plot, as gutenbpe last wrote it."""
    return stamp.get("definitions") or init.definitions(read_yaml(_FIRST_STAGES))


def _merge(theirs: MutableMapping[str, Any], ours: Any, last: dict[str, str]) -> list[str]:
    """Renew what stands as gutenbpe wrote it. Returns what both the user and we have changed."""
    now, new = init.definitions(theirs), init.definitions(ours)
    conflicts = []
    for key in {**new, **last}:
        section, _, name = key.partition(".")
        if new.get(key) in (now.get(key), last.get(key)):
            continue
        if now.get(key) == last.get(key):
            _take(theirs, ours, section, name)
        elif key in last:
            conflicts.append(key)
        else:
            raise GutenbpeError(
                f"dvc.yaml has a {key} of your own, and this release needs that name; rename "
                "yours, and upgrade again"
            )
    return conflicts


def _take(theirs: MutableMapping[str, Any], ours: Any, section: str, name: str) -> None:
    """Replace, add or remove one stage or plot."""
    if section == "plots":
        plots = theirs.setdefault("plots", [])
        kept = [plot for plot in plots if not (isinstance(plot, dict) and name in plot)]
        plots[:] = [*kept, *(plot for plot in ours["plots"] if name in plot)]
        return
    stages = theirs.setdefault("stages", type(ours)())
    if name not in ours["stages"]:
        del stages[name]
    elif name in stages:
        stages[name] = ours["stages"][name]
    else:
        order = list(ours["stages"])
        later = [at for at, other in enumerate(stages) if other in order[order.index(name) :]]
        stages.insert(min(later, default=len(stages)), name, ours["stages"][name])


def _gitignore(ws: Workspace, *, narrow: bool) -> bytes:
    """With a rule for each cached output. Release 0.1.0's rule for all of data/ gives way."""
    path = ws.root / ".gitignore"
    if not path.exists():
        return init.template(path.name)
    written = read_bytes(path).splitlines()
    lines = [line for line in written if line != b"/data/.ran"]
    missing = [rule.encode() for rule in dvcfile.ignore_rules() if rule.encode() not in lines]
    if narrow and _ALL_OF_DATA in lines:
        at = lines.index(_ALL_OF_DATA)
        lines[at : at + 1] = missing
        ours = {ws.at(place) for place in graph.places()}
        if others := sorted(path.name for path in set(ws.data_dir.glob("[!.]*")) - ours):
            warn(
                f"git now ignores only the pipeline's outputs in {ws.data_dir}, and so sees "
                f"{', '.join(others[:10])}; `dvc add` or a rule in .gitignore keeps them out of it"
            )
    elif missing or lines != written:
        lines += missing
    else:
        return read_bytes(path)
    return b"".join(line + b"\n" for line in lines)
