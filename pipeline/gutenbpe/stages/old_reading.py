"""Takes out of params.yaml the kind that release 0.2.0 wrote to read files as 0.1.0 did."""

import re

from gutenbpe.common.errors import warn

_AS_WRITTEN = re.compile(rb"(?<=- )kind: auto-0\.1\.0\r?\n +(?=\w)|kind: auto-0\.1\.0, ")


def without_old_kind(params: bytes) -> bytes:
    """The text of params.yaml without `kind: auto-0.1.0`, and otherwise as it was."""
    return _AS_WRITTEN.sub(b"", params).replace(b"auto-0.1.0", b"auto")


def warn_of_new_reading() -> None:
    warn(
        "the entries of `files` are now read by this release's rules, and no longer as release "
        "0.1.0 read them, so the splits may change, and with them the tokenizer"
    )
