"""What an audit must know of the in-toto statements and exports of releases 0.1.0 and 0.2.0."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

FORMER_CHATML_SHA256 = "17762d2e5131cb2a950db7dd5700c50095547773d3302b52baebe9ae32257a55"
"""The hash of the template that `chatml` stood for in release 0.2.0. It writes the same chats."""


def comparable_statement(
    statement: Any,
    version: int,
    read_params: Callable[[Any], Any],
    fold: Callable[[dict[str, str]], dict[str, str]],
) -> Any:
    """Put a statement in a form that is the same whichever release wrote it for one provenance.

    `version` is that provenance's. `read_params` fills in the params' defaults, and `fold` gives
    one hash for each of the user's folders, from the hashes of single files.
    """
    if version >= 3:
        return statement
    statement = deepcopy(statement)
    statement["subject"].sort(key=lambda subject: subject["name"])
    statement["predicate"]["runDetails"]["builder"].pop("builderDependencies", None)
    build = statement["predicate"]["buildDefinition"]
    build["externalParameters"] = read_params(build["externalParameters"])
    books, hashes = [], {}
    for source in build["resolvedDependencies"]:
        if "uri" in source:
            books.append(source | {"uri": str(source["uri"]).replace("/dirs/", "/")})
        else:
            (hashes[source["name"]],) = source["digest"].values()
    build["resolvedDependencies"] = {"books": books, "files": fold(hashes)}
    return statement
