"""Imports the C++ core, and refuses one that was built from other sources than the checkout's."""

from gutenbpe.bpe.core_sources import CHECKOUT_SOURCES, sources_sha256
from gutenbpe.common.errors import GutenbpeError

try:
    import gutenbpe._native as native
except ImportError as error:
    raise GutenbpeError(
        f"the native core is not built ({error}); run `make setup`, or install gutenbpe again"
    ) from None

__all__ = ["native"]

_in_checkout = (CHECKOUT_SOURCES / "unicode_table.inc").is_file()
if _in_checkout and sources_sha256(CHECKOUT_SOURCES) != native.SOURCE_SHA256:
    raise GutenbpeError(
        f"the native core was built from other sources than those in {CHECKOUT_SOURCES}; "
        "run `make setup` to build it again"
    )
