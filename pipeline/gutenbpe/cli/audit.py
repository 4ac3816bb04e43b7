"""`gutenbpe audit`"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gutenbpe.audit.links import Link
from gutenbpe.audit.verdict import Verdict
from gutenbpe.cli.terminal import printable
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.workspace.paths import Workspace

if TYPE_CHECKING:
    from gutenbpe.audit.received.report import Report


@click.command("audit")
@click.argument("path", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--rebuild", is_flag=True, help="Derive everything again from the sources.")
@click.option(
    "--provenance",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Check against this file. With PATH or --rebuild it needs no workspace.",
)
@click.option(
    "--files",
    "places",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="For --rebuild: one of the builder's files or folders, under any name. Repeat it.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--schema", is_flag=True, help="Print the provenance's JSON Schema, and stop.")
def command(
    path: Path | None,
    rebuild: bool,
    provenance: Path | None,
    places: tuple[Path, ...],
    as_json: bool,
    schema: bool,
) -> None:
    """Check a workspace or a tokenizer against its provenance.

    With no PATH, prints a line for each link of the workspace's chain. PATH is an exported
    Hugging Face folder, or any tokenizer file with --provenance: says what that was made from,
    and whether it is that tokenizer. Exits 1 if a link is broken.

    It trains only with --rebuild, which starts from a mirror. `gutenbpe check` always trains
    again, offline, from the workspace's own bodies and params.yaml, and needs no provenance.
    """
    if schema:
        from gutenbpe.stages.provenance import published_schema

        click.echo(json.dumps(published_schema(), indent=2))
        return
    verdict: Verdict | Report
    is_workspace = path is None or _is_workspace(path)
    if places and (not rebuild or (is_workspace and not provenance)):
        raise click.UsageError("--files needs --rebuild, with a tokenizer's PATH or --provenance")
    if path is None or is_workspace:
        ws = Workspace(path) if path else _workspace(alone=rebuild and bool(provenance))
        verdict = Verdict(_links(ws, rebuild, provenance, places), rebuild)
    else:
        verdict = _report(path, rebuild, provenance, places)
    if as_json:
        click.echo(json.dumps(verdict.as_json(), indent=2))
    else:
        click.echo("\n".join(map(printable, verdict.lines())))
    if not verdict.ok:
        raise GutenbpeError(printable(verdict.last_line()))
    if not as_json:
        click.echo(printable(verdict.last_line()))


def _is_workspace(path: Path) -> bool:
    """A model's folder may have a params.yaml too."""
    return Workspace(path).params_file.is_file() and not (path / "tokenizer.json").exists()


def _workspace(*, alone: bool) -> Workspace:
    """With `alone`, what is audited needs none, and the current folder will do."""
    try:
        return Workspace.find()
    except GutenbpeError as error:
        here = Workspace(Path())
        if here.provenance.exists() or alone:
            return here
        raise GutenbpeError(
            f"{error}. To check a tokenizer that you were given, pass its PATH. To confirm a "
            "provenance file on its own, pass --rebuild --provenance FILE"
        ) from None


def _report(path: Path, rebuild: bool, provenance: Path | None, places: Sequence[Path]) -> "Report":
    from gutenbpe.audit.received.audit import audit_received
    from gutenbpe.audit.received.report import Report

    return Report(audit_received(_workspace(alone=True), path, provenance, rebuild, places))


def _links(
    ws: Workspace, rebuild: bool, provenance: Path | None, places: Sequence[Path]
) -> list[Link]:
    from gutenbpe.audit.audit import audit
    from gutenbpe.audit.claim import read_claim

    claim = read_claim(ws, provenance)
    if isinstance(claim, Link):
        return [claim]
    if not rebuild:
        return audit(ws, claim)
    from gutenbpe.audit.rebuild import rebuild_claim, rebuild_workspace

    return rebuild_claim(ws, claim, places=places) if provenance else rebuild_workspace(ws, claim)
