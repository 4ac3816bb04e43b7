"""What the audit of a received tokenizer comes to, in a few lines or as JSON."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from gutenbpe.analysis.vocabulary import token_text
from gutenbpe.audit.claim import Claim
from gutenbpe.audit.links import Link, Status, Witness
from gutenbpe.audit.received.audit import Findings
from gutenbpe.audit.received.identity import Differences
from gutenbpe.audit.received.original import recorded_sha256
from gutenbpe.audit.verdict import HOW_TO_SUPPLY, Verdict, describe_witnesses
from gutenbpe.provenance.record import NOT_STATED, count_rights, counted, rights_status, user_texts

_NAMED = 3
_LISTED = 8
_SHOWN_CHARACTERS = 70


class Report:
    """It has the interface of a Verdict, and like that it quotes files from anyone."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._verdict = Verdict([*findings.links, *findings.chain], findings.rebuild)
        self.ok = self._verdict.ok

    def as_json(self) -> dict[str, Any]:
        claim = self._findings.claim
        return self._verdict.as_json() | {
            "books": {witness.value: self._witnesses()[witness] for witness in Witness},
            "is_that_tokenizer": self._findings.is_that_tokenizer,
            "made_from": claim and _made_from(claim),
            "differences": _as_json(self._findings.differences),
        }

    def lines(self) -> list[str]:
        findings = self._findings
        notable = _grouped([link for link in findings.chain if link.status is not Status.OK])
        lines = [
            *(_describe(_made_from(findings.claim), findings.claim) if findings.claim else ()),
            *Verdict(findings.links, findings.rebuild).lines(),
            *(f"{'':<11}{line}" for line in _sentences(findings.differences)),
            *Verdict(notable[:_LISTED], findings.rebuild).lines(),
        ]
        if rest := len(notable[_LISTED:]):
            lines.append(f"{'':<11}and {rest:,} more, which --json lists")
        if sound := sum(link.status is Status.OK for link in findings.chain):
            lines.append(f"{Status.OK:<10} {'rebuild':<10} {counted(sound, 'link')} of the chain")
        return lines

    def last_line(self) -> str:
        verdict = self._verdict
        count = f"{len(verdict.unchecked)} of {len(verdict.links)} links went unchecked"
        if self._findings.claim is None:
            count = "Everything else went unchecked"
        if drifted := verdict.drifted:
            count += f", and {drifted} drifted"
        books = describe_witnesses(self._witnesses(), self._findings.rebuild)
        return ". ".join(filter(None, [self._conclusion(), *self._faults(), books, count]))

    def _conclusion(self) -> str:
        findings = self._findings
        if findings.is_that_tokenizer is None:
            return "there is no telling whether it is that tokenizer"
        if not findings.is_that_tokenizer:
            first = next(_sentences(findings.differences), None)
            return "it is not that tokenizer" + (f": {first}" if first else "")
        if not self.ok:
            return "it is that tokenizer, but its record is not confirmed"
        how = "its sources and params give" if findings.rebuild else "the provenance describes"
        return f"It is the tokenizer that {how}"

    def _faults(self) -> Iterator[str]:
        if broken := self._verdict.broken:
            yield f"Broken: {_some([f'{link.path} ({link.status})' for link in broken])}"
        if any(link.status is Status.MISSING for link in self._findings.chain):
            yield f"To rebuild it, {HOW_TO_SUPPLY}"
        for link in (link for link in self._findings.chain if link.status is Status.UNREACHED):
            yield f"It was not rebuilt: {link.detail}"

    def _witnesses(self) -> Counter[Witness | None]:
        findings = self._findings
        if findings.claim and not findings.rebuild:
            return Counter({Witness.BUILDER: len(findings.claim.provenance["books"])})
        return Counter(link.witness for link in findings.chain)


def _grouped(links: list[Link]) -> list[Link]:
    """The broken ones first. Others that say the same take one line."""
    alike = defaultdict(list)
    for link in links:
        if not link.status.is_broken:
            alike[link.status, link.detail].append(link)
    return [link for link in links if link.status.is_broken] + [
        Link("rebuild", counted(len(group), "link"), status, detail=detail)
        if group[1:]
        else group[0]
        for (status, detail), group in alike.items()
    ]


def _made_from(claim: Claim) -> dict[str, Any]:
    provenance = claim.provenance
    books = [
        {"ebook": book["gutenberg_ebook"], "rights": rights_status(book)}
        | {key: book[key] for key in ("title", "author")}
        for book in provenance["books"]
    ]
    return {
        "sha256": recorded_sha256(claim),
        "books": books,
        "files": [text._asdict() for text in user_texts(provenance)],
        "upstream": [stage["name"] for stage in provenance.get("upstream", ())],
        "train": claim.params.as_dict()["train"],
        "software": provenance["software"],
        "code": provenance.get("code"),
    }


def _describe(facts: dict[str, Any], claim: Claim) -> Iterator[str]:
    train, rows = facts["train"], {}
    if books := facts["books"]:
        titles = [" by ".join(filter(None, [b["title"] or "Untitled", b["author"]])) for b in books]
        rows["books"] = f"{_some(titles, '; ')} (rights: {count_rights(claim.provenance)})"
    if files := facts["files"]:
        rows["files"] = _some(
            [f"{f['group'] or f['path']} (licence {f['license'] or NOT_STATED})" for f in files]
        )
    if facts["upstream"]:
        rows["made by"] = f"the builder's own stages {_some(facts['upstream'])}"
    start = "from a base" if "base" in train else f"pattern {train['pattern']}"
    rows["params"] = f"vocab_size {train['vocab_size']}, {start}"
    rows["code"] = (
        claim.other_code or f"this very build of gutenbpe {facts['software']['gutenbpe']}"
    )
    if fingerprint := (facts["code"] or {}).get("train"):
        rows["code"] += f", whose trainer has the fingerprint {fingerprint[:12]}"
    rows["SHA-256"] = facts["sha256"]
    yield f"{claim.link.path} describes this tokenizer:"
    yield from (f"  {label:<8} {text}" for label, text in rows.items())


def _as_json(differences: Differences) -> dict[str, list[dict[str, Any]]]:
    def texts(pair: tuple[bytes, bytes] | None) -> list[str] | None:
        return list(map(token_text, pair)) if pair else None

    def text(token: bytes | None) -> str | None:
        return None if token is None else token_text(token)

    return {
        "merges": [
            {"rank": rank, "expected": texts(old), "found": texts(new)}
            for rank, old, new in differences.merges
        ],
        "tokens": [
            {"id": token_id, "expected": text(old), "found": text(new)}
            for token_id, old, new in differences.tokens
        ],
        "settings": [
            {"name": name, "expected": old, "found": new} for name, old, new in differences.settings
        ],
    }


def _sentences(differences: Differences) -> Iterator[str]:
    """The first few merges and tokens, and every setting."""
    subjects = {"merges": "merge {rank}", "tokens": "token {id}", "settings": "{name}"}
    for kind, found in _as_json(differences).items():
        most = len(found) if kind == "settings" else _NAMED
        for each in found[:most]:
            subject = subjects[kind].format_map(each)
            yield f"{subject} is {_spell(each['found'])}, but should be {_spell(each['expected'])}"
        if rest := len(found[most:]):
            yield f"and {rest:,} more of the {kind}, which --json lists"


def _spell(value: object) -> str:
    text = "absent" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"


def _some(names: Sequence[str], separator: str = ", ") -> str:
    rest = [f"and {len(names) - _NAMED:,} more"] if names[_NAMED:] else []
    return separator.join([*names[:_NAMED], *rest])
