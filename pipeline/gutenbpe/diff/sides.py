"""One side of a comparison: a git revision, a workspace, or a tokenizer's file or folder."""

import hashlib
import logging
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gutenbpe.bpe import formats
from gutenbpe.bpe.formats import shared
from gutenbpe.bpe.model import Model
from gutenbpe.common.errors import GutenbpeError, LimitError, warn
from gutenbpe.common.files import read_json, sha256_file, write_bytes
from gutenbpe.diff.cause import Cause, Recipe, as_built, as_declared, cause
from gutenbpe.provenance import shipped
from gutenbpe.provenance.record import Provenance, outputs, read_provenance
from gutenbpe.workspace.paths import Workspace
from gutenbpe.workspace.validation import read_yaml

# A git revision of a workspace, laid out in a scratch folder from git and DVC's cache.

_LOCK = "dvc.lock"
_IN_GIT = (Workspace.params_file, Workspace.pins_file, Workspace.provenance, _LOCK)
_IN_CACHE = (Workspace.tokenizer, Workspace.splits_dir, Workspace.files_dir)


def find_commit(ws: Workspace, name: str) -> str | None:
    """The commit of a revision, or of a DVC experiment by its name."""
    if found := _git(ws, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"):
        return found.decode().strip()
    listing = _git(ws, "for-each-ref", "--format=%(objectname) %(refname)", "refs/exps") or b""
    refs = (line.split() for line in listing.decode(errors="replace").splitlines())
    commits = {commit for commit, ref in refs if ref.split("/")[4:] == [name]}
    if len(commits) > 1:
        raise GutenbpeError(f"several experiments are named {name}; give its commit instead")
    return next(iter(commits), None)


def lay_out(ws: Workspace, commit: str, folder: Path, *, fetch: bool) -> Workspace:
    """What a comparison reads of the commit. An output that is not at hand is left out."""
    then = Workspace(folder)
    for name in _IN_GIT:
        if (data := _git(ws, "cat-file", "blob", f"{commit}:./{name}")) is not None:
            write_bytes(then.at(name), data)
    if not then.params_file.exists():
        raise GutenbpeError(
            f"commit {commit[:7]} has no {ws.params_file.name}; name one that holds the workspace"
        )
    if outputs := _locked_outputs(then.at(_LOCK)):
        with _dvc_project(ws) as project:
            if fetch:  # first, since a folder's listing names its files
                _fetch(project, commit, (md5 for md5 in outputs.values() if md5.endswith(".dir")))
            files = dict(_files(project, outputs))
            files.pop(then.relative(then.split_text("test")), None)  # nothing is scored on it
            if fetch:
                _fetch(project, commit, files.values())
            for path, md5 in files.items():
                # An output that has not changed since is as good as the cache's copy.
                places = (_in_cache(project, md5), ws.at(path).absolute())
                if found := next((place for place in places if _has_md5(place, md5)), None):
                    then.at(path).parent.mkdir(parents=True, exist_ok=True)
                    then.at(path).symlink_to(found)
    return then


def _git(ws: Workspace, *args: str) -> bytes | None:
    """None if it fails, as it does outside a repository and for what a repository lacks."""
    try:
        done = subprocess.run(["git", *args], cwd=ws.root, capture_output=True)
    except FileNotFoundError:
        return None
    return None if done.returncode else done.stdout


def _locked_outputs(lock: Path) -> dict[str, str]:
    """The MD5 of each wanted output. That of a folder ends in .dir, and names its listing."""
    if not lock.exists():
        return {}
    try:
        stages = read_yaml(lock).get("stages", {}).values()
        return {
            out["path"]: out["md5"]
            for stage in stages
            for out in stage.get("outs", ())
            if out["path"] in _IN_CACHE or _is_plainly_in(Workspace.files_dir, out["path"])
        }
    except (AttributeError, KeyError, TypeError):
        raise GutenbpeError(f"{lock} is damaged; name another commit") from None


def _is_plainly_in(folder: str, path: str) -> bool:
    return path == f"{folder}/{Path(path).name}" and Path(path).name != ".."


@contextmanager
def _dvc_project(ws: Workspace) -> Iterator[Any]:
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    try:
        project = Repo(str(ws.root.absolute()))
    except DvcException as error:
        raise GutenbpeError(f"DVC cannot open this workspace: {error}") from None
    with project:
        yield project


def _fetch(project: Any, commit: str, hashes: Iterable[str]) -> None:
    """Into the cache. `dvc fetch` cannot name one commit, and would bring every output."""
    from dvc_data.hashfile.hash_info import HashInfo

    logging.disable(logging.ERROR)  # DVC logs to stdout, which is for the result
    try:
        project.cloud.pull({HashInfo("md5", md5) for md5 in hashes})
    except Exception as error:  # each kind of remote has a library, with errors of its own
        raise GutenbpeError(
            f"cannot fetch the outputs of commit {commit[:7]}: {error}. Check the DVC remote "
            "with `dvc status --cloud`, or leave out --fetch"
        ) from None
    finally:
        logging.disable(logging.NOTSET)


def _files(project: Any, outputs: dict[str, str]) -> Iterator[tuple[str, str]]:
    for path, md5 in outputs.items():
        if not md5.endswith(".dir"):
            yield path, md5
        elif _has_md5(listing := _in_cache(project, md5), md5.removesuffix(".dir")):
            listed = read_json(listing, trusted=True)
            files = ((f"{path}/{item['relpath']}", item["md5"]) for item in listed)
            yield from (file for file in files if _is_plainly_in(path, file[0]))


def _in_cache(project: Any, md5: str) -> Path:
    return Path(project.cache.local.oid_to_path(md5))


def _has_md5(path: Path, md5: str) -> bool:
    """The cache is checked too, since an entry of it may have been damaged."""
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
    return digest.hexdigest() == md5


# One side of a comparison: a git revision, a workspace, or a tokenizer's file or folder.


@dataclass
class Side:
    """Whatever is known of a tokenizer. A part that is not at hand is None."""

    label: str
    """A or B. The notes call it so, and thus hold none of the user's text."""
    name: str
    kind: str
    commit: str | None = None
    model: Model | None = None
    sha256: str | None = None
    """Of data/bpe.json."""
    provenance: Provenance | None = None
    recipe: Recipe | None = None
    unbuilt: Cause | None = None
    """What has changed since the build."""
    splits: Workspace | None = None
    """Holds the very splits that it was trained on."""
    notes: list[str] = field(default_factory=list)

    def recorded(self, path: str) -> str | None:
        """The SHA-256 that its provenance gives an output."""
        return outputs(self.provenance).get(path) if self.provenance else None

    def was_trained_on(self, ws: Workspace) -> bool:
        """Whether a workspace has a val split, and this tokenizer's train split."""
        needed = [path for s in ("train", "val") for path in (ws.split_text(s), ws.split_index(s))]
        if not all(path.is_file() for path in needed):
            return False
        train = ws.split_text("train")
        known = (self.recorded(ws.relative(train)), self.model and self.model.train_sha256)
        return any(known) and sha256_file(train) in known


def open_side(label: str, name: str | None, scratch: Path, *, fetch: bool) -> Side:
    """With no name, it is the current workspace. A revision is laid out in `scratch`."""
    if name is None:
        return _of_workspace(Side(label, "workspace", "workspace"), Workspace.find())
    here, path = current_workspace(), Path(name)
    commit = find_commit(here, name) if here else None
    if here and commit:
        if path.exists():
            raise GutenbpeError(
                f"{name} is both a revision and a path; write {name}^0 or ./{name} to say which"
            )
        try:
            then = lay_out(here, commit, scratch, fetch=fetch)
            return _of_workspace(Side(label, name, "revision", commit), then)
        except GutenbpeError as error:
            raise GutenbpeError(str(error).replace(f"{scratch}/", f"{name}:")) from None
    if Workspace(path).params_file.is_file():
        return _of_workspace(Side(label, name, "workspace"), Workspace(path))
    if name and path.exists():
        return _of_file(Side(label, name, "file"), path)
    way = "`git fetch` brings a commit that a clone lacks" if here else "that needs a workspace"
    raise GutenbpeError(f"{name!r} is no file or folder, and no git revision: {way}")


def current_workspace() -> Workspace | None:
    try:
        return Workspace.find()
    except GutenbpeError:
        return None


def _of_workspace(side: Side, ws: Workspace) -> Side:
    side.provenance = _provenance_at(ws.provenance, side)
    side.sha256 = side.recorded(Workspace.tokenizer)
    if ws.tokenizer.is_file():
        side.model, found = formats.load(ws.tokenizer), sha256_file(ws.tokenizer)
        if found != side.sha256:
            side.provenance, side.sha256 = None, found
    if side.provenance:
        side.recipe = as_built(side.provenance, ws)
        _note_what_is_unbuilt(side, side.recipe, ws)
    else:
        side.recipe = as_declared(ws, with_files=side.commit is None)
        side.notes.append(
            f"{side.label} has no provenance of its tokenizer, so its params stand in for one."
        )
    side.splits = ws if side.was_trained_on(ws) else None
    return side


def _provenance_at(path: Path, side: Side) -> Provenance | None:
    """A damaged one stops nothing, since nobody can mend a past commit."""
    try:
        return read_provenance(path) if path.is_file() else None
    except LimitError:
        raise
    except GutenbpeError as error:
        warn(str(error).replace(str(path), f"the provenance of {side.name}"))
        return None


def _note_what_is_unbuilt(side: Side, built: Recipe, ws: Workspace) -> None:
    try:
        side.unbuilt = cause(built, as_declared(ws, with_files=side.commit is None)) or None
    except LimitError:
        raise
    except GutenbpeError as error:  # the build's own record is enough to go on with
        warn(f"{side.name}: {error}")
    if side.unbuilt is not None:
        way = "was committed without" if side.commit else "needs"
        side.notes.append(f"{side.label} {way} a `dvc repro`, so its last build is compared.")


def _of_file(side: Side, path: Path) -> Side:
    side.model = formats.load(path)
    is_in_export = path.is_dir() or path.name == "tokenizer.json"
    beside = (path if path.is_dir() else path.parent) / shipped.FILE_NAME
    if is_in_export and (provenance := _provenance_at(beside, side)):
        with shared.naming(beside):
            side.provenance, side.recipe = provenance, as_built(provenance, None)
    return side
