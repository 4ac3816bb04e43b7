"""The parts of a tokenizer.json around its model: pre-tokenizer, post-processor, added tokens.

Each of the first two is a step, or a Sequence of steps. The pre-tokenizer becomes our pattern,
whose steps each isolate their matches or add a space. The post-processor becomes the template: the
ids that go around one text.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from gutenbpe.bpe import patterns
from gutenbpe.bpe.formats import dialects, tables
from gutenbpe.bpe.formats.shared import all_of, brief, field
from gutenbpe.bpe.model import Matching, Model, Template, check_special_texts
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.expressions import compile_expression

Step = Mapping[str, Any]

_GPT2 = patterns.BUILT_IN["gpt2"]
# A Split that cuts nothing. Given no Split, onnxruntime-extensions would cut by GPT-2's pattern.
_ALL = r"[\s\S]+"

# Each behavior, as an expression whose own matches are the pieces. X is the Split's pattern.
_AS_ISOLATED = {
    "Contiguous": "(?>X)+",
    "MergedWithPrevious": r"(?:(?!X)[\s\S])*+(?>X)|[\s\S]+",
    "MergedWithNext": r"(?>X)(?:(?!X)[\s\S])*",
}
_ASCII_DIGITS = re.compile(r"(?:\[0-9\](?:\+|\{[0-9,]+\})?)+")
_DEPENDS_ON_NEIGHBOURS = re.compile(r"\(\?[=!<>]|\\[AZ]|\$|\)[*+?]\+")
# After ByteLevel a byte is a letter, and these bytes are numbers: 0 to 9, ², ³, ¹, ¼, ½ and ¾.
_NUMERIC_BYTES = frozenset(b"0123456789\xb2\xb3\xb9\xbc\xbd\xbe")

# What the Punctuation step cuts at. It follows an old Unicode, so \p{P} would be too much.
_PUNCTUATION = """
21-2f 3a-40 5b-60 7b-7e a1 a7 ab b6-b7 bb bf 37e 387 55a-55f 589-58a 5be 5c0 5c3 5c6 5f3-5f4
609-60a 60c-60d 61b 61e-61f 66a-66d 6d4 700-70d 7f7-7f9 830-83e 85e 964-965 970 af0 df4 e4f e5a-e5b
f04-f12 f14 f3a-f3d f85 fd0-fd4 fd9-fda 104a-104f 10fb 1360-1368 1400 166d-166e 169b-169c 16eb-16ed
1735-1736 17d4-17d6 17d8-17da 1800-180a 1944-1945 1a1e-1a1f 1aa0-1aa6 1aa8-1aad 1b5a-1b60 1bfc-1bff
1c3b-1c3f 1c7e-1c7f 1cc0-1cc7 1cd3 2010-2027 2030-2043 2045-2051 2053-205e 207d-207e 208d-208e
2308-230b 2329-232a 2768-2775 27c5-27c6 27e6-27ef 2983-2998 29d8-29db 29fc-29fd 2cf9-2cfc 2cfe-2cff
2d70 2e00-2e2e 2e30-2e42 3001-3003 3008-3011 3014-301f 3030 303d 30a0 30fb a4fe-a4ff a60d-a60f a673
a67e a6f2-a6f7 a874-a877 a8ce-a8cf a8f8-a8fa a8fc a92e-a92f a95f a9c1-a9cd a9de-a9df aa5c-aa5f
aade-aadf aaf0-aaf1 abeb fd3e-fd3f fe10-fe19 fe30-fe52 fe54-fe61 fe63 fe68 fe6a-fe6b ff01-ff03
ff05-ff0a ff0c-ff0f ff1a-ff1b ff1f-ff20 ff3b-ff3d ff3f ff5b ff5d ff5f-ff65 10100-10102 1039f 103d0
1056f 10857 1091f 1093f 10a50-10a58 10a7f 10af0-10af6 10b39-10b3f 10b99-10b9c 11047-1104d
110bb-110bc 110be-110c1 11140-11143 11174-11175 111c5-111c9 111cd 111db 111dd-111df 11238-1123d
112a9 114c6 115c1-115d7 11641-11643 1173c-1173e 12470-12474 16a6e-16a6f 16af5 16b37-16b3b 16b44
1bc9f 1da87-1da8b
"""


class Added(NamedTuple):
    """An entry of `added_tokens`, special or not, as tokenizer.json and the configs list them."""

    text: str
    special: bool = True
    matching: Matching = Matching()


def steps_of(document: Step, key: str) -> list[Step]:
    """The steps under a key, with any Sequence opened up."""
    steps = []
    pending = [document.get(key)]
    while pending:
        step = pending.pop()
        if step is None:
            continue
        all_of(dict, [step], f"the steps of {key!r}")
        if step.get("type") != "Sequence":
            steps.append(step)
            continue
        for members in step.values():
            if type(members) is list:
                pending.extend(reversed(members))
    return steps


def type_of(step: Step) -> str:
    return brief(step.get("type"))


def byte_level(*, use_regex: bool, add_prefix_space: bool = False) -> Step:
    return {
        "type": "ByteLevel",
        "add_prefix_space": add_prefix_space,
        "trim_offsets": True,
        "use_regex": use_regex,
    }


def json_bytes(value: object) -> bytes:
    """Write JSON as tokenizers does. Unlike our own files, it may hold Infinity, as a length."""
    return f"{json.dumps(value, indent=2, ensure_ascii=False)}\n".encode(errors="backslashreplace")


def refusal(what: str) -> GutenbpeError:
    return GutenbpeError(
        f"gutenbpe cannot represent {what}; it reads byte-level BPE, "
        "so use this file with the tokenizers library"
    )


def check_byte_level(document: Step) -> None:
    """Refuse a tokenizer that is not byte-level, or has a pre-tokenizer that we cannot run.

    Version 1.0 has a ByteLevel step, and 2.0 marks the model as `byte_level` instead.
    """
    steps = steps_of(document, "pre_tokenizer")
    for step in steps:
        if step.get("type") not in ("ByteLevel", "Split", "Digits", "Punctuation"):
            raise refusal(f"the pre_tokenizer {type_of(step)}")
    count = sum(step["type"] == "ByteLevel" for step in steps)
    if count > 1:
        raise refusal("a pre_tokenizer with ByteLevel twice")
    if not count and document["model"].get("byte_level") is not True:
        raise refusal("BPE over characters, with no ByteLevel pre_tokenizer")


def read_pre_tokenizer(document: Step, model: Model) -> str:
    """The pattern of a document that passed `check_byte_level`, and whose merges `model` has."""
    cuts = []
    for step in steps_of(document, "piece_normalizer"):
        if step.get("type") != "PrefixSpace":
            raise refusal(f"the piece_normalizer {type_of(step)}")
        cuts.append(patterns.PREFIX_SPACE)
    sees_bytes = False
    for step in steps_of(document, "pre_tokenizer"):
        if step["type"] == "ByteLevel":
            sees_bytes = True
            cuts += [patterns.PREFIX_SPACE] if step.get("add_prefix_space") else []
            cuts += [_GPT2] if step.get("use_regex", True) else []
        else:
            cuts += _read_after_byte_level(step, model) if sees_bytes else [_read_split(step)]
    expression = patterns.in_turn(cut for cut in cuts if cut != _ALL)
    return expression if patterns.scanner_of(expression) else patterns.resolve(expression)


def has_steps_after_byte_level(document: Step) -> bool:
    """Whether a step follows ByteLevel. Such a pre-tokenizer must be kept to be written again."""
    return any(step["type"] == "ByteLevel" for step in steps_of(document, "pre_tokenizer")[:-1])


def write_pre_tokenizer(model: Model, kept: Step | None) -> Step:
    """The pre-tokenizer to write: the loaded one, `kept`, while it still means the pattern."""
    if kept is not None:
        document = {"pre_tokenizer": kept, "model": {}}
        with suppress(GutenbpeError):
            check_byte_level(document)
            if read_pre_tokenizer(document, model) == model.pattern:
                return kept
    cuts = patterns.steps(model.pattern)
    if use_regex := cuts[-1:] == [_GPT2]:
        cuts = cuts[:-1]
    if add_prefix_space := cuts[-1:] == [patterns.PREFIX_SPACE]:
        cuts = cuts[:-1]
    if patterns.PREFIX_SPACE in cuts:
        raise GutenbpeError(
            "the format adds a prefix space only after the last split, or before GPT-2's; "
            "save as gutenbpe"
        )
    if not cuts and not use_regex:
        cuts = [_ALL]
    last = byte_level(use_regex=use_regex, add_prefix_space=add_prefix_space)
    return {"type": "Sequence", "pretokenizers": [*map(_write_step, cuts), last]} if cuts else last


def _write_step(expression: str) -> Step:
    if expression in (patterns.EACH_DIGIT, patterns.DIGIT_RUNS):
        return {"type": "Digits", "individual_digits": expression == patterns.EACH_DIGIT}
    pattern = {"Regex": _ALL if expression == _ALL else dialects.export(expression)}
    return {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}


def _read_split(step: Step) -> str:
    """The expression whose matches are the pieces of a Split, Digits or Punctuation step."""
    if step["type"] == "Digits":
        return patterns.EACH_DIGIT if step.get("individual_digits") else patterns.DIGIT_RUNS
    if step["type"] == "Punctuation":
        points = re.sub(r"\w+", lambda point: rf"\U{point[0]:0>8}", _PUNCTUATION)
        expression = f"[{''.join(points.split())}]"
    elif (places := _read_look_ahead(step)) is not None:
        return rf"[\s\S](?:(?!{places})[\s\S])*"
    else:
        expression = _read_expression(step.get("pattern"))
    behavior, invert = step.get("behavior") or "Isolated", bool(step.get("invert"))
    if behavior == "Isolated" or (behavior == "Removed" and invert and _matches_all(expression)):
        return expression
    if not isinstance(behavior, str) or behavior not in _AS_ISOLATED:
        raise refusal(f"the {step['type']} behavior {brief(behavior)}, which may drop text")
    if invert and behavior != "Contiguous":
        raise refusal(f"the {step['type']} behavior {behavior!r} with invert")
    return _AS_ISOLATED[behavior].replace("X", expression)


def _read_look_ahead(step: Step) -> str | None:
    """What a Split looks for, if its pattern is one look-ahead: it cuts before each such place."""
    match step:
        case {"pattern": {"Regex": str(source)}, "behavior": "Isolated"}:
            if source.startswith("(?=") and source.endswith(")"):
                with suppress(GutenbpeError):
                    return dialects.adopt(source[3:-1], dialects.ONIGURUMA)
    return None


def _matches_all(expression: str) -> bool:
    """Whether the expression is sure to match wherever it is tried, and so skips no text.

    It is if it matches each lone character, nothing in it looks around, and no group in it refuses
    to backtrack.
    """
    if patterns.name_of(expression) is not None:
        return True
    plain = expression.replace(r"|\s+(?!\S)|", "|")  # with fewer alternatives it matches no more
    if _DEPENDS_ON_NEIGHBOURS.search(plain):
        return False
    points = chain(range(0xD800), range(0xE000, 0x110000))
    return all(map(compile_expression(plain).match, map(chr, points)))


def _read_expression(pattern: object) -> str:
    match pattern:
        case {"Regex": str(source)}:
            return dialects.adopt(source, dialects.ONIGURUMA)
        case {"Regex": {"pattern": str(source), "syntax": str(syntax)}}:
            if syntax in (dialects.ONIGURUMA, dialects.FANCY):
                return dialects.adopt(source, syntax)
        case {"String": str(literal)} if literal:
            return "".join(rf"\U{ord(character):08x}" for character in literal)
    raise refusal(f"the Split pattern {brief(pattern)}")


def _read_after_byte_level(step: Step, model: Model) -> list[str]:
    """Read a step that follows ByteLevel, if it cannot cut inside a character.

    Such a step sees bytes as letters. Falcon has two. Its Split takes ASCII digits, which are the
    same either way. Its Digits cuts only where no token crosses, as in any vocabulary trained with
    it, so it changes no id.
    """
    if step["type"] == "Digits" and not model.whole_chunks:
        alone = bool(step.get("individual_digits"))
        merged = (a + b for a, b in model.byte_merges)
        numeric = (token for token in merged if not _NUMERIC_BYTES.isdisjoint(token))
        if all(not alone and _NUMERIC_BYTES.issuperset(token) for token in numeric):
            return []
    elif step["type"] == "Split" and _ASCII_DIGITS.fullmatch(expression := _read_split(step)):
        return [expression]
    raise refusal(f"the pre_tokenizer {type_of(step)} after ByteLevel, where it cuts bytes")


def read_post_processor(processor: Step | None) -> Template:
    steps = steps_of({"post_processor": processor}, "post_processor")
    adding = [template for step in steps if any(template := _read_step(step))]
    if len(adding) > 1:
        raise refusal("a post_processor with several steps that add ids")
    return adding[0] if adding else Template()


def write_post_processor(model: Model, kept: Step | None) -> Step | None:
    """The post-processor to write: the loaded one, `kept`, while it still gives the template.

    That one is preferred because it also says what goes around a pair of texts.
    """
    present: Step | None = _with_present_ids(kept, model.named_tokens)
    return present if read_post_processor(present) == model.template else _plain(model)


def in_version_1(processor: Step | None, model: Model) -> Step | None:
    """Convert a template of version 2.0, which has ids in place, to 1.0's, which names them."""
    for step in steps_of({"post_processor": processor}, "post_processor"):
        if step["type"] == "TemplateProcessing" and "special_tokens" not in step:
            return _template(model, step["single"], field(step, "pair", list, step["single"]))
    return processor


