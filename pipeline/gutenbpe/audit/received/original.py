"""Finds the tokenizer that a provenance names only by the hash of its data/bpe.json."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gutenbpe.audit.claim import Claim
from gutenbpe.bpe import formats, patterns
from gutenbpe.bpe.formats.gutenbpe import dumps, parse
from gutenbpe.bpe.model import Model, Pair
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import parse_json, sha256_bytes
from gutenbpe.provenance.record import outputs
from gutenbpe.provenance.shipped import Carried
from gutenbpe.workspace.paths import Workspace


def recorded_sha256(claim: Claim) -> str:
    return outputs(claim.provenance)[Workspace.tokenizer]


def find_original(claim: Claim, found: Model, proof: Carried | None) -> Model | None:
    """No candidate is believed for where it lies: it must have the recorded hash."""
    candidates = _candidates(claim, found, proof)
    return next((m for m in candidates if sha256_bytes(dumps(m)) == recorded_sha256(claim)), None)


def _candidates(claim: Claim, found: Model, proof: Carried | None) -> Iterator[Model]:
    with suppress(GutenbpeError):
        if proof and isinstance(document := parse_json(proof.tokenizer), dict):
            yield parse(document)
    yield found.having(chat_template=None)
    for merges in (found.merges, _renumbered(found)):
        with suppress(GutenbpeError):
            yield _as_trained(claim, list(merges))
    its_workspace = Workspace(Path(claim.link.path).absolute().parent.parent)
    with suppress(GutenbpeError, OSError):
        if its_workspace.tokenizer.is_file():
            yield formats.load(its_workspace.tokenizer)


def _as_trained(claim: Claim, merges: list[Pair]) -> Model:
    """The params give all but the merges, unless training started from a base."""
    options = claim.params.train
    expression = patterns.resolve(options.pattern)
    if options.superwords:
        expression = patterns.widened(expression) or expression
    text_sha256 = outputs(claim.provenance).get(f"{Workspace.splits_dir}/train.txt")
    model = Model.from_merges(expression, merges, options.all_specials(), text_sha256)
    return model.having(roles=dict(options.roles), normalizer=options.normalizer)


def _renumbered(model: Model) -> list[Pair]:
    """Its merges with the ids that training gives, for a file in which some ids were moved."""
    ids = {old: byte for byte, old in enumerate(model.byte_ids)}
    ids |= {old: new for new, old in enumerate(model.merge_ids, 256)}
    return [(ids.get(a, a), ids.get(b, b)) for a, b in model.merges]
