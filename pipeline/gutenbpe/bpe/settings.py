"""The keys of a loaded tokenizer_config.json, brought up to date for the next save."""

import re
from collections.abc import Mapping
from typing import Any

_PATH_KEY = re.compile(r"(^|_)(path|file|dir)$")


def names_a_path(key: str) -> bool:
    """Such a key tells of someone's own folders, and transformers sets it anew at each load."""
    return _PATH_KEY.search(key) is not None


def config_to_save(loaded: Mapping[str, Any], vocab_size: int) -> dict[str, Any]:
    """What `loaded` says, for a tokenizer of this size, in words that transformers 4 and 5 read."""
    options = {key: value for key, value in loaded.items() if not names_a_path(key)}
    options.pop("fast_tokenizer_files", None)  # they would be read in place of tokenizer.json
    if "vocab_size" in options:
        options["vocab_size"] = vocab_size
    if options.get("tokenizer_class") == "TokenizersBackend":  # version 5's name for the default
        del options["tokenizer_class"]
    if isinstance(options.get("extra_special_tokens"), list):  # version 4 takes only a mapping
        texts = options.pop("extra_special_tokens")
        others = options.get("additional_special_tokens")
        if isinstance(others, list):
            texts = [*texts, *(text for text in others if text not in texts)]
        options["additional_special_tokens"] = texts
    return options
