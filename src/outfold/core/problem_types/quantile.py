"""Quantile regression: the median and chosen quantiles of a number, scored by pinball loss.

Predictions hold the median, and then a column for each level. Until its levels are given, such a
target is a plain regression, as it is for the search and for the analyses that need one number.
"""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.metrics import Metric
from outfold.core.problem_types.base import ProblemType
from outfold.core.problem_types.regression import NON_NEGATIVE, REGRESSION

DEFAULT_LEVELS = (0.1, 0.5, 0.9)


def pinball_losses(y: Floats, quantiles: Floats, levels: Any) -> Floats:
    """Each row's mean over the levels, which are the columns of `quantiles`."""
    errors, levels = y[:, None] - quantiles, np.asarray(levels)
    return np.maximum(levels * errors, (levels - 1) * errors).mean(axis=1)


def column_name(level: float) -> str:
    return f"quantile_{np.format_float_positional(level)}"


def _pinball(
    levels: tuple[float, ...], metric: Metric, y: Floats, predictions: Floats, shares: Floats
) -> float:
    return float(shares @ pinball_losses(y, predictions[:, 1:], levels))


def _columns(levels: tuple[float, ...], predictions: Floats, *_: Any) -> dict[str, Any]:
    return dict(zip(["prediction", *map(column_name, levels)], predictions.T, strict=True))


@cache
def _quantile_type(levels: tuple[float, ...], non_negative: bool) -> ProblemType:
    plain = replace(
        NON_NEGATIVE if non_negative else REGRESSION,
        name="quantile",
        # An update would move the members, and leave the calibration behind.
        analyses=REGRESSION.analyses - {"incremental_update"},
        variant=lambda target: _quantile_type(target.quantiles, target.non_negative),
    )
    if not levels:
        return plain
    pinball = Metric("pinball", partial(_pinball, levels))
    return replace(plain, metrics=(pinball,), output_columns=partial(_columns, levels))


QUANTILE = _quantile_type((), False)
