"""Whether a target holds classes, and if so which, in the values that the user gave."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from outfold.core.arrays import Ints
from outfold.core.errors import InputError, listing, suggestion
from outfold.core.findings import Finding
from outfold.core.problem import Target
from outfold.core.problem_types.base import Label
from outfold.core.settings.target import TargetSettings
from outfold.data.columns.cells import GAP_MARKS, from_objects
from outfold.data.columns.convert import convert
from outfold.data.columns.outcome import Style
from outfold.data.limits import MAX_CLASSES
from outfold.data.notes import MAX_ROWS, counted
from outfold.data.schema import ColumnFormat

# Whole numbers are the codes of classes if there are at most this many, with no gaps between them.
MAX_CODES = 10
# A class with fewer rows cannot be in every fold.
RARE_BELOW = 5


def tell_task(column: pd.Series, form: ColumnFormat) -> tuple[str, tuple[Finding, ...]]:
    name = str(column.name)
    if form.type == "datetime":
        raise InputError(
            f"The target {name!r} holds dates. Predict a number, such as the days until then, or "
            "pass --task multiclass."
        )
    if form.type != "number":
        return "multiclass", ()
    if column.iloc[:1000].nunique() > 100:
        return "regression", ()
    counts = column.value_counts().sort_index()
    values = counts.index.to_numpy()
    if len(values) == 2:
        return "binary", ()
    if (values != np.floor(values)).any() or len(values) > 100:
        return "regression", ()
    run = values[-1] - values[0] + 1 == len(values) and values[0] in (-1, 0, 1)
    # Counts thin out towards their largest values, whereas each class has its share of the rows.
    even = counts.min() >= 0.5 * counts.mean() and counts.min() >= RARE_BELOW
    few = len(values) <= 3 or (len(values) <= MAX_CODES and run and counts.median() >= RARE_BELOW)
    tails_off = len(values) > 4 and values[0] == 0 and counts.iloc[-1] < 0.05 * counts.max()
    if (few and not tails_off) or (run and even):
        message = "are taken as classes. If they are amounts, pass --task regression."
        task: str = "multiclass"
    elif len(values) <= 30:
        message = "are taken as amounts. If they are the codes of classes, pass --task multiclass."
        task = "regression"
    else:
        return "regression", ()
    message = f"The {len(values)} whole numbers in {name!r} {message}"
    return task, (Finding("task_guessed", "warned", message, (name,)),)


def find_classes(
    column: pd.Series, form: ColumnFormat, settings: TargetSettings
) -> tuple[Target, Ints]:
    name = str(column.name)
    y, values = pd.factorize(column, sort=True)
    counts = np.bincount(y)
    if len(values) > MAX_CLASSES:
        raise InputError(
            f"The target {name!r} has {len(values):,} different values, such as "
            f"{listing(values[:3])}, and the limit is {MAX_CLASSES:,} classes. Group them or, if "
            "they are amounts, make them numbers."
        )
    if (counts >= 2).sum() < 2 or 2 * len(values) > len(column):
        raise InputError(
            f"The target {name!r} has {len(values):,} classes in {len(column):,} rows, such as "
            f"{listing(values[:3])}. Learning needs two or more rows of most classes, and of at "
            "least two. Add rows, group the classes, or choose another --target."
        )
    classes = _labels(list(values), form)
    if len(classes) == 2:
        # On a tie the later one, which makes it true, yes or 1.
        rarer = int(counts[1] <= counts[0])
        positive = rarer if settings.positive is None else _named(settings.positive, classes)
        return Target(name, "binary", classes, positive), y
    if settings.task == "binary" or settings.positive is not None:
        setting = "--task binary" if settings.task == "binary" else "--positive"
        raise InputError(
            f"{setting} needs two classes, but {name!r} has {len(classes)}: {listing(classes)}. "
            "Leave it out, or name a value that marks a gap with --missing."
        )
    return Target(name, "multiclass", classes), y


def _labels(values: list[object], form: ColumnFormat) -> tuple[Label, ...]:
    if form.type == "number" or form.given_as == "float":
        numbers = [float(str(value)) for value in values]
        return tuple(map(int, numbers) if all(map(float.is_integer, numbers)) else numbers)
    if form.given_as == "bool":
        return tuple(value == "True" for value in values)
    return tuple(int(str(value)) if form.given_as == "int" else str(value) for value in values)


def class_positions(column: pd.Series, classes: Sequence[Label]) -> Ints:
    """Each value's class, or -1, however this batch happens to spell or type it."""
    codes, values = pd.factorize(column)
    if not len(values):
        return codes
    numeric = all(type(label) in (int, float) for label in classes)
    own = convert("", _cells(classes), Style())
    if own.format.type != "boolean":
        levels = ColumnFormat("category", levels=tuple(map(str, classes)))
        own = convert("", _cells(classes), Style(), ColumnFormat("number") if numeric else levels)
    read = convert("", _cells([_plain(value) for value in values]), Style(), own.format)
    known = {value: position for position, value in enumerate(own.values)}
    return np.array([*(known.get(value, -1) for value in read.values), -1])[codes]


def _plain(value: object) -> object:
    return str(value) if isinstance(value, pd.Timestamp) else value


def _cells(values: Sequence[object]) -> pa.ChunkedArray:
    return pa.chunked_array([from_objects(list(values))])


def _named(positive: Label, classes: tuple[Label, ...]) -> int:
    position = int(class_positions(pd.Series([positive]), classes)[0])
    if position < 0:
        hint = suggestion(str(positive), map(str, classes))
        raise InputError(f"--positive names {str(positive)!r}, which is no class. {hint}")
    return position


def class_findings(target: Target, y: Ints, rows: Ints) -> tuple[Finding, ...]:
    if not target.classes:
        return ()
    findings = []
    counts = np.bincount(y)
    if (rare := np.flatnonzero(counts < RARE_BELOW)).size:
        named = [f"{str(target.classes[at])!r} ({counted(counts[at], 'row')})" for at in rare[:6]]
        more = f" and {len(rare) - 6} more" if len(rare) > 6 else ""
        message = (
            f"Too few rows to learn or to score these classes well: {', '.join(named)}{more}. "
            "Each still gets a probability. Add rows, or merge them with other classes."
        )
        where = tuple(rows[np.isin(y, rare)][:MAX_ROWS].tolist())
        findings.append(
            Finding(
                "rare_class",
                "warned",
                message,
                (target.name,),
                where,
                int(counts.min()),
                RARE_BELOW,
            )
        )
    if doubtful := [label for label in target.classes if str(label).lower() in GAP_MARKS]:
        message = (
            f"{listing(doubtful)} is taken as a class of {target.name!r}. If it marks a gap, name "
            "it with --missing."
        )
        findings.append(Finding("gap_as_class", "warned", message, (target.name,)))
    return tuple(findings)
