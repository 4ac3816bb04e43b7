"""What the export stage adds to the Hugging Face folder, so that a receiver can audit it."""

import json
from collections.abc import Container
from pathlib import Path
from typing import Any

from gutenbpe.bpe.model import Model
from gutenbpe.common.errors import warn
from gutenbpe.common.files import read_json, sha256_bytes, sha256_file, write_bytes
from gutenbpe.provenance import card, shipped
from gutenbpe.provenance import shipped as carried
from gutenbpe.provenance.record import Provenance, write_document
from gutenbpe.stages.chain import steps
from gutenbpe.stages.provenance import Hasher, build_provenance, with_all_books
from gutenbpe.workspace.hashes import hashes_of_outputs
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import Workspace


def with_proof(ws: Workspace, params: Params, model: Model, folder: Path) -> Model:
    """Write the card and the provenance, and give the model that carries them in its config."""
    params = with_all_books(ws, params)
    outputs = _outputs(ws, params, shipped.STAGES)
    if not all(map(Path.is_file, outputs)) or not _is_reported(ws):
        warn(
            f"{folder} gets no card and no provenance, since the earlier stages' outputs are "
            f"missing or not of this {ws.tokenizer}; `dvc repro` writes them all"
        )
        return model
    about = {"dealt_by_path": read_json(ws.dealt_by_path)["splits"] if params.files else ""}
    provenance = build_provenance(ws, params, _hasher(ws, params, outputs), shipped=about)
    text = card_of(ws, provenance)
    write_bytes(folder / card.FILE_NAME, text)
    provenance["shipped"]["card_sha256"] = sha256_bytes(text)
    if model.chat_template is not None:
        provenance["shipped"]["chat_template_sha256"] = sha256_bytes(model.chat_template.encode())
    sha256 = write_document(folder / shipped.FILE_NAME, provenance)
    proof = carried.as_config(folder / shipped.FILE_NAME, sha256, ws.tokenizer)
    config = {**model.settings.get("config", {}), **proof}
    return model.having(settings={**model.settings, "config": config})


def awaits_report(ws: Workspace, params: Params) -> bool:
    """For stages that are run by hand: whether the report is all that the proof still needs."""
    if "huggingface" not in params.export.formats:
        return False
    before = [name for name in shipped.STAGES if name != "report"]
    if not all(map(Path.is_file, _outputs(ws, with_all_books(ws, params), before))):
        return False
    is_encoded = ws.tokens("train").stat().st_mtime_ns >= ws.tokenizer.stat().st_mtime_ns
    return is_encoded and not _is_reported(ws)


def card_of(ws: Workspace, provenance: Provenance) -> bytes:
    duplicates = None
    if ws.duplicates.is_file():
        with open(ws.duplicates, "rb") as lines:
            duplicates = json.loads(lines.readline())
    return card.render(provenance, _report_for(ws, provenance), duplicates)


def _report_for(ws: Workspace, provenance: Provenance) -> dict[str, Any]:
    """The report, in which a group that is named by a path has that path's placeholder."""
    names = {
        Path(read_json(ws.manifest(position), trusted=True)["path"]).as_posix(): entry["path"]
        for position, entry in enumerate(provenance["params"].get("files", ()))
        if "group" not in entry
    }
    report: dict[str, Any] = read_json(ws.report)
    report["groups"] = {names.get(name, name): group for name, group in report["groups"].items()}
    for part in report["training"].get("mix", ()):
        part["group"] = names.get(part["group"], part["group"])
    return report


def _outputs(ws: Workspace, params: Params, stages: Container[str]) -> list[Path]:
    chain = steps(ws, params, {}).items()
    return [path for name, step in chain if name in stages for path in step.outputs]


def _is_reported(ws: Workspace) -> bool:
    report = read_json(ws.report) if ws.report.is_file() else {}
    return report.get("artifact_sha256") == sha256_file(ws.tokenizer) and "groups" in report


def _hasher(ws: Workspace, params: Params, outputs: list[Path]) -> Hasher:
    """The sources are not read again: the provenance stage will hold them to these hashes."""
    known = {}
    for book in params.books:
        record = read_json(ws.record(book.ebook))
        known[ws.raw(book.ebook)] = record["source_sha256"]
        known[ws.clean(book.ebook)] = record["output_sha256"]
    for position in range(len(params.files)):
        contents = read_json(ws.manifest(position), trusted=True)["contents"]
        known |= {ws.root / item["path"]: item["sha256"] for item in contents}
    known |= hashes_of_outputs(ws, "export", [path for path in outputs if path not in known])
    return lambda path: known.get(path) or sha256_file(path)
