"""Changes of the kind that later releases will make, patched into this one."""

import dataclasses
import json
import sys
import types

from gutenbpe.common.files import write_json
from gutenbpe.gutenberg import strip as decoding
from gutenbpe.gutenberg.sections import choose
from gutenbpe.gutenberg.strip import strip_book
from gutenbpe.stages import export, files, graph, page, provenance, report, runner, strip, sweep
from gutenbpe.workspace.params import Params


def patch_everywhere(monkeypatch, function, replacement):
    """Replace a function under every name that a module of the package has for it."""
    for name, module in list(sys.modules.items()):
        if name.startswith("gutenbpe."):
            for attribute in [key for key, value in vars(module).items() if value is function]:
                monkeypatch.setattr(module, attribute, replacement)


def forbid_guessing(monkeypatch):
    def guess(*args, **kwargs):
        raise AssertionError("a guess was made")

    for guesser in (decoding.decode_book, strip_book, choose.find_outline):
        patch_everywhere(monkeypatch, guesser, guess)


def be_other_code(monkeypatch):
    """The same release, at a commit whose page differs."""
    code = provenance.recorded_code() | {"page": "0" * 16}
    monkeypatch.setattr(provenance, "recorded_code", lambda: code)


def improve_everything(monkeypatch):
    """All that a release may change, at once."""

    def wrap(owner, name, change):
        old = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **kwargs: change(old(*args, **kwargs)))

    def export_better(ws, params, run=export.run):
        run(ws, params)
        for path in ws.export_dir.rglob("*.json"):
            path.write_text(json.dumps(json.loads(path.read_bytes()), indent=5))
        (ws.export_dir / "huggingface/README.md").write_text("# A card\n")

    be_other_code(monkeypatch)
    forbid_guessing(monkeypatch)
    wrap(Params, "as_dict", lambda values: values | {"curate": {"unwrap": False}})
    wrap(strip, "clean", lambda done: done._replace(record=done.record | {"ground": "its header"}))
    wrap(strip, "_license", lambda sentence: "No notice of copyright was found.")
    wrap(files, "_manifest", lambda manifest: manifest | {"kind": "auto"})
    wrap(report, "measure", lambda figures: figures | {"by_group": {"en": 2.5}})
    wrap(sweep, "measure", lambda figures: figures | {"flops": 7})
    monkeypatch.setattr(export, "run", export_better)
    wrap(page, "render_page", lambda html: html + b"<!-- drawn better -->")
    _add_stage(monkeypatch)


def _add_stage(monkeypatch):
    module = types.ModuleType("gutenbpe.stages.tally")
    module.run = lambda ws, params: write_json(ws.at("data/tally.json"), {"dropped": 0})
    monkeypatch.setitem(sys.modules, module.__name__, module)
    stages = {}
    for name, stage in graph.STAGES.items():
        if name == "split":
            stages["tally"] = graph.Stage(deps=["data/clean"], outs=["data/tally.json"])
            stage = dataclasses.replace(stage, deps=[*stage.deps, "data/tally.json"])
        stages[name] = stage
    monkeypatch.setattr(graph, "STAGES", stages)
    monkeypatch.setattr(runner, "STAGES", tuple(stages))
