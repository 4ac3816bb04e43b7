"""The provenance as data. provenance.schema.json, beside this file, describes every key."""

import hashlib
import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from gutenbpe.common.files import atomic_write

VERSION = 3
READ_LOCAL_SOURCES = ("files", "train", "export", "baseline")
"""The stages that read files of the user's."""
_PIECES_PER_BLOCK = 4096

Provenance = dict[str, Any]
Hashes = dict[str, str]
"""SHA-256 by path, relative to the workspace and with forward slashes."""


def outputs(provenance: Provenance) -> Hashes:
    """Every file that the pipeline wrote, in the order of its stages."""
    stages = provenance["stages"].values()
    return {path: sha256 for stage in stages for path, sha256 in stage["outputs"].items()}


def local_sources(provenance: Provenance) -> Hashes:
    """The files that no stage makes and no mirror serves: text, tokenizers and a chat template."""
    stages = provenance["stages"]
    made = outputs(provenance)
    read = [stages[name]["inputs"] for name in READ_LOCAL_SOURCES if name in stages]
    return {path: sha256 for inputs in read for path, sha256 in inputs.items() if path not in made}


def write_document(path: Path, document: dict[str, Any]) -> str:
    """Write the provenance or its statement, and return the file's SHA-256."""
    digest = hashlib.sha256()
    with atomic_write(path) as file:
        for block in _blocks(document):
            digest.update(block)
            file.write(block)
    return digest.hexdigest()


def document_sha256(document: dict[str, Any]) -> str:
    """What `write_document` would return."""
    digest = hashlib.sha256()
    for block in _blocks(document):
        digest.update(block)
    return digest.hexdigest()


def _blocks(document: dict[str, Any]) -> Iterator[bytes]:
    """The bytes of `json_bytes`, which would need five times their size to make them at once."""
    pieces = json.JSONEncoder(indent=2, ensure_ascii=False, allow_nan=False).iterencode(document)
    while block := "".join(islice(pieces, _PIECES_PER_BLOCK)):
        yield block.encode()
    yield b"\n"
