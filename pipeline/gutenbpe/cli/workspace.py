"""`gutenbpe init`, which makes a workspace, and `gutenbpe stage`, which dvc.yaml runs."""

import shlex
from pathlib import Path

import click

from gutenbpe.stages import init, plan
from gutenbpe.stages.runner import STAGES, run_stage
from gutenbpe.stages.upgrade import upgrade as upgrade_workspace
from gutenbpe.workspace.paths import Workspace

# `gutenbpe init`: make a workspace.


@click.command()
@click.argument(
    "folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path)
)
@click.option("--sample", is_flag=True, help="Start with the sample book, which needs no network.")
@click.option("--upgrade", is_flag=True, help="Move a workspace on to the installed gutenbpe.")
def init_command(folder: Path | None, sample: bool, upgrade: bool) -> None:
    """Make a workspace in DIR, or here. Nothing is overwritten."""
    if sample and upgrade:
        raise click.UsageError("--sample is for a new workspace, and --upgrade for an old one")
    if upgrade:
        ws = Workspace(folder) if folder else Workspace.find()
        changes = upgrade_workspace(ws)
    else:
        ws = Workspace(folder or Path())
        changes = init.init(ws, sample=sample)
    for verb, paths in (("wrote", changes.written), ("kept", changes.kept)):
        for path in paths:
            click.echo(f"{verb} {path}")
    if not changes.written:
        click.echo("Nothing needed writing.", err=True)
        return
    steps = [] if ws.root == Path() else [f"cd {shlex.quote(str(ws.root))}"]
    if ws.params_file in changes.written and not sample:
        steps.append("gutenbpe add 11 43   # or list your own text under `files` in params.yaml")
    click.echo("\n  ".join(["Next:", *steps, "dvc repro"]), err=True)


# `gutenbpe stage`: what dvc.yaml runs.


@click.command()
@click.argument("name", type=click.Choice([plan.NAME, *STAGES]))
@click.argument("item", required=False)
def stage_command(name: str, item: str | None) -> None:
    """Run one stage of the pipeline, as `dvc repro` does.

    The files, baseline and probe stages run for each of their items, or for ITEM alone.
    """
    run_stage(Workspace.find(), name, item)
