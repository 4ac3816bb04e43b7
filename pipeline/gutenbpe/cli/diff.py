"""The `gutenbpe diff` command."""

import json
from pathlib import Path
from typing import Any

import click

from gutenbpe.cli.options import reading_flags, take_read_options


@click.command("diff")
@click.argument("a", default="HEAD")
@click.argument("b", required=False)
@click.option(
    "--input",
    "inputs",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Score on this file or folder, in place of the val splits. Repeat it for more groups.",
)
@reading_flags
@click.option("--fetch", is_flag=True, help="Get a revision's outputs from the DVC remote.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with whole lists.")
@click.option("--md", "as_markdown", is_flag=True, help="Print Markdown, for a pull request.")
def diff_command(
    a: str,
    b: str | None,
    inputs: tuple[Path, ...],
    fetch: bool,
    as_json: bool,
    as_markdown: bool,
    **flags: Any,
) -> None:
    """Say why two tokenizers differ, how, and which does better.

    Each of A and B is a git revision, a DVC experiment, a workspace's folder, or a tokenizer in
    any format. A defaults to HEAD, and B to the current workspace.
    """
    from gutenbpe.diff import wording
    from gutenbpe.diff.comparison import compare

    if as_json and as_markdown:
        raise click.UsageError("give either --json or --md")
    reading = take_read_options(flags, has_input=bool(inputs))
    comparison = compare(a, b, inputs, reading, fetch=fetch, public=as_markdown)
    if as_json:
        click.echo(json.dumps(comparison.as_json(), indent=2))
    else:
        click.echo((wording.markdown if as_markdown else wording.screen)(comparison))
