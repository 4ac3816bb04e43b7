"""Chat templates: ChatML, and the checks that a template suits a tokenizer."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from gutenbpe.bpe.model import Model
from gutenbpe.common.errors import GutenbpeError, warn

# transformers' `return_assistant_tokens_mask` marks what the `generation` block writes.
CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' }}"
    "{% if message['role'] == 'assistant' %}"
    "{% generation %}{{ message['content'] + '<|im_end|>' }}{% endgeneration %}"
    "{% else %}{{ message['content'] + '<|im_end|>' }}{% endif %}"
    "{{ '\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)

_MARKER = re.compile(r"<[|\uff5c][\w\u2581./:-]+[|\uff5c]>|</?s>|<(?:start|end)_of_turn>")
_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation\b")
_ROLES = ("bos", "eos", "pad")
_TURNS = [
    {"role": role, "content": f"The {role} speaks."}
    for role in ("system", "user", "assistant", "user")
]


def with_template(model: Model, template: str, named_roles: Mapping[str, str]) -> Model:
    """Give the model a chat template, and under ChatML the eos token that ends a turn.

    Generation stops at the eos token. An eos among the `named_roles`, which the user chose, stays.
    """
    if template == CHATML and "eos" not in named_roles and "<|im_end|>" in model.named_tokens:
        model = model.having(roles={**model.roles, "eos": "<|im_end|>"})
    return model.having(chat_template=template)


def check_template(template: str, model: Model, listing: str = "train.special_tokens") -> None:
    """Refuse what transformers can't compile, or would render into broken-up markers.

    `listing` is where the user adds special tokens. Markers may be plain text if the model's
    present template has them so, since its language model has learned them in pieces.
    """
    if not template.strip():
        raise GutenbpeError("it is empty")
    plain = _plain_markers(template, model)
    learned: list[str] = []
    if model.chat_template is not None and template != CHATML:
        with suppress(GutenbpeError):
            learned = _plain_markers(model.chat_template, model)
    if not (new := [marker for marker in plain if marker not in learned]):
        return
    listed = json.dumps(new, ensure_ascii=False)[1:-1]
    if len(new) == len(plain):
        raise GutenbpeError(
            f"the template's markers would be cut into pieces; add {listed} to {listing}"
        )
    warn(f"the template's new markers, {listed}, are plain text, as those of the base's are")


def end_of_turn(template: str, model: Model) -> str | None:
    """The special token with which the template closes the assistant's words, if there is one."""
    for sample in _samples(template, model.all_roles):
        after = sample.partition(_TURNS[2]["content"])[2].lstrip()
        if closing := [text for text in model.special_tokens if after.startswith(text)]:
            return max(closing, key=len)
    return None


def _plain_markers(template: str, model: Model) -> list[str]:
    """The template's markers that are neither special nor added tokens."""
    # Rendering shows markers that are put together, as in '<|' + role + '|>'.
    texts = [_COMMENT.sub("", template), *_samples(template, model.all_roles)]
    markers = dict.fromkeys(marker for text in texts for marker in _MARKER.findall(text))
    return [marker for marker in markers if marker not in model.named_tokens]


def _samples(template: str, roles: Mapping[str, str]) -> list[str]:
    """Render a short chat with and without a system message, where the template accepts it."""
    # transformers' own `generation` block changes no text.
    plain = _GENERATION_TAG.sub(lambda tag: tag[1] + ("endif" if tag[2] else "if true"), template)
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    try:
        compiled = environment.from_string(plain)
    except jinja2.TemplateSyntaxError as error:
        raise GutenbpeError(f"line {error.lineno} is not valid Jinja: {error.message}") from None
    tokens = {f"{role}_token": roles.get(role, _NoRole(name=role)) for role in _ROLES}
    samples = []
    for turns in (_TURNS, _TURNS[1:]):
        try:
            samples.append(compiled.render(messages=turns, add_generation_prompt=True, **tokens))
        except GutenbpeError:
            raise
        except Exception:  # it may want tools, pictures or other turns than these
            continue
    return samples


class _NoRole(jinja2.Undefined):
    """A template may ask whether a role has a token, but may not print one that it lacks."""

    def _refuse(self, *_: object) -> NoReturn:
        role = self._undefined_name
        raise GutenbpeError(f"it writes {role}_token; give a special token in train.roles.{role}")

    __str__ = __add__ = __radd__ = _refuse
