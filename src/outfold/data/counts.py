"""Counts, amounts and events as a target: their exposure, their deviance and their coding."""

from dataclasses import replace

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.errors import InputError, listing
from outfold.core.findings import Finding
from outfold.core.problem import Target
from outfold.core.problem_types.base import Label, ProblemType
from outfold.core.problem_types.classification import BINARY
from outfold.core.problem_types.counts import GAMMA, POISSON, TWEEDIE
from outfold.core.rounding import figure, percent
from outfold.core.stats import skewness
from outfold.data.classes import class_positions, find_classes
from outfold.data.notes import MAX_ROWS, Note, counted
from outfold.data.schema import ColumnFormat
from outfold.data.table import Table

# Most people in a study may have died, so the rarer value is only the last resort for the event.
_EVENT_WORDS = {"dead", "death", "died", "deceased", "event", "failed", "failure", "relapse"}
_CENSORED_WORDS = {"alive", "living", "survived", "censored", "censor", "none", "active"}
# Whole numbers whose lowest step above 0 is this common are counts; sums of money seldom are.
_MIN_SHARE_OF_SMALL_COUNTS, _SMALL_COUNT = 0.05, 3
# A deviance is suggested from this skewness on, that of an exponential distribution being 2.
_SKEWED_COUNTS, _SKEWED_AMOUNTS, _SKEWED_WITHOUT_ZEROS = 1.0, 2.0, 3.0
# Below this share, zeros are stray values rather than a point mass.
_MIN_SHARE_OF_ZEROS = 0.05


def read_exposure(table: Table, name: str) -> Floats:
    """The column as numbers, with 0 where it is missing."""
    table.require([name])
    column = table.frame[name]
    if column.dtype != float:
        raise InputError(
            f"The exposure in {name!r} must be numbers, such as years insured or days followed, "
            "but it holds other values. Correct them, or name them with --missing."
        )
    if (negative := np.flatnonzero(column < 0)).size:
        raise InputError(
            f"The exposure in {name!r} is negative in row {negative[0] + 1:,}. Correct it, or "
            "name a code for missing values with --missing."
        )
    return column.fillna(0).to_numpy()


def no_exposure_findings(target: Target, left_out: Floats, column: pd.Series) -> list[Finding]:
    """A rate needs some exposure. `left_out` marks the rows without any, in the target's column."""
    rows = np.flatnonzero(left_out)
    if target.exposure is None or not len(rows):
        return []
    message = (
        f"{counted(len(rows), 'row')} with zero or missing exposure in {target.exposure!r} left "
        "out, as a rate needs some."
    )
    cells = column.iloc[rows]
    if held := (class_positions(cells, target.events) == 1 if target.events else cells != 0).sum():
        message += (
            f" The totals therefore lack the event or amount of {counted(held, 'row')}. To count "
            "that, give such rows a small exposure, such as half a day."
        )
    numbers = tuple((rows[:MAX_ROWS] + 1).tolist())
    return [Finding("no_exposure", "warned", message, (target.exposure,), numbers, len(rows))]


def with_exposure_note(table: Table, target: Target, rows_before: int) -> Table:
    """A batch to predict, with a note of the rows that can get a rate but no total."""
    if target.exposure is None:
        return table
    table.require([target.exposure])
    if not (rows := np.flatnonzero(np.isnan(target.exposure_in(table.frame)))).size:
        return table
    numbers = tuple((rows[:MAX_ROWS] + rows_before + 1).tolist())
    note = Note("no_exposure", len(rows), target.exposure, rows=numbers)
    return replace(table, notes=(*table.notes, note))


def find_events(
    column: pd.Series, form: ColumnFormat, positive: Label | None, has_exposure: bool
) -> tuple[tuple[Label, ...], list[Finding]]:
    """The value without an event and the one with, or none if the target holds plain numbers."""
    name, values = str(column.name), set(column.unique())
    # R's survival package codes a censored row as 1 and an event as 2.
    if form.type == "number" and positive is None and not (has_exposure and values == {1, 2}):
        return (), []
    if len(values) != 2:
        if positive is None and pd.to_numeric(column.astype("str"), "coerce").notna().all():
            return (), []
        raise InputError(
            f"A rate needs a count, an amount or an event of two values, but {name!r} has "
            f"{len(values):,}, such as {listing(sorted(map(str, values))[:3])}. Name a value that "
            "means missing with --missing, or add a column that marks the event."
        )
    target, _ = find_classes(column, form, BINARY, positive)
    words, event = [str(label).lower() for label in target.classes], target.positive or 0
    known = [at for at in (0, 1) if words[at] in _EVENT_WORDS or words[1 - at] in _CENSORED_WORDS]
    sure = positive is not None or form.type == "boolean" or len(known) == 1
    if positive is None:
        event = 1 if form.type in ("number", "boolean") else known[0] if sure else event
    events = target.classes[1 - event], target.classes[event]
    message = f"The event is {str(events[1])!r} in {name!r}."
    if not sure:
        message += f" If it is {str(events[0])!r}, name that with --positive."
    return events, [Finding("task_guessed", "passed" if sure else "warned", message, (name,))]


def fitting_deviance(y: Floats) -> ProblemType:
    """Poisson for counts, Tweedie for amounts with zeros, and gamma for amounts without."""
    positive = y[y > 0]
    small = np.mean(positive <= _SMALL_COUNT) >= _MIN_SHARE_OF_SMALL_COUNTS if len(positive) else 1
    if (y == np.floor(y)).all() and (small or y.min() > 0):
        return POISSON
    return GAMMA if y.min() > 0 else TWEEDIE


def check_domain(y: Floats, target: Target) -> None:
    """Refuse values at which the target's deviance is not defined."""
    if (loss := target.deviance) is None:
        return
    if (negative := y[y < 0]).size:
        raise InputError(
            f"{target.name!r} is negative in {counted(len(negative), 'row')}, such as "
            f"{figure(negative[0])}, but {loss.label} needs values of zero or more. Correct them, "
            "name a code for missing values with --missing, or train a plain regression."
        )
    if loss.power == 2 and (zeros := int((y == 0).sum())):
        raise InputError(
            f"{target.name!r} is 0 in {counted(zeros, 'row')}, but {loss.label} needs values "
            "above zero. Train with --metric tweedie, which allows zeros."
        )


def suggested_deviance(name: str, y: Floats) -> list[Finding]:
    """A hint, where a target that was not declared as counts or amounts looks like them."""
    if y.min() < 0:
        return []
    kind, zeros, skew = fitting_deviance(y), float(np.mean(y == 0)), float(skewness(y))
    if zeros < _MIN_SHARE_OF_ZEROS:
        least = _SKEWED_WITHOUT_ZEROS
        kind = GAMMA if np.median(y) > 10 * _SMALL_COUNT and not zeros else kind
    else:
        least = _SKEWED_COUNTS if kind is POISSON else _SKEWED_AMOUNTS
    if not skew >= least:
        return []
    shape = f"{percent(zeros)} zeros and " if zeros else ""
    message = (
        f"{name!r} looks like {kind.holds}: it has {shape}a long right tail (skewness "
        f"{figure(skew, 2)}). Try --metric {kind.name}, with --exposure COL if the rows were "
        "observed for different lengths of time."
    )
    return [Finding("counts_or_amounts", "warned", message, (name,))]
