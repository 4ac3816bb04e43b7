"""The export stage: the tokenizer in each of `export.formats`, and its ids in a base."""

import re
from pathlib import Path

from gutenbpe.bpe import editing, formats
from gutenbpe.bpe.model import Model
from gutenbpe.common.decoding import decode_blocks
from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import read_bytes, write_bytes
from gutenbpe.stages.proof import with_proof
from gutenbpe.stages.train import base_of_trained
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import Workspace, hold_open, keep_only

_WITH_CHAT_TEMPLATE = ("huggingface", "gutenbpe")


def run(ws: Workspace, params: Params) -> None:
    model = formats.load(ws.tokenizer)
    if params.export.chat_template:
        model = _with_chat_template(ws, params, model)
    keep_only(ws.export_dir, ())
    if params.train.base:
        base = base_of_trained(ws, params.train.base, model)
        write_bytes(ws.export_dir / editing.FILE_NAME, editing.dumps(model, base))
    elif not params.export.formats:
        hold_open(ws.export_dir)
    for name in params.export.formats:
        path = ws.export_dir / formats.export_name(name)
        exported = with_proof(ws, params, model, path) if name == "huggingface" else model
        try:
            saved = formats.save(exported, path, name)
        except GutenbpeError as error:
            raise GutenbpeError(f"{error}; or take {name} out of export.formats") from None
        if saved.note:
            write_bytes(f"{path}.note.txt", f"{path.name}: {saved.note}\n".encode())


def _with_chat_template(ws: Workspace, params: Params, model: Model) -> Model:
    from gutenbpe.bpe import chat  # Jinja is slow to import

    file = params.export.template_file
    try:
        template = _read_template(ws.root / file) if file else chat.CHATML
        chat.check_template(template, model)
    except GutenbpeError as error:
        raise GutenbpeError(f"export.chat_template, {file or 'chatml'}: {error}") from None
    if not set(_WITH_CHAT_TEMPLATE) & set(params.export.formats):
        warn("no export holds export.chat_template; add huggingface to export.formats")
    elif "pad" not in model.roles:
        warn("transformers cannot pad a batch of chats until train.roles names a pad token")
    model = chat.with_template(model, template, params.train.roles)
    closing = chat.end_of_turn(template, model)
    if "eos" not in params.train.roles and closing not in (None, model.all_roles.get("eos")):
        warn(
            f"{file} closes the assistant's turn with {closing}, but generation stops only at the "
            f'eos token; to stop there, set train.roles to {{eos: "{closing}"}}'
        )
    return model


def _read_template(path: Path) -> str:
    if not path.is_file():
        raise GutenbpeError("there is no such file; give chatml, or a Jinja file")
    try:
        return re.sub(r"\r\n?", "\n", "".join(decode_blocks([read_bytes(path)])))
    except UnicodeDecodeError:
        raise GutenbpeError("it is not UTF-8; save it as UTF-8") from None
