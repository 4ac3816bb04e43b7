"""The names of `common.options`, until the last importer has moved."""

from gutenbpe.common.options import WrongValueError
from gutenbpe.common.options import check_options as check_fields

__all__ = ["WrongValueError", "check_fields"]
