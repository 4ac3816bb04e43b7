"""The part of a provenance that goes with an export.

The whole provenance records the export, so the export cannot hold it. Nor should it: a receiver
has no use for the sweep, and could not rebuild it without the builder's baselines.
"""

from collections.abc import Mapping
from typing import Any

from gutenbpe.provenance.placeholders import with_placeholders
from gutenbpe.provenance.record import Provenance

FILE_NAME = "provenance.json"
STAGES = ("download", "strip", "files", "curate", "split", "train", "encode", "report")
"""Those that lead to the tokenizer and to the figures on its card."""
PARAMS = ("books", "files", "strip", "curate", "split", "train", "ngram", "export")


def as_shipped(provenance: Provenance, about_export: Mapping[str, Any]) -> Provenance:
    part = {
        "params": {key: value for key, value in provenance["params"].items() if key in PARAMS},
        "stages": {name: step for name, step in provenance["stages"].items() if name in STAGES},
        "shipped": dict(about_export),
    }
    if "code" in provenance:  # version 1 names none
        part["code"] = shipped_code(provenance["code"])
    return provenance | part


def facts_of(provenance: Provenance) -> dict[str, Any]:
    """The sources and params, in a form that is the same for a workspace and for its export."""
    part = with_placeholders(as_shipped(provenance, {}))
    return {key: part[key] for key in ("books", "files", "params")}


def shipped_code(fingerprints: Mapping[str, str]) -> dict[str, str]:
    """Of those stages, and of the export itself."""
    return {name: code for name, code in fingerprints.items() if name in (*STAGES, "export")}