def _read_step(step: Step) -> Template:
    match step:
        case {"type": "ByteLevel"}:
            return Template()
        case {
            "type": "RobertaProcessing" | "BertProcessing",
            "cls": [_, int(first)],
            "sep": [_, int(last)],
        }:
            return Template((first,), (last,))
        case {"type": "TemplateProcessing", "single": list(pieces)}:
            parts = [_ids_of(piece, field(step, "special_tokens", dict, {})) for piece in pieces]
            if parts.count(None) != 1:
                raise refusal("a post_processor's template that has the text other than once")
            text = parts.index(None)
            sides = (parts[:text], parts[text + 1 :])
            return Template(*(tuple(i for ids in side for i in ids or ()) for side in sides))
    raise refusal(f"the post_processor {type_of(step)}")


def _ids_of(piece: object, specials: Mapping[str, Any]) -> list[int] | None:
    """The ids that one piece of a template adds, or None if the piece is the text itself."""
    match piece:
        case {"Sequence": {"id": "A"}} | {"seq": "A"}:
            return None
        case {"SpecialToken": {"id": str(name)}} if name in specials:
            ids = field(field(specials, name, dict), "ids", list)
        case {"ids": list(ids)}:
            pass
        case _:
            raise refusal(f"{brief(piece)} in the post_processor's template")
    all_of(int, ids, "the template's ids")
    return ids


