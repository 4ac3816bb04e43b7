"""The files of small educational tokenizers: minbpe, QuickBPE and ycode.

minbpe and QuickBPE share a `.model` file, and write a `.vocab` beside it for people to read.
ycode's JSON has the merges as pairs of ids, implies the `code` pattern, and numbers the special
tokens after the merges.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gutenbpe.bpe import patterns
from gutenbpe.bpe.formats.shared import (
    Export,
    all_of,
    brief,
    field,
    id_pairs,
    joined_notes,
    left_out,
    number,
    require_merges_suffice,
    require_pattern,
    require_plain,
    require_standard_ids,
)
from gutenbpe.bpe.model import Model, Pair, check_special_texts
from gutenbpe.bpe.patterns import BUILT_IN
from gutenbpe.common.errors import GutenbpeError, check_version

VERSION = 1
_CLASSES = {"minbpe": "RegexTokenizer", "quickbpe": "RegexTokenizerFast"}
"""The class that loads each project's files. They differ only in the name on the first line."""
PROJECTS = tuple(_CLASSES)

_YCODE_VERSION = 1


def parse(text: str) -> Model:
    lines = text.strip().split("\n")
    project, _, version = lines[0].partition(" v")
    check_version(number(version.strip()), VERSION, f"the {project[:20]} tokenizer")
    if len(lines) < 3:
        raise GutenbpeError("it ends before the number of special tokens; it is cut off")
    count = number(lines[2].strip())
    if count is None:
        raise GutenbpeError(f"line 3 must be the number of special tokens, not {brief(lines[2])}")
    rest = [(index, line) for index, line in enumerate(lines[3:], 4) if line.strip()]
    if len(rest) < count:
        raise GutenbpeError(f"it ends within its {count} special tokens; it is cut off")
    specials = [_special(index, line) for index, line in rest[:count]]
    check_special_texts(text for text, _ in specials)
    merges = [_merge(index, line) for index, line in rest[count:]]
    # Spaces around a custom pattern may be part of it, but not around a built-in one.
    pattern = patterns.name_of(lines[1].strip()) or lines[1]
    model = Model.from_merges(patterns.resolve(pattern), merges, dict(specials))
    if not text.rstrip(" \t").endswith("\n") and _may_go_on(model):
        raise GutenbpeError(
            f"its last line, {brief(lines[-1])}, has no line break after it, so the file seems cut "
            "off; if it is whole, add the line break"
        )
    return model


def _may_go_on(model: Model) -> bool:
    """Whether the last id could have had one more digit, or the specials leave room for merges."""
    end = 256 + len(model.merges)
    is_short = bool(model.merges) and 0 < model.merges[-1][1] * 10 < end - 1
    return is_short or min(model.special_tokens.values(), default=end) > end


def render(model: Model, path: Path, project: str = "minbpe") -> Export:
    require_plain(model)
    require_merges_suffice(model)
    require_standard_ids(model)
    for text in model.special_tokens:
        if text.split() != [text]:
            raise GutenbpeError(
                f"the format has no room for the whitespace in the special token {text!r}; "
                "save as gutenbpe or huggingface"
            )
    if not path.suffix and not path.is_dir():
        path = path.with_suffix(".model")
    if path.suffix.lower() == ".vocab" or not path.name:
        raise GutenbpeError(f"{path} can't hold the model; give a name that ends in .model")
    lines = [
        f"{project} v{VERSION}",
        _pattern_line(model.pattern),
        str(len(model.special_tokens)),
        *(f"{text} {token_id}" for text, token_id in model.special_tokens.items()),
        *(f"{a} {b}" for a, b in model.merges),
    ]
    files = {path: _joined(lines), path.with_suffix(".vocab"): _joined(_listing(model))}
    return Export(files, joined_notes(left_out(model), _pattern_note(model.pattern, project)))


def _pattern_note(expression: str, project: str) -> str | None:
    """Say how to load the file with its pattern, which their `load` reads but doesn't use."""
    name = patterns.name_of(expression)
    if name == "gpt4":
        return None
    if name == "none" and project == "minbpe":
        return "in minbpe, load it into a BasicTokenizer(), which has no pattern"
    theirs = r"[\s\S]+" if name == "none" else expression
    note = (
        f"{project}'s load keeps GPT-4's pattern whatever the file says, so load it into "
        f"{_CLASSES[project]}(pattern) with pattern={theirs!r}"
    )
    return note if name else f"{note}; it drops any text that the pattern skips"


def _special(index: int, line: str) -> tuple[str, int]:
    words = line.strip().rsplit(None, 1)
    token_id = number(words[-1])
    if len(words) != 2 or token_id is None:
        raise GutenbpeError(f"line {index} must be a special token and its id, not {brief(line)}")
    return words[0], token_id


def _merge(index: int, line: str) -> Pair:
    words = line.split()
    a, b = number(words[0]), number(words[-1])
    if len(words) != 2 or a is None or b is None:
        raise GutenbpeError(f"line {index} must be a merge of two ids, not {brief(line)}")
    return a, b


def _pattern_line(expression: str) -> str:
    if any(character in "\r\n" or "\ud800" <= character <= "\udfff" for character in expression):
        raise GutenbpeError(
            "the pattern must fit one line of UTF-8; write its line breaks as \\n, "
            "or save as gutenbpe"
        )
    # minbpe strips the line, and would lose the space of ` ?\w+`.
    return expression if expression == expression.strip() else patterns.resolve(f"(?:{expression})")


def _listing(model: Model) -> list[str]:
    """A line for each id, such as `[ t][he] -> [ the] 262`."""
    shown = {token_id: f"[{_readable(token)}]" for token_id, token in model.vocab.items()}
    lines = [f"{shown[byte]} {byte}" for byte in range(256)]
    for token_id, (a, b) in enumerate(model.merges, 256):
        lines.append(f"{shown[a]}{shown[b]} -> {shown[token_id]} {token_id}")
    return lines + [f"{shown[token_id]} {token_id}" for token_id in model.specials_by_id.values()]


def _readable(token: bytes) -> str:
    text = token.decode(errors="replace")
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else f"\\u{ord(each):04x}" for each in text)


def _joined(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def parse_ycode(document: Mapping[str, Any]) -> Model:
    check_version(document.get("version"), _YCODE_VERSION, "the ycode tokenizer")
    texts = field(document, "special_tokens", list, [])
    all_of(str, texts, "the special tokens")
    return Model.from_merges(BUILT_IN["code"], id_pairs(field(document, "merges", list)), texts)


def render_ycode(model: Model, path: Path) -> Export:
    require_plain(model)
    require_merges_suffice(model)
    require_pattern(model, "code")
    require_standard_ids(model)
    texts = list(model.specials_by_id)
    for expected, text in enumerate(texts, 256 + len(model.merges)):
        if model.special_tokens[text] != expected:
            raise GutenbpeError(
                f"the format numbers the special tokens after the merges, so {text!r} would move "
                f"from id {model.special_tokens[text]} to {expected}; register it there first"
            )
    document = {
        "type": "ycode-bpe",
        "version": _YCODE_VERSION,
        "merges": list(model.merges),
        "special_tokens": texts,
    }
    return Export({path: f"{json.dumps(document)}\n".encode()}, left_out(model))
