"""One side of a comparison: a git revision, a workspace, or a tokenizer's file or folder."""

from dataclasses import dataclass, field
from pathlib import Path

from gutenbpe.audit.diff import revisions
from gutenbpe.audit.diff.cause import Cause, cause
from gutenbpe.audit.diff.recipe import Recipe, as_built, as_declared
from gutenbpe.bpe import formats
from gutenbpe.bpe.formats import reading
from gutenbpe.bpe.model import Model
from gutenbpe.common.errors import GutenbpeError, LimitError, warn
from gutenbpe.common.files import sha256_file
from gutenbpe.provenance import shipped
from gutenbpe.provenance.record import Provenance, outputs
from gutenbpe.provenance.schema import read_provenance
from gutenbpe.workspace.paths import Workspace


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
    commit = revisions.find_commit(here, name) if here else None
    if here and commit:
        if path.exists():
            raise GutenbpeError(
                f"{name} is both a revision and a path; write {name}^0 or ./{name} to say which"
            )
        try:
            then = revisions.lay_out(here, commit, scratch, fetch=fetch)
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
        with reading.naming(beside):
            side.provenance, side.recipe = provenance, as_built(provenance, None)
    return side
