"""Infer a target's problem type, and its classes in the values that the user gave."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from outfold.core.arrays import Ints
from outfold.core.errors import InputError, listing, suggestion
from outfold.core.findings import Finding
from outfold.core.problem import Target
from outfold.core.problem_types.base import Label, ProblemType
from outfold.core.problem_types.classification import BINARY, MULTICLASS
from outfold.core.problem_types.regression import REGRESSION
from outfold.data.columns.base import ParseOptions, TypedColumn
from outfold.data.columns.cells import MISSING_MARKERS, from_objects
from outfold.data.columns.convert import convert
from outfold.data.limits import MAX_CLASSES
from outfold.data.notes import MAX_ROWS, counted
from outfold.data.schema import ColumnFormat

# Consecutive whole numbers up to the first count are class codes. Up to the second they may be, so
# the guess is reported. Up to the third they are if the classes are balanced.
_MAX_CODES, _MAX_DOUBTFUL, _MAX_BALANCED = 10, 30, 100
# A class with fewer rows cannot be in every fold.
RARE_BELOW = 5


def infer_problem_type(
    column: pd.Series, form: ColumnFormat
) -> tuple[ProblemType, tuple[Finding, ...]]:
    name = str(column.name)
    if form.type == "datetime":
        raise InputError(
            f"The target {name!r} holds dates. Predict a number, such as the days until then, or "
            "pass --task multiclass."
        )
    if form.type != "number":
        return MULTICLASS, ()
    if column.iloc[:1000].nunique() > _MAX_BALANCED:
        return REGRESSION, ()
    counts = column.value_counts().sort_index()
    values = counts.index.to_numpy()
    if len(values) == 2:
        return BINARY, ()
    if (values != np.floor(values)).any() or len(values) > _MAX_BALANCED:
        return REGRESSION, ()
    run = values[-1] - values[0] + 1 == len(values) and values[0] in (-1, 0, 1)
    # Counts thin out towards their largest values, whereas each class has its share of the rows.
    even = counts.min() >= 0.5 * counts.mean() and counts.min() >= RARE_BELOW
    few = len(values) <= 3 or (len(values) <= _MAX_CODES and run and counts.median() >= RARE_BELOW)
    tails_off = len(values) > 4 and values[0] == 0 and counts.iloc[-1] < 0.05 * counts.max()
    if (few and not tails_off) or (run and even):
        message = "are taken as classes. If they are amounts, pass --task regression."
        kind = MULTICLASS
    elif len(values) <= _MAX_DOUBTFUL:
        message = "are taken as amounts. If they are the codes of classes, pass --task multiclass."
        kind = REGRESSION
    else:
        return REGRESSION, ()
    message = f"The {len(values)} whole numbers in {name!r} {message}"
    return kind, (Finding("task_guessed", "warned", message, (name,)),)


def find_classes(
    column: pd.Series, form: ColumnFormat, kind: ProblemType, positive: Label | None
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
        position = rarer if positive is None else class_positions(pd.Series([positive]), classes)[0]
        if position < 0:
            hint = suggestion(str(positive), map(str, classes))
            raise InputError(f"--positive names {str(positive)!r}, which is no class. {hint}")
        return Target(name, BINARY.name, classes, int(position)), y
    if kind.has_positive_class or positive is not None:
        setting = f"--task {kind.name}" if kind.has_positive_class else "--positive"
        raise InputError(
            f"{setting} needs two classes, but {name!r} has {len(classes)}: {listing(classes)}. "
            "Leave it out, or name a value that means missing with --missing."
        )
    return Target(name, kind.name, classes), y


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
    own = _typed(classes, None)
    # Codes too long for a float are not guessed to be numbers, and are matched as text.
    numeric = own.format.type == "number" and all(type(each) in (int, float) for each in classes)
    if own.format.type != "boolean":
        levels = ColumnFormat("category", levels=tuple(map(str, classes)))
        own = _typed(classes, ColumnFormat("number") if numeric else levels)
    read = _typed([str(v) if isinstance(v, pd.Timestamp) else v for v in values], own.format)
    known = {value: position for position, value in enumerate(own.values)}
    return np.array([*(known.get(value, -1) for value in read.values), -1])[codes]


def _typed(values: Sequence[object], known: ColumnFormat | None) -> TypedColumn:
    return convert("", pa.chunked_array([from_objects(list(values))]), ParseOptions(known=known))


def class_findings(target: Target, y: Ints, rows: Ints) -> tuple[Finding, ...]:
    if not target.classes:
        return ()
    findings, counts, name = [], np.bincount(y), (target.name,)
    if (rare := np.flatnonzero(counts < RARE_BELOW)).size:
        named = [f"{str(target.classes[at])!r} ({counted(counts[at], 'row')})" for at in rare[:6]]
        more = f" and {len(rare) - 6} more" if len(rare) > 6 else ""
        message = (
            f"Too few rows to learn or to score these classes well: {', '.join(named)}{more}. "
            "Each still gets a probability. Add rows, or merge them with other classes."
        )
        where = tuple(rows[np.isin(y, rare)][:MAX_ROWS].tolist())
        findings.append(
            Finding("rare_class", "warned", message, name, where, int(counts.min()), RARE_BELOW)
        )
    if doubtful := [label for label in target.classes if str(label).lower() in MISSING_MARKERS]:
        message = (
            f"{listing(doubtful)} is taken as a class of {target.name!r}. If it marks a missing "
            "value, name it with --missing."
        )
        findings.append(Finding("gap_as_class", "warned", message, name))
    return tuple(findings)
