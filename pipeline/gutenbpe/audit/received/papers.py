"""The provenance and the card that came with a tokenizer, and whether they agree."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from gutenbpe.audit.claim import Claim, read_claim
from gutenbpe.audit.links import Link, Status
from gutenbpe.audit.values import compare_values, describe_differences
from gutenbpe.common.errors import GutenbpeError, LimitError
from gutenbpe.common.files import parse_json, read_bytes, sha256_bytes
from gutenbpe.provenance import card, shipped
from gutenbpe.provenance import shipped as carried
from gutenbpe.provenance.record import document_sha256, outputs
from gutenbpe.stages.proof import card_of
from gutenbpe.workspace.paths import Workspace

_EXPORTED = f"{Workspace.export_dir}/huggingface"
_MAX_CARD_BYTES = 8 << 20


def own_claim(here: Workspace, folder: Path, proof: carried.Carried | None) -> Claim | Link | None:
    """The folder's provenance.json, or else the copy in its config. None if it has neither."""
    if proof and (excess := _excess_in(proof)):
        return Link(
            "config", str(folder / carried.CONFIG_FILE_NAME), Status.UNREADABLE, detail=excess
        )
    if (file := folder / shipped.FILE_NAME).exists():
        return read_claim(here, file)
    if proof is None:
        return None
    if proof.provenance is None:
        detail = "it is too large to travel in the config; copy it here from the first folder"
        return Link("provenance", str(file), Status.MISSING, proof.provenance_sha256, None, detail)
    return _claim_of(here, proof.provenance, str(folder / carried.CONFIG_FILE_NAME))


def up_to_the_tokenizer(here: Workspace, claim: Claim) -> Claim | Link:
    """What a receiver can rebuild of a workspace's whole provenance."""
    if "shipped" in claim.provenance:
        return claim
    return _claim_of(here, json.dumps(shipped.as_shipped(claim.provenance, {})), claim.link.path)


def check_papers(
    folder: Path, claim: Claim, own: Claim | Link | None, proof: carried.Carried | None
) -> list[Link]:
    """Hold the folder's own provenance to the claim, and its config and card to that."""
    if not isinstance(own, Claim):
        return [own] if own else []
    if "shipped" not in own.provenance:  # a workspace's, put there by hand
        return [] if own is claim else [_check_against(own, claim)]
    link = own.link if own is claim else _check_against(own, claim)
    if proof and (fault := _disagreement(own, proof)):
        link = link.marked(Status.CHANGED, fault)
    return [link, *_check_card(folder / card.FILE_NAME, own, link)]


def check_whole(folder: Path, own: Claim | Link | None) -> list[Link]:
    """Without its config, an exported folder has lost its roles and its chat template."""
    config = folder / carried.CONFIG_FILE_NAME
    is_exported = isinstance(own, Claim) and "shipped" in own.provenance
    is_lost = is_exported and not config.is_file()
    return [Link("config", str(config), Status.MISSING)] if is_lost else []


def check_card_again(link: Link, own: Claim, rebuilt: Workspace) -> Link:
    """A card that was forged together with its hash has other words than its facts give."""
    facts = shipped.as_shipped(own.provenance | {"params": own.params.as_dict()}, {})
    if sha256_bytes(card_of(rebuilt, facts)) == link.found:
        return link.marked(Status.OK, "written again from the rebuild")
    if not all(map(own.shares_the_code_of, ("split", "report", "export"))):
        detail = f"it has its recorded hash, but only {own.other_code} can write it again"
        return link.marked(Status.UNCHECKED, detail)
    return link.marked(Status.CHANGED, "the provenance and the rebuilt figures give another card")


def _excess_in(proof: carried.Carried) -> str | None:
    """The limits hold for the JSON in the config's strings too, whether or not it gets used."""
    for name, text in (("provenance", proof.provenance), ("tokenizer", proof.tokenizer)):
        with suppress(GutenbpeError):  # other damage is reported where the copy is compared
            try:
                parse_json(text or "{}")
            except LimitError as error:
                return f"the {name} that it carries is {error}"
    return None


def _claim_of(here: Workspace, text: str, name: str) -> Claim | Link:
    with TemporaryDirectory(prefix="gutenbpe-") as folder:
        file = Path(folder, shipped.FILE_NAME)
        file.write_text(text, "utf-8", errors="backslashreplace")
        claim = read_claim(here, file)
    if isinstance(claim, Claim):
        return replace(claim, link=replace(claim.link, path=name))
    detail = str(claim.detail).replace(str(file), f"the provenance in {name}")
    return replace(claim, path=name, detail=detail)


def _check_against(own: Claim, given: Claim) -> Link:
    recorded = outputs(given.provenance).get(f"{_EXPORTED}/{shipped.FILE_NAME}")
    if document_sha256(own.provenance) in (recorded, document_sha256(given.provenance)):
        return own.link.marked(Status.OK, f"{given.link.path} vouches for it")
    link = compare_values(own.link, *(shipped.facts_of(c.provenance) for c in (given, own)))
    if link.status.is_broken:
        return link.marked(link.status, f"against {given.link.path}, {link.detail}")
    return link.marked(Status.UNCHECKED, f"it is of another build than {given.link.path}")


def _disagreement(own: Claim, proof: carried.Carried) -> str | None:
    try:
        copy = own.provenance if proof.provenance is None else parse_json(proof.provenance)
    except GutenbpeError as error:
        return f"its copy in {carried.CONFIG_FILE_NAME} is {error}"
    if differences := describe_differences(copy, own.provenance):
        return f"against its copy in {carried.CONFIG_FILE_NAME}, {differences}"
    if document_sha256(own.provenance) != proof.provenance_sha256:
        return f"{carried.CONFIG_FILE_NAME} gives it another hash"
    return None


def _check_card(file: Path, own: Claim, provenance: Link) -> list[Link]:
    """A folder may have lost its card, or have a model's in its place."""
    if not file.is_file():
        return []
    link = Link("card", str(file), Status.OK, own.provenance["shipped"].get("card_sha256"))
    try:
        data = read_bytes(file, _MAX_CARD_BYTES).removeprefix(b"\xef\xbb\xbf")
    except (GutenbpeError, OSError) as error:
        return [link.marked(Status.UNREADABLE, str(error))]
    lines = data.rstrip().splitlines()  # git and editors change what ends a line
    link = replace(link, found=sha256_bytes(b"".join(line.rstrip() + b"\n" for line in lines)))
    if link.found == link.expected:
        detail = "it goes with a provenance that is not confirmed"
        return [link if provenance.status is Status.OK else link.marked(Status.UNCHECKED, detail)]
    if card.MARK.encode() in data:
        return [link.marked(Status.CHANGED, "it has been edited, or is another tokenizer's")]
    return [link.marked(Status.UNCHECKED, "it is not a card that gutenbpe wrote")]
