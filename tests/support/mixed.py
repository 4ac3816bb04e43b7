"""A small workspace in which every stage of the chain has work to do."""

import hashlib
import json

from gutenbpe import Tokenizer
from support.workspaces import new_workspace, set_params

OUTPUT_FOLDERS = ("data", "reports")


def mixed_workspace(root):
    """The sample book, a folder of notes, JSON Lines and a baseline. Nothing is built yet."""
    ws = new_workspace(root)
    (root / "notes/inner").mkdir(parents=True)
    (root / "notes/tides.txt").write_bytes(b"High water at six.\r\n\r\nLow water at noon.\r\n")
    (root / "notes/inner/tolls.py").write_bytes(b"def toll(goats):\n    return 2 * goats\n")
    records = (f"Crossing {n} was calm.\nIt paid {n * n} pence<|endoftext|> ø" for n in range(30))
    (root / "log.jsonl").write_text("".join(json.dumps({"entry": r}) + "\n\n" for r in records))
    Tokenizer.train("the ferry and the river and the rope", 266).save(root / "rival.json")
    changes = {
        "files": [{"path": "notes"}, {"path": "log.jsonl", "field": "entry"}],
        "sweep.baselines": {"rival": "rival.json"},
        "sweep.vocab_sizes": [300, 400],
    }
    set_params(ws, changes)
    return ws


def output_hashes(ws):
    """The SHA-256 of each file under data/ and reports/ that a user would take for an output."""
    files = (path for name in OUTPUT_FOLDERS for path in (ws.root / name).rglob("[!.]*"))
    outputs = (path for path in files if path.is_file())
    return {ws.relative(path): sha256(path) for path in outputs}


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()
