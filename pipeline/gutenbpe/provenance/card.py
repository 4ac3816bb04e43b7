"""The README.md of an exported folder: a model card, as Hugging Face's Hub reads it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gutenbpe.common.markdown import one_line, table, text
from gutenbpe.provenance import record
from gutenbpe.provenance.record import (
    NOT_STATED,
    Provenance,
    UserText,
    count_rights,
    counted,
    local_sources,
    rights_status,
    user_texts,
)

# A licence in the form that Hugging Face's Hub accepts in a card's metadata.

HUB_IDS = frozenset(
    """
    afl-3.0 agpl-3.0 apache-2.0 apple-amlr apple-ascl artistic-2.0 bigcode-openrail-m
    bigscience-bloom-rail-1.0 bigscience-openrail-m bsd bsd-2-clause bsd-3-clause
    bsd-3-clause-clear bsl-1.0 c-uda cc cc-by-2.0 cc-by-2.5 cc-by-3.0 cc-by-4.0 cc-by-nc-2.0
    cc-by-nc-3.0 cc-by-nc-4.0 cc-by-nc-nd-3.0 cc-by-nc-nd-4.0 cc-by-nc-sa-2.0 cc-by-nc-sa-3.0
    cc-by-nc-sa-4.0 cc-by-nd-4.0 cc-by-sa-3.0 cc-by-sa-4.0 cc0-1.0 cdla-permissive-1.0
    cdla-permissive-2.0 cdla-sharing-1.0 creativeml-openrail-m deepfloyd-if-license ecl-2.0
    epl-1.0 epl-2.0 etalab-2.0 eupl-1.1 eupl-1.2 fair-noncommercial-research-license gemma gfdl
    gpl gpl-2.0 gpl-3.0 grok2-community h-research intel-research isc lgpl lgpl-2.1 lgpl-3.0
    lgpl-lr llama2 llama3 llama3.1 llama3.2 llama3.3 llama4 lppl-1.3c mit mpl-2.0 ms-pl ncsa odbl
    odc-by ofl-1.1 openmdw-1.0 openrail openrail++ osl-3.0 other pddl postgresql unknown
    unlicense wtfpl zlib
    """.split()  # noqa: SIM905
)
"""The Hub lists them at https://huggingface.co/docs/hub/repositories-licenses."""


def hub_metadata(license: str) -> dict[str, str]:
    """The Hub takes only its own ids, and a name for any other in a-z, 0-9, `-` and `.`.

    >>> hub_metadata("Apache-2.0"), hub_metadata("In-house use")
    ({'license': 'apache-2.0'}, {'license': 'other', 'license_name': 'in-house-use'})
    """
    name = license.strip().lower()
    if name in HUB_IDS:
        return {"license": name}
    name = "-".join(re.findall(r"[a-z0-9.]+", name))
    return {"license": "other", "license_name": name or "custom"}


# The README.md of an exported folder: a model card, as Hugging Face's Hub reads them.

FILE_NAME = "README.md"
MARK = "<!-- A tokenizer card, written by gutenbpe. `gutenbpe audit` notices any edit. -->"
MOST_ROWS = 500

Facts = Mapping[str, Any]

_NO_FIGURE = "–"
_HOW_TO_CHECK = """\
With gutenbpe installed, run these in this folder:

```sh
gutenbpe audit .            # is this the tokenizer that provenance.json describes?
gutenbpe audit . --rebuild  # derive it again from its sources
```"""


def render(provenance: Provenance, report: Facts, duplicates: Facts | None) -> bytes:
    """`duplicates` has the totals of what was dropped as such, where that was asked for."""
    stated = provenance["params"]["export"]["card"]
    blocks = [
        _metadata(stated),
        MARK,
        f"# {text(stated.get('name', 'A byte-level BPE tokenizer'))}",
        *_overview(provenance, report, stated),
        "## Check it",
        *_check(provenance),
        "## Sources",
        *_sources(provenance),
        "## Groups",
        *_groups(report),
        "## Curation",
        *_curation(provenance, duplicates),
        "## Params",
        *_params(provenance["params"]),
        "## Code",
        table(["Stage", "Fingerprint of the code that ran it"], provenance.get("code", {}).items()),
    ]
    return ("\n\n".join(blocks) + "\n").encode()


