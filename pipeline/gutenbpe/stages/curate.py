"""The curate stage, whose work the split stage now does."""

from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import Workspace


def run(ws: Workspace, params: Params) -> None:
    ws.curated_dir.mkdir(parents=True, exist_ok=True)
