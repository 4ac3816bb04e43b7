"""`gutenbpe audit PATH`: is this the tokenizer that a provenance describes?"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gutenbpe.audit.claim import Claim, read_claim
from gutenbpe.audit.links import Link, Status, any_broken, check_file
from gutenbpe.audit.naming import check_names
from gutenbpe.audit.received import papers
from gutenbpe.audit.received.identity import Differences, Received, compare, read_received
from gutenbpe.audit.received.original import find_original
from gutenbpe.bpe import formats
from gutenbpe.bpe.formats import huggingface
from gutenbpe.bpe.model import Model
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.provenance import shipped
from gutenbpe.provenance.record import outputs
from gutenbpe.workspace.paths import Workspace

STAGE = "tokenizer"


@dataclass
class Findings:
    rebuild: bool
    claim: Claim | None = None
    links: list[Link] = field(default_factory=list)
    """For the files that were received."""
    chain: list[Link] = field(default_factory=list)
    """For what the tokenizer is said to be made from."""
    is_that_tokenizer: bool | None = None
    """None where there is no telling."""
    differences: Differences = field(default_factory=Differences)


def audit_received(
    here: Workspace, path: Path, provenance: Path | None, rebuild: bool, places: Sequence[Path] = ()
) -> Findings:
    """A rebuild looks for the builder's own files at `places`, and then `here`."""
    folder = path if path.is_dir() else path.parent if path.name == huggingface.FILE_NAME else None
    try:
        proof = shipped.read_proof(folder) if folder else None
    except GutenbpeError as error:
        config = str(Path(folder or "", shipped.CONFIG_FILE_NAME))
        return Findings(rebuild, links=[Link(STAGE, config, Status.UNREADABLE, detail=str(error))])
    own = papers.own_claim(here, folder, proof) if folder else None
    claim = read_claim(here, provenance) if provenance else own
    if isinstance(claim, Claim) and isinstance(own, Claim) and claim.link.found == own.link.found:
        claim = own
    if claim is None:
        raise GutenbpeError(
            f"no provenance comes with {path}; name a Hugging Face folder that the pipeline "
            "exported, or else a tokenizer with --provenance and its builder's provenance.json"
        )
    if isinstance(claim, Link):
        return Findings(rebuild, links=[claim])
    try:
        claim.expect_the_sources_of_its_params()
    except GutenbpeError as error:
        return Findings(rebuild, links=[claim.link.marked(Status.CHANGED, str(error))])

    findings = Findings(rebuild, claim)
    findings.links = papers.check_papers(folder, claim, own, proof) if folder else []
    if path.is_dir():
        findings.links += papers.check_whole(path, own)
    rebuilt = None
    if rebuild:
        rebuilt = _rebuild(here, claim, own, places, findings)
    else:
        detail = "that they give this tokenizer is the builder's word; --rebuild tests it"
        sources = Link("sources", "the sources and params", Status.UNCHECKED, detail=detail)
        findings.chain = [*check_names(claim.provenance), sources]
    _identify(path, claim, proof, rebuilt, findings)
    return findings


def _rebuild(
    here: Workspace,
    claim: Claim,
    own: Claim | Link | None,
    places: Sequence[Path],
    findings: Findings,
) -> Model | None:
    """Gives the tokenizer that the sources lead to, if the rebuild gets that far."""
    from gutenbpe.audit.rebuild import rebuild_claim

    if isinstance(part := papers.up_to_the_tokenizer(here, claim), Link):
        findings.chain = [part]
        return None
    models = []
    cards = {}

    def read(scratch: Workspace) -> None:
        if scratch.tokenizer.is_file():
            models.append(formats.load(scratch.tokenizer))
        for link in findings.links if scratch.report.is_file() else ():
            if link.stage == "card" and link.status is Status.OK and isinstance(own, Claim):
                cards[link] = papers.check_card_again(link, own, scratch)

    findings.chain = rebuild_claim(here, part, read, compare_here=False, places=places)
    findings.links = [cards.get(link, link) for link in findings.links]
    if any(link.path == claim.link.path for link in findings.chain):  # it says more than ours
        sound = (link for link in findings.links if not link.status.is_broken)
        repeated = {link for link in sound if link.path == claim.link.path}
        findings.links = [link for link in findings.links if link not in repeated]
    return models[0] if models else None


def _identify(
    path: Path,
    claim: Claim,
    proof: shipped.Carried | None,
    rebuilt: Model | None,
    findings: Findings,
) -> None:
    try:
        received = read_received(path, claim.params.train.pattern)
        original = rebuilt or find_original(claim, received.model, proof)
        if original:
            findings.differences = compare(original, received, claim)
    except (GutenbpeError, OSError) as error:
        findings.links.append(Link(STAGE, str(path), Status.UNREADABLE, detail=str(error)))
        return
    links = _compared(received, findings.differences) if original else [_by_hash(received, claim)]
    findings.links += links
    if links[0].status is not Status.UNREACHED:
        findings.is_that_tokenizer = not any_broken(links)


def _compared(received: Received, differences: Differences) -> list[Link]:
    link = Link(STAGE, str(received.path), Status.OK)
    if differences:
        link = replace(link, status=Status.CHANGED)
    elif received.is_ranks:
        link = replace(link, detail="the same tokens")
    else:
        link = replace(link, detail="the same merges, tokens and settings")
    unchecked = {
        "the file has no place for them": differences.not_held,
        "they differ in the config, and gutenbpe does not know their effect": (
            differences.not_understood
        ),
    }
    notes = (
        Link("settings", ", ".join(names), Status.UNCHECKED, detail=reason)
        for reason, names in unchecked.items()
        if names
    )
    return [link, *notes]


def _by_hash(received: Received, claim: Claim) -> Link:
    """With no original to compare it with, it may still be one of the recorded exports."""
    link = check_file(STAGE, Path(), str(received.path), None)
    for name, sha256 in outputs(claim.provenance).items():
        if name.startswith(Workspace.export_dir) and sha256 == link.found:
            if received.has_config:
                break
            return replace(link, status=Status.OK, expected=sha256, detail=f"it is {name}")
    if claim.params.train.base:
        detail = "it is no recorded file, and only --rebuild can compare it with one from a base"
        return link.marked(Status.UNREACHED, detail)
    detail = "its merges are not the recorded ones; --rebuild names those that differ"
    return link.marked(Status.CHANGED, detail)
