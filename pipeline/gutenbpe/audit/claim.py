"""A provenance file under audit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gutenbpe.audit.links import Link, Status
from gutenbpe.audit.values import compare_values, describe_differences
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import sha256_file
from gutenbpe.gutenberg.mirrors import former_url
from gutenbpe.provenance import record
from gutenbpe.provenance.record import Provenance, local_sources, outputs, read_provenance
from gutenbpe.provenance.shipped import shipped_code
from gutenbpe.stages.graph import recorded_stages
from gutenbpe.stages.provenance import Hasher, build_provenance, builder
from gutenbpe.workspace.params import Params, parse_params
from gutenbpe.workspace.paths import Workspace


@dataclass(frozen=True)
class Claim:
    """A provenance file that is well formed. Whether it is true is the question."""

    link: Link
    provenance: Provenance
    params: Params
    other_code: str | None
    """What it says it was written by, unless that is the very code that is running."""

    @property
    def stages(self) -> list[str]:
        """Those that it speaks for. An export's copy ends with the tokenizer's report."""
        return list(recorded_stages(only_shipped="shipped" in self.provenance))

    def shares_the_code_of(self, stage: str) -> bool:
        """Whether it gives the stage the fingerprint that it has here, whatever the release."""
        recorded = self.provenance.get("code", {}).get(stage)
        return bool(recorded == builder(self.params)["code"][stage])

    @property
    def may_split_otherwise(self) -> bool:
        """Whether other code read, curated or split the text, by rules since corrected."""
        return not all(map(self.shares_the_code_of, ("files", "curate", "split")))

    @property
    def install(self) -> str:
        """What to install to derive it again, for a message."""
        release = f"gutenbpe {self.provenance['software']['gutenbpe']}"
        return release if self.other_code == release else f"the build of {release} that made it"

    def derived_from(self, ws: Workspace, sha256: Hasher) -> Provenance:
        """The provenance of these files. What no file of the pipeline's shows is taken over."""
        shipped, upstream = self.provenance.get("shipped"), self.provenance.get("upstream", ())
        return build_provenance(ws, self.params, sha256, shipped, upstream)

    def expect_the_sources_of_its_params(self) -> None:
        ebooks = [book["gutenberg_ebook"] for book in self.provenance["books"]]
        if ebooks != sorted(book.ebook for book in self.params.books):
            raise GutenbpeError("its books are not those of its params")
        if len(self.provenance["files"]) != len(self.params.files):
            raise GutenbpeError("its files are not those of its params")

    def against(self, derived: Provenance) -> Link:
        """The file's link, given what this code derives. Other code may have had other stages."""
        if not self.other_code:
            detail = describe_differences(self.provenance, derived)
            return self.link.marked(Status.CHANGED if detail else Status.OK, detail)
        known = {book["source_url"]: book["source_sha256"] for book in derived["books"]}
        known |= {former_url(url): sha256 for url, sha256 in known.items() if url}
        known |= outputs(self.provenance) | local_sources(self.provenance)
        stages = {
            name: {"inputs": {path: known.get(path, own) for path, own in step["inputs"].items()}}
            | {"outputs": step["outputs"]}
            for name, step in self.provenance["stages"].items()
        }
        repeated = derived.keys() & {"books", "files", "curation"}
        found = {key: derived[key] for key in repeated} | {"stages": stages}
        recorded = self.provenance | {"files": [*map(record.summary, self.provenance["files"])]}
        return compare_values(self.link, recorded, self.provenance | found)


def read_claim(ws: Workspace, path: Path | None = None) -> Claim | Link:
    """The provenance at `path` or in the workspace, or the broken link that it is."""
    link = Link("provenance", str(path or ws.relative(ws.provenance)), Status.OK)
    path = path or ws.provenance
    if not path.is_file():
        return link.marked(Status.MISSING, "nothing can be checked without it")
    try:
        provenance = read_provenance(path)
        params = as_meant_by(provenance, provenance["params"], f"the params in {link.path}")
    except GutenbpeError as error:
        return link.marked(Status.CHANGED, str(error))
    except OSError as error:
        return link.marked(Status.UNREADABLE, error.strerror)
    link = Link(link.stage, link.path, Status.OK, found=sha256_file(path))
    return Claim(link, provenance, params, _other_code(provenance, builder(params)))


def as_meant_by(provenance: Provenance, values: Any, origin: str) -> Params:
    """Parse params as the provenance's release meant them, where a default has changed since."""
    strip = values.get("strip", {}) if isinstance(values, dict) else None
    if provenance["version"] < 3 and isinstance(strip, dict):
        values = values | {"strip": {"copyrighted": "warn"} | strip}
    return parse_params(values, origin).without_removed_kind()


def _other_code(provenance: Provenance, running: Provenance) -> str | None:
    if "shipped" in provenance:
        running = running | {"code": shipped_code(running["code"])}
    if all(provenance.get(key) == value for key, value in running.items()):
        return None
    release = provenance["software"]["gutenbpe"]
    same_release = release == running["software"]["gutenbpe"]
    return f"{'another build of ' if same_release else ''}gutenbpe {release}"
