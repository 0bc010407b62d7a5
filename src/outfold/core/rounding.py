"""Numbers as the messages of findings show them."""

import numpy as np


def figure(value: float, digits: int = 3) -> str:
    """Significant digits without trailing zeros, and without an exponent at everyday sizes."""
    if 1_000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    if 1e-4 <= abs(value) < 1_000:
        return np.format_float_positional(float(value), digits, fractional=False, trim="-")
    return f"{value:.{digits}g}"