def _metadata(stated: Facts) -> str:
    values: dict[str, object] = {"library_name": "transformers"}
    if "name" in stated:
        values["model_name"] = one_line(stated["name"])
    if "license" in stated:
        values |= hub_metadata(stated["license"])
    values["tags"] = ["tokenizer", "byte-level-bpe", "gutenbpe"]
    return "\n".join(["---", *(f"{key}: {_json(value)}" for key, value in values.items()), "---"])


def _overview(provenance: Provenance, report: Facts, stated: Facts) -> Iterator[str]:
    size = f"{report['vocab_size']:,} ids and {counted(report['merges'], 'merge')}"
    yield (
        f"Byte-level BPE, with {size}, built by gutenbpe "
        f"{text(provenance['software']['gutenbpe'])}. Load it with "
        "`transformers.AutoTokenizer.from_pretrained`."
    )
    labels = {
        "name": "Name",
        "provider": "Provider",
        "license": "Licence",
        "intended_use": "Intended use",
    }
    rows = [(label, stated.get(key, NOT_STATED)) for key, label in labels.items()]
    yield table(["Fact", "As its builder states it"], rows)


def _check(provenance: Provenance) -> Iterator[str]:
    yield _HOW_TO_CHECK
    needs = {
        "a Project Gutenberg mirror": any(book["source_url"] for book in provenance["books"]),
        "the builder's own text": provenance["files"],
        "the base tokenizer": "base" in provenance["params"]["train"],
    }
    if needed := [need for need, is_needed in needs.items() if is_needed]:
        yield f"The rebuild needs {' and '.join(needed)}, which this folder does not hold."
    if local_sources(provenance):
        yield "Add `--files PATH` for each of the builder's files or folders, under any name."
    sha256 = provenance["stages"]["train"]["outputs"]["data/bpe.json"]
    yield f"In gutenbpe's own format, the tokenizer has the SHA-256 `{sha256}`."


def _sources(provenance: Provenance) -> Iterator[str]:
    if books := provenance["books"]:
        yield f"{counted(len(books), 'book')}. Rights in the USA: {count_rights(provenance)}."
        # Where the table is cut short, the books that may not be free to use stay in it.
        books = sorted(books, key=lambda book: rights_status(book) == "public domain")
        headings = ["Ebook", "Title", "Author", "Language", "Bytes", "Rights"]
        yield from _listing(headings, list(map(_book_row, books)))
        renamed = [
            (book["gutenberg_ebook"], key, given, own)
            for book in books
            for key, (given, own) in record.differences(book).items()
        ]
        if renamed:
            yield "Where the builder's description differs from the book's own header:"
            yield from _listing(["Ebook", "What", "The builder says", "The header says"], renamed)
    if texts := user_texts(provenance):
        yield "The builder's own text, with its licence and origin as the builder states them:"
        headings = ["Group", "Files", "Bytes", "Licence", "Origin", "SHA-256"]
        yield from _listing(headings, list(map(_text_row, texts)))
    if "base" in provenance["params"]["train"]:
        yield f"It started from another tokenizer, whose sources and licence are {NOT_STATED}."


def _text_row(own: UserText) -> tuple[object, ...]:
    stated = own.license or NOT_STATED, own.origin or NOT_STATED
    return own.group or own.path, f"{own.files:,}", f"{own.bytes:,}", *stated, own.sha256


def _book_row(book: dict[str, Any]) -> tuple[object, ...]:
    names = (book[key] or NOT_STATED for key in ("title", "author", "language"))
    ebook = book["gutenberg_ebook"] or "gutenbpe's sample"
    return ebook, *names, f"{book['output_bytes']:,}", book["license"]