def _with_present_ids(part: Any, ids: Mapping[str, int]) -> Any:
    """Copy a part of a post-processor, and give each token in it the id that it has now."""
    match part:
        case [str(text), int(old)]:
            return [text, ids.get(text, old)]
        case {"tokens": list(texts), "ids": list(old_ids)}:
            pairs = zip(texts, old_ids, strict=False)
            return {**part, "ids": [ids.get(str(text), old) for text, old in pairs]}
        case dict():
            return {key: _with_present_ids(value, ids) for key, value in part.items()}
        case list():
            return [_with_present_ids(value, ids) for value in part]
    return part


def _plain(model: Model) -> Step | None:
    """Build a post-processor from the model's template alone."""
    if not any(model.template):
        return None
    before, after = ({"ids": list(ids)} for ids in model.template)
    single = [before, {"seq": "A"}, after]
    second = [piece | {"type_id": 1} for piece in (before, {"seq": "B"}, after)]
    return _template(model, single, [*single, *second])


def _template(model: Model, single: list[Any], pair: list[Any]) -> Step:
    """Version 1.0's form of pieces that are given in 2.0's."""
    specials: dict[str, Step] = {}

    def converted(pieces: list[Any]) -> list[Step]:
        all_of(dict, pieces, "the template's pieces")
        written: list[Step] = []
        for piece in pieces:
            type_id = piece.get("type_id", 0)
            if "seq" in piece:
                written.append({"Sequence": {"id": piece["seq"], "type_id": type_id}})
                continue
            for token_id in _ids_of(piece, {}) or ():
                name = model.names.get(token_id) or tables.to_alphabet(
                    model.tokens.get(token_id, b"")
                )
                specials[name] = {"id": name, "ids": [token_id], "tokens": [name]}
                written.append({"SpecialToken": {"id": name, "type_id": type_id}})
        return written

    templates = {"single": converted(single), "pair": converted(pair)}
    return {"type": "TemplateProcessing", **templates, "special_tokens": specials}


