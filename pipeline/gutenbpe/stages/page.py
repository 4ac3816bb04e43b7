"""The page stage: reports/index.html, from the other reports.

DVC holds the page, so unlike those it may quote the text.
"""

from gutenbpe.analysis.page.charts import compared_tokenizers
from gutenbpe.analysis.page.render import render_page
from gutenbpe.analysis.vocabulary import cut_passages, rare_tokens, token_table
from gutenbpe.bpe import formats
from gutenbpe.bpe.codec import Codec
from gutenbpe.common.files import read_json, write_bytes
from gutenbpe.stages.scoring import count_token_file, read_output, read_passages
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import Workspace


def run(ws: Workspace, params: Params) -> None:
    write_bytes(ws.page, build_page(ws, params))


def build_page(ws: Workspace, params: Params) -> bytes:
    """What index.html would hold. Nothing is written, and no param has a say."""
    report, sweep = read_output(ws.report), read_output(ws.sweep)
    model = formats.load(ws.tokenizer)
    passages = read_passages(ws)
    tokenizers = compared_tokenizers(
        built=report | {"cuts": cut_passages(Codec(model), passages, most=None)},
        sweep=sweep,
        details=read_output(ws.sweep_details)["sizes"],
        baselines={name: read_output(ws.baseline(name)) for name in sweep["baselines"]},
    )
    counts = count_token_file(ws, "train", model.vocab_size)
    return render_page(
        report=report,
        passages=passages,
        rare_tokens=rare_tokens(model, counts),
        recommendation=sweep["recommendation"],
        tokenizers=tokenizers,
        pattern=model.pattern,
        provenance=read_json(ws.provenance),
        token_table=token_table(model, read_output(ws.training)["merge_counts"], counts),
    )
