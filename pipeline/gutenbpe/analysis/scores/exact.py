"""Logarithms that give the same bits on every machine.

`numpy.log2` and `math.log2` may differ in the last bit between processors and C libraries, and
that could flip a rounded figure in a hashed report. IEEE 754 fixes the result of multiplying and
dividing, and `decimal` works in software, so these functions use nothing else.
"""

from decimal import Context, Decimal

import numpy as np
from numpy.typing import NDArray

_CONTEXT = Context(prec=30)
_LN_2 = _CONTEXT.ln(Decimal(2))


def log2(value: float) -> float:
    return float(_CONTEXT.divide(_CONTEXT.ln(Decimal(value)), _LN_2))


def sum_log2(values: NDArray[np.float64]) -> float:
    """The sum of the logarithms, as the logarithm of a product that is kept from underflowing."""
    exponent = 0
    while len(values) > 1:
        mantissas, exponents = np.frexp(values)
        exponent += int(exponents.sum(dtype=np.int64))
        half = len(values) // 2
        values = np.append(mantissas[:half] * mantissas[half : 2 * half], mantissas[2 * half :])
    return exponent + log2(float(values[0])) if len(values) else 0.0
