"""Lets the tokenizers and datasets that releases 0.1.0 and 0.2.0 pickled still load.

Those pickles also name these classes, which must stay where they are or be added to `_MOVED`:
`bpe.tokenizer.Tokenizer`, `bpe.codec.Codec`, `bpe.model.Model` and `Template`,
`tokens.dataset.TokenDataset` and `_Shard`, and `tokens.tokenfiles.Layout`.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_MOVED: dict[str, dict[str, str]] = {
    "gutenbpe.bpe.dataset": {"TokenDataset": "gutenbpe.tokens.dataset"},
    "gutenbpe.bpe.tokenfiles": {"Layout": "gutenbpe.tokens.tokenfiles"},
    "gutenbpe.bpe.pretokenize": {},
    "gutenbpe.bpe.pretokenize.matching": {"Matching": "gutenbpe.bpe.model"},
}
"""The modules that old pickles name and that are gone, with the present home of each class."""


def register_moved_modules() -> None:
    """Put a stand-in for each former module in `sys.modules`, where pickle looks for it."""
    for name, homes in _MOVED.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module)["__getattr__"] = partial(_moved_class, homes)


def _moved_class(homes: dict[str, str], name: str) -> Any:
    if name not in homes:
        raise AttributeError(name)
    return getattr(import_module(homes[name]), name)


def pop_pickled_codec(state: dict[str, Any]) -> Any:
    """Take out the `Codec` that an old `Tokenizer` pickled in place of its JSON, or give None."""
    return state.pop("_codec", None)


def upgraded_dataset_state(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a pickled `TokenDataset`. In 0.1.0 it held one file, and not a list."""
    if "_shards" in state:
        return state
    layout = state["_layout"]
    shard = (state["path"], layout, state["_stamp"])
    return {**state, "_shards": [shard], "_starts": [0, layout.length]}
