"""The provenance as data. provenance.schema.json, beside this file, describes every key."""

from typing import Any

VERSION = 1

Provenance = dict[str, Any]
Hashes = dict[str, str]
"""SHA-256 by path, relative to the workspace and with forward slashes."""


def outputs(provenance: Provenance) -> Hashes:
    """Every file that the pipeline wrote, in the order of its stages."""
    stages = provenance["stages"].values()
    return {path: sha256 for stage in stages for path, sha256 in stage["outputs"].items()}


def local_sources(provenance: Provenance) -> Hashes:
    """The files that no stage makes and no mirror serves: the user's own text, and baselines."""
    stages = provenance["stages"]
    made = outputs(provenance)
    read = [stages[name]["inputs"] for name in ("files", "baseline") if name in stages]
    return {path: sha256 for inputs in read for path, sha256 in inputs.items() if path not in made}
