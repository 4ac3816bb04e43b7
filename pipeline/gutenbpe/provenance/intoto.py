"""The provenance as an in-toto Statement v1 with a SLSA provenance v1 predicate."""

from typing import Any

from gutenbpe.provenance.book import BookRecord, header_differences
from gutenbpe.provenance.record import Provenance, recorded_params
from gutenbpe.workspace.paths import Workspace

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "https://slsa.dev/provenance/v1"
BUILD_TYPE = "urn:gutenbpe:pipeline:v1"
BUILDER_ID = "urn:gutenbpe:builder:self-attested"


def statement(provenance: Provenance, own_sha256: str) -> dict[str, Any]:
    """Return the statement for a provenance, whose own file is the last subject.

    That subject is the only record of the provenance file's hash, so the two vouch for each other.
    """
    subjects = provenance.outputs | {Workspace.provenance: own_sha256}
    sources = (_resource(path, sha256) for path, sha256 in provenance.local_sources.items())
    return {
        "_type": STATEMENT_TYPE,
        "subject": [_resource(path, sha256) for path, sha256 in subjects.items()],
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            "buildDefinition": {
                "buildType": BUILD_TYPE,
                "externalParameters": recorded_params(provenance.params),
                "resolvedDependencies": [*map(_book, provenance.books), *sources],
            },
            "runDetails": {"builder": _builder(provenance)},
        },
    }


def _builder(provenance: Provenance) -> dict[str, Any]:
    software = provenance.software
    builder = {"id": BUILDER_ID, "version": software.model_dump(exclude={"commit"})}
    digest = _stated({"gutenbpeCode": provenance.code, "gitCommit": software.commit})
    code = {"builderDependencies": [{"name": "gutenbpe", "digest": digest}]}
    return builder | code if digest else builder


def _book(book: BookRecord) -> dict[str, Any]:
    annotations = book.model_dump(include={"title", "author", "license", "retrieved"})
    annotations |= {f"header_{key}": own for key, (_, own) in header_differences(book).items()}
    resource = _resource(f"ebook {book.gutenberg_ebook}", book.source_sha256)
    return resource | {"uri": book.source_url, "annotations": _stated(annotations)}


def _resource(name: str, sha256: str) -> dict[str, Any]:
    return {"name": name, "digest": {"dirHash" if name.endswith("/") else "sha256": sha256}}


def _stated(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