def read_entry(entry: object, *, special: bool) -> Added:
    """Read an added token: a text, or an object with options. `special` is the default."""
    if isinstance(entry, str):
        entry = {"content": entry}
    if not isinstance(entry, dict):
        raise GutenbpeError(f"an added token must be a string or an object, not {brief(entry)}")
    special = bool(entry.get("special", special))
    matching = Matching(
        lstrip=bool(entry.get("lstrip")),
        rstrip=bool(entry.get("rstrip")),
        single_word=bool(entry.get("single_word")),
        normalized=bool(entry.get("normalized", not special)),
    )
    (text,) = check_special_texts([field(entry, "content", str)])
    return Added(text, special, matching)


def read_added_tokens(document: Step) -> tuple[dict[str, Added], dict[str, int]]:
    """The `added_tokens` of a tokenizer.json, and the ids that it states for them."""
    entries = field(document, "added_tokens", list, [])
    all_of(dict, entries, "the added tokens")
    tokens = [read_entry(entry, special=False) for entry in entries]
    check_special_texts(token.text for token in tokens)
    ids = {entry["content"]: field(entry, "id", int) for entry in entries}
    return {token.text: token for token in tokens}, ids


def numbered(
    texts: Iterable[str], stated: Mapping[str, int], listed: Mapping[str, int], vocab_length: int
) -> dict[str, int]:
    """Each token's id: as `stated`, or as `listed` in the vocabulary, or else the next one."""
    for text, token_id in stated.items():
        if listed.get(text, token_id) != token_id:
            raise GutenbpeError(
                f"the added token {brief(text)} has the id {token_id}, but "
                f"{brief(listed[text])} in the vocabulary"
            )
    all_of(int, listed.values(), "the vocabulary's ids")
    ids = {**stated, **listed}
    free = max(vocab_length, 1 + max(ids.values(), default=-1))
    unnumbered = [text for text in texts if text not in ids]
    return ids | {text: token_id for token_id, text in enumerate(unnumbered, free)}


