"""Reading a provenance file, which may come from anyone."""

import json
from importlib import resources
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator

from gutenbpe.common.errors import GutenbpeError, check_version
from gutenbpe.common.files import read_json
from gutenbpe.provenance.record import VERSION, Provenance

_LONGEST_REASON = 200


def schema() -> dict[str, Any]:
    """The published JSON Schema."""
    with resources.as_file(resources.files(__package__) / "provenance.schema.json") as path:
        return dict(read_json(path))


def read_provenance(path: Path) -> Provenance:
    """The file's content, if it follows the schema."""
    provenance = read_json(path)
    if not isinstance(provenance, dict) or "version" not in provenance:
        raise GutenbpeError(f"{path} is not a provenance file; give a reports/provenance.json")
    check_version(provenance.get("version"), VERSION, str(path))
    published = schema()
    validator = Draft202012Validator(_inlined(published, published["$defs"]))
    for error in validator.iter_errors(provenance):
        reason = error.message
        if len(reason) > _LONGEST_REASON:  # it quotes the value, which may be most of the file
            reason = f"{reason[: _LONGEST_REASON // 2]}…{reason[-_LONGEST_REASON // 2 :]}"
        raise GutenbpeError(f"{path} breaks its schema at {error.json_path}: {reason}")
    try:
        json.dumps(provenance, ensure_ascii=False, allow_nan=False).encode()
    except ValueError as error:  # Python's parser lets NaN and lone surrogates through
        raise GutenbpeError(f"{path} is not valid JSON: {error}") from None
    return provenance


def _inlined(part: Any, definitions: dict[str, Any]) -> Any:
    """The same schema without references, which the validator would look up for every hash."""
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        return _inlined(definitions[part["$ref"].removeprefix("#/$defs/")], definitions)
    return {key: _inlined(value, definitions) for key, value in part.items()}
