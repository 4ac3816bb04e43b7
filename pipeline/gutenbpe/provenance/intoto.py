"""The provenance as an in-toto Statement v1 with a SLSA provenance v1 predicate."""

from typing import Any

from gutenbpe.provenance.record import Provenance, differences, local_sources, outputs

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "https://slsa.dev/provenance/v1"
BUILD_TYPE = "urn:gutenbpe:pipeline:v1"
BUILDER_ID = "urn:gutenbpe:builder:self-attested"

_BOOK_ANNOTATIONS = ("title", "author", "license", "retrieved")


def statement(provenance: Provenance, own_path: str, own_sha256: str) -> dict[str, Any]:
    """The statement for a provenance, which is itself its last subject.

    That subject is the only record of the provenance file's hash, so the two vouch for each other.
    """
    subjects = outputs(provenance) | {own_path: own_sha256}
    return {
        "_type": STATEMENT_TYPE,
        "subject": [_resource(path, sha256) for path, sha256 in subjects.items()],
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            "buildDefinition": {
                "buildType": BUILD_TYPE,
                "externalParameters": provenance["params"],
                "resolvedDependencies": _dependencies(provenance),
            },
            "runDetails": {"builder": _builder(provenance)},
        },
    }


def _builder(provenance: Provenance) -> dict[str, Any]:
    builder = {"id": BUILDER_ID, "version": provenance["software"]}
    code = [
        {"name": f"gutenbpe stage {stage}", "digest": {"gutenbpeFingerprint": fingerprint}}
        for stage, fingerprint in provenance.get("code", {}).items()
    ]
    return builder | ({"builderDependencies": code} if code else {})


def _dependencies(provenance: Provenance) -> list[dict[str, Any]]:
    books = [
        _resource(f"ebook {book['gutenberg_ebook']}", book["source_sha256"])
        | {
            "uri": book["source_url"],
            "annotations": {key: book[key] for key in _BOOK_ANNOTATIONS if book[key] is not None}
            | {f"header_{key}": own for key, (_, own) in differences(book).items()},
        }
        for book in provenance["books"]
    ]
    return books + [_resource(path, sha256) for path, sha256 in local_sources(provenance).items()]


def _resource(name: str, sha256: str) -> dict[str, Any]:
    return {"name": name, "digest": {"dirHash" if name.endswith("/") else "sha256": sha256}}
