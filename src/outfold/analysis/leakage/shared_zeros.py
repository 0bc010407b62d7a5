"""Columns that record the same event as a count or an amount, such as a claim's cost and count.

They explain little of a skewed target's variance, yet tell exactly which rows are above zero.
"""

from collections.abc import Collection

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.problem import Problem
from outfold.core.rounding import percent
from outfold.data.structure.columns import inspected_rows, numbers_of

_MIN_EVENTS = 20
_FIRST_LOOK = 51  # rows without an event, which show a column's value for none
# One of the two is set without the other in at most this share of rows, for errors in the records.
# A column that only foretells the event, such as last year's claims, errs in both directions.
_EXCEPTIONS = 0.01
# The other way round leaves room for claims that were closed without a payment.
_MIN_OVERLAP = 0.5


def shared_zero_findings(problem: Problem, keep: Collection[str] = ()) -> list[Finding]:
    if problem.target.classes:
        return []
    rows = inspected_rows(len(problem))
    event = problem.y[rows] != 0
    # Where zeros are the rarer, a column that marks them is mostly a cause, such as a closed shop.
    if not _MIN_EVENTS <= event.sum() <= len(event) / 2:
        return []
    found = {
        str(name): overlap
        for name, column in problem.features.iloc[rows].items()
        if name not in keep and (overlap := _overlap(numbers_of(column), event)) >= _MIN_OVERLAP
    }
    if not found:
        return []
    names = sorted(found, key=lambda name: -found[name])
    message = (
        f"Possible target leakage: {listing(names)} {'shows' if len(names) == 1 else 'show'} "
        f"whether {problem.target.name!r} is zero, as a claim's count does for its cost. Of the "
        f"rows where it or {names[0]!r} has a value, {percent(found[names[0]])} have both. Name "
        "each in --drop if it is known only after the outcome, or in --keep if it is known before. "
        "Until then the model is not registered."
    )
    return [Finding("leak", "warned", message, tuple(names), value=found[names[0]])]


def _overlap(values: Floats, event: Ints) -> float:
    """The Jaccard index of the events and the rows that are set, or 0 if neither has the other."""
    values = np.where(np.isnan(values), np.inf, values)
    quiet = np.sort(values[~event][:_FIRST_LOOK])
    marked = (values != quiet[len(quiet) // 2]) & (values != np.inf)
    both = np.count_nonzero(marked & event)
    nested = both >= (1 - _EXCEPTIONS) * min(marked.sum(), event.sum())
    return both / np.count_nonzero(marked | event) if nested else 0.0