def _groups(report: Facts) -> Iterator[str]:
    groups = report["groups"]
    sizes = {name: group["bytes"]["train"] for name, group in groups.items()}
    total = sum(sizes.values())
    mixed = _shares_after(report["training"].get("mix", ()), sizes)

    def row(name: str, size: int, share: float, figures: Facts) -> tuple[object, ...]:
        scores = (
            figures.get(key, {}).get(split)
            for key in ("bytes_per_token", "trigram_bpb")
            for split in ("val", "test")
        )
        shares = [size / total, share] if mixed else [size / total]
        return (
            *(name, f"{size:,}", *(f"{each:.1%}" for each in shares)),
            *(_NO_FIGURE if score is None else f"{score:.4f}" for score in scores),
        )

    largest_first = sorted(groups, key=lambda name: (-sizes[name], name))
    rows = [row(name, sizes[name], mixed.get(name, 0), groups[name]) for name in largest_first]
    headings = [
        *("Group", "Bytes in train", "Share of train", *(["Share after the mix"] if mixed else [])),
        *("Bytes per token, val", "Bytes per token, test"),
        *("Bits per byte, val", "Bits per byte, test"),
    ]
    yield from _listing(headings, [row("All", total, 1, report), *rows], "the builder's report")
    yield (
        "Val and test were held out of training. Bits per byte are those of a trigram model of "
        f"the tokens, and lower is better. {_NO_FIGURE} marks a split with no text of the group."
    )


def _shares_after(mix: Sequence[Facts], sizes: Mapping[str, int]) -> dict[str, float]:
    """The groups that the mix does not name divide one share by their sizes."""
    shares = {each["group"]: each["share"] for each in mix}
    if rest := shares.pop(None, 0):
        others = {name: size for name, size in sizes.items() if name not in shares}
        shares |= {name: rest * size / sum(others.values()) for name, size in others.items()}
    return shares


def _curation(provenance: Provenance, duplicates: Facts | None) -> Iterator[str]:
    removed: dict[str, int] = {}
    edits = provenance.get("curation", {})
    for reason, cuts in edits.get("dropped", {}).items():
        removed[f"Markup: {reason}"] = cuts["bytes"]
    for reason, size in duplicates["bytes_dropped"].items() if duplicates else ():
        removed[f"Duplicates: {reason.replace('_', ' ')}"] = size
    if rows := [(what, f"{size:,}") for what, size in removed.items() if size]:
        yield table(["Removed", "Bytes"], rows)
    else:
        yield "Curation removed nothing."
    notes = []
    if duplicates:
        dropped, documents = duplicates["documents_dropped"], duplicates["documents"]
        notes.append(f"Documents dropped whole as duplicates: {dropped:,} of {documents:,}.")
    else:
        notes.append("Duplicates were not looked for.")
    if joined := edits.get("lines_joined"):
        notes.append(f"Hard-wrapped lines joined: {joined:,}.")
    if any(book["dropped"] for book in provenance["books"]):
        notes.append("Each book first lost its boilerplate; provenance.json has the lines.")
    yield " ".join(notes)


def _params(params: Facts) -> Iterator[str]:
    """As YAML, of which JSON is a part. No value starts a line, so none can end the block."""
    lines = []
    for section, values in params.items():
        if isinstance(values, dict):
            lines.append(f"{section}:")
            lines += (f"  {key}: {_json(value)}" for key, value in values.items() if key != "card")
    yield "\n".join(["```yaml", *lines, "```"])
    yield "provenance.json also has each book's pins, and how each of the builder's files was read."


def _listing(
    headings: list[str], rows: Sequence[tuple[object, ...]], whole: str = "provenance.json"
) -> Iterator[str]:
    yield table(headings, rows[:MOST_ROWS])
    if rest := len(rows[MOST_ROWS:]):
        yield f"{rest:,} more are in {whole}."


def _json(value: object) -> str:
    spelled = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in spelled)