def as_fields(tokens: Mapping[str, Added], ids: Mapping[str, int]) -> dict[str, Any]:
    """The tokens as the fields of a Model."""
    return {
        "special_tokens": {text: ids[text] for text, token in tokens.items() if token.special},
        "added_tokens": {text: ids[text] for text, token in tokens.items() if not token.special},
        "matching": {text: token.matching for text, token in tokens.items() if any(token.matching)},
    }


def write_added_tokens(model: Model) -> dict[int, dict[str, Any]]:
    """The `added_tokens` entry of each named id, in the order of the ids."""
    return {token_id: entry_of(model, text) for token_id, text in sorted(model.names.items())}


def entry_of(model: Model, text: str) -> dict[str, Any]:
    options = model.matching.get(text, Matching())._asdict()
    return {"content": text, "special": text in model.special_tokens, **options}


def decoding_note(model: Model) -> str | None:
    """A warning if tokenizers would decode a named token wrongly, and otherwise None.

    Its ByteLevel decoder takes any token that is all in GPT-2's alphabet for bytes.
    """
    for text in model.named_tokens:
        if (taken_for := tables.from_alphabet(text)) not in (None, text.encode()):
            return (
                f"tokenizers and transformers encode {text!r} rightly, but decode it as "
                f"{(taken_for or b'').decode(errors='replace')!r}; to avoid that, name it in ASCII"
            )
    return None
