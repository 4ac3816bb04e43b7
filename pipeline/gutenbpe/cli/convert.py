"""`gutenbpe convert`: a tokenizer from one format to another."""

import click

from gutenbpe.bpe import formats
from gutenbpe.cli.tokenizer_options import Command, load_model, loading_options


@click.command("convert", cls=Command)
@click.argument("source", metavar="IN")
@click.argument("out", metavar="OUT")
@click.option("--to", type=click.Choice(formats.FORMATS), required=True, help="The new format.")
@click.option("--merges", metavar="FILE", help="The merges, if IN is a vocabulary or its pickle.")
@loading_options
def command(
    source: str,
    out: str,
    to: str,
    merges: str | None,
    pattern: str | None,
    special_tokens: tuple[str, ...],
) -> None:
    """Write a tokenizer in another format, with the same ids.

    IN is a file or folder in any format. OUT is a file, or for huggingface and gpt2 a folder.
    """
    tokenizer, vocab = (source, None) if merges is None else (None, source)
    saved = formats.save(load_model(tokenizer, vocab, merges, pattern, special_tokens), out, to)
    for file in saved.files:
        click.echo(f"wrote {file}")
    if saved.note:
        click.echo(f"note: {saved.note}")
