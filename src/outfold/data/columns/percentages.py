"""A spreadsheet shows 12% but holds 0.12, so one column can arrive on either scale."""

from dataclasses import replace

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.data.columns.evidence import Key
from outfold.data.columns.outcome import Style
from outfold.data.schema import ColumnFormat

_REMEDY = "Pass --percentages fractions if 0.12 stands for 12%, or --percentages points if 12 does."
# A value this many times the size that training had is taken to be on another scale.
_FAR = 5


def on_one_scale(
    values: Floats, signed: Ints, form: ColumnFormat, style: Style
) -> tuple[Floats, dict[Key, Ints]]:
    """The values on the column's scale, where those that are `signed` were written with %.

    The scale never depends on other rows. They only show whether it can be trusted.
    """
    odd = (~signed if form.unit == "%" else signed) & (np.abs(values) > 0)
    if not odd.any():
        return values, {}
    scale = style.percentages or form.percentages
    signs: dict[Key, Ints] = {}
    if not scale:
        scale, sure = _likely_scale(np.abs(values), odd, form)
        signs = {("either_scale", ""): odd & ~sure, ("one_scale", ""): odd & sure}
    if scale == "fractions":
        # Rounded, so that 12.3% is exactly the number that 0.123 is.
        moved = np.round(values * 100, 12) if form.unit == "%" else np.round(values / 100, 14)
        values = np.where(odd, moved, values)
    return values, signs


def _likely_scale(sizes: Floats, odd: Ints, form: ColumnFormat) -> tuple[str, Ints]:
    """The scale of the bare numbers, and the cells that rule out the other one."""
    if form.unit == "%":
        return "points", sizes > max(form.whole_percents, _FAR * (form.size or 0) / 100)
    if form.size is None:
        return "points", odd
    if form.size <= 1:
        return "fractions", sizes > _FAR * form.size
    # A ratio of 1.5 may come back as 150%, and a rate of 1.5 as 1.5%.
    return "points", odd & (form.size >= _FAR)


def learn_scale(
    values: Floats, signed: Ints, counts: Ints, form: ColumnFormat, style: Style
) -> tuple[Floats, ColumnFormat, dict[Key, Ints]]:
    """For a training column with percent signs, which some of its cells may lack."""
    sizes = np.abs(values)
    whole = counts[signed & (sizes > 1)].sum() > counts[signed & (sizes > 0)].sum() / 2
    form = replace(form, whole_percents=bool(whole))
    size = float(np.fmax.reduce(sizes[signed], initial=0))
    values, signs = on_one_scale(values, signed, replace(form, size=size), style)
    return (
        values,
        replace(form, percentages=style.percentages or (signs and "points") or None),
        signs,
    )


def scale_fault(first: str, form: ColumnFormat) -> str:
    if form.unit == "%":
        return f"holds percentages, so {first} could be a fraction or in points. {_REMEDY}"
    return f"had no percent signs in training, so the scale of {first} is in doubt. {_REMEDY}"
