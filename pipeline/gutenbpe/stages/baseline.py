"""The baseline stage: someone else's tokenizer, scored on this workspace's splits."""

from gutenbpe.analysis.measures import measure
from gutenbpe.bpe import formats
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import write_json
from gutenbpe.stages import scoring
from gutenbpe.stages.params import Params
from gutenbpe.stages.workspace import Workspace


def run(ws: Workspace, params: Params, item: str) -> None:
    file = params.sweep.baselines[item]
    try:
        model = formats.load(ws.root / file)
    except (GutenbpeError, OSError) as error:
        raise GutenbpeError(
            f"sweep.baselines.{item}: {error}. A baseline must load with no options; "
            "`gutenbpe convert` can make such a file"
        ) from None
    metrics = measure(model, scoring.encode_and_count(ws, model), scoring.read_texts(ws, params))
    write_json(ws.baseline(item), {"version": scoring.VERSION, "file": file, **metrics})
