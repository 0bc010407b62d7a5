"""Typed columns as a pandas user has them: strings, integers, booleans and categories."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.storage import storable

# A number with no more values than this may be a code, which a pipeline encodes as a category.
_MAX_CODES = 100
_BOOLEANS = {"true": True, "false": False}
# Without a leading zero, which a code would lose.
_INTEGER = r"-?(0|[1-9]\d{0,14})"
_NUMBER = rf"{_INTEGER}(\.\d+)?"


@storable("user_column")
@dataclass(frozen=True)
class UserColumn:
    name: str
    holds: Literal["floats", "integers", "booleans", "strings", "times"]
    # "category", "object", a time zone, or "" for the dtype that pandas reads from a file.
    dtype: str
    # Its training values, if it is a category or has few, in the order of their codes.
    values: tuple[Any, ...]
    ordered: bool
    # The median or the commonest value. A time is in ISO form.
    typical: Any
    # Of a number.
    extremes: tuple[float, float] | None
    has_missing: bool

    def converted(self, column: pd.Series) -> pd.Series:
        if self.holds == "times":
            return column.dt.tz_localize("UTC").dt.tz_convert(self.dtype) if self.dtype else column
        values = self._plain(column)
        if self.dtype == "category" and self.values:
            levels = pd.Index(self._plain(pd.Series(self.values)))
            kind = pd.CategoricalDtype(levels, self.ordered)
            return pd.Series(pd.Categorical.from_codes(levels.get_indexer(values), dtype=kind))
        return values.astype(object) if self.dtype == "object" else values

    def inexact(self, column: pd.Series) -> Ints:
        """The rows that an integer or boolean dtype cannot hold."""
        if self.holds not in ("integers", "booleans") or self.has_missing:
            return np.zeros(len(column), bool)
        return self._numbers(column).to_numpy() % 1 != 0

    def novelty(self, column: pd.Series) -> Ints:
        """0 for a value like the training ones, 1 if missing, 2 if new, 3 below and 4 above."""
        low, high = self.extremes or (np.nan, np.nan)
        numbers = column.to_numpy() if self.extremes else np.zeros(len(column))
        new = ~column.isin(self.values).to_numpy() & bool(self.values)
        kinds = [column.isna().to_numpy(), numbers < low, numbers > high, new]
        return np.select(kinds, [int(not self.has_missing), 3, 4, 2], 0)

    def familiar(self, column: pd.Series) -> pd.Series:
        """With each value that training never showed replaced by the nearest or a typical one."""
        column = column.astype("str") if isinstance(column.dtype, pd.CategoricalDtype) else column
        typical = pd.Timestamp(self.typical) if self.holds == "times" else self.typical
        nearest = column.clip(*self.extremes) if self.extremes else pd.Series(typical, column.index)
        if self.extremes and self.values:
            known = np.array(self.values)
            nearest[:] = known[np.searchsorted((known[1:] + known[:-1]) / 2, nearest)]
        return column.mask(self.novelty(column) > 0, nearest.mask(column.isna(), typical))

    def _numbers(self, column: pd.Series) -> pd.Series:
        if column.dtype.kind == "f":
            return column
        text = column.astype("str")
        found = text.str.lower().map(_BOOLEANS) if self.holds == "booleans" else text
        return pd.to_numeric(found, errors="coerce").astype(float)

    def _plain(self, column: pd.Series) -> pd.Series:
        if self.holds == "strings":
            return column.astype("str")
        numbers = self._numbers(column)
        exact = not self.has_missing and (numbers % 1 == 0).all()
        if self.holds == "booleans":
            return (
                numbers.astype(bool) if exact else numbers.map({0: False, 1: True}).astype(object)
            )
        return numbers.astype(np.int64) if self.holds == "integers" and exact else numbers


@storable("user_columns")
@dataclass(frozen=True)
class UserColumns:
    columns: tuple[UserColumn, ...]

    @classmethod
    def of(cls, frame: pd.DataFrame, dtypes: Mapping[str, Any]) -> Self:
        """`dtypes` are those of the user's own frame: see `dtype_record`."""
        return cls(tuple(_column(frame[name], dtypes.get(name)) for name in frame))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.columns)

    def as_categories(self) -> Self:
        columns = (
            replace(each, dtype="category") if each.holds == "strings" and each.values else each
            for each in self.columns
        )
        return replace(self, columns=tuple(columns))

    def without_missing(self) -> Self:
        return replace(self, columns=tuple(replace(c, has_missing=False) for c in self.columns))

    def training_input(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self._converted(self._familiar(frame))

    def apply(self, predict: Callable[[Any], Floats], frame: pd.DataFrame) -> Floats:
        """Predictions that do not depend on the other rows.

        A row goes in as it is if the estimator takes it. If not, its novel values are replaced.
        """
        frame = frame.reset_index(drop=True)
        inexact = np.any([each.inexact(frame[each.name]) for each in self.columns], axis=0)
        return _by_group(frame, inexact, lambda rows: self._predicted(predict, rows))

    def _predicted(self, predict: Callable[[Any], Floats], frame: pd.DataFrame) -> Floats:
        try:
            return predict(self._converted(frame))
        except Exception:
            novelty = np.column_stack([each.novelty(frame[each.name]) for each in self.columns])
            if not novelty.any():
                raise
        patterns = np.unique(novelty, axis=0, return_inverse=True)[1]
        if patterns.any():
            return _by_group(frame, patterns, lambda rows: self._predicted(predict, rows))
        return predict(self.training_input(frame))

    def _familiar(self, frame: pd.DataFrame) -> pd.DataFrame:
        novel = (each for each in self.columns if each.novelty(frame[each.name]).any())
        frame = frame.copy(deep=False)
        for each in novel:
            frame[each.name] = each.familiar(frame[each.name])
        return frame

    def _converted(self, frame: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({each.name: each.converted(frame[each.name]) for each in self.columns})


def dtype_record(dtype: Any) -> tuple[str, ...]:
    """A pandas dtype as text: its name, or its time zone, and the levels if they have an order."""
    if isinstance(dtype, pd.CategoricalDtype):
        return "category", *(map(str, dtype.categories) if dtype.ordered else ())
    return ("zone", str(dtype.tz)) if isinstance(dtype, pd.DatetimeTZDtype) else (str(dtype),)


def as_read(labels: list[Any]) -> tuple[Any, ...]:
    """Class labels as pandas reads them from a file, so that a `class_weight` finds its keys."""
    if all(isinstance(label, str) and label.lower() in _BOOLEANS for label in labels):
        return tuple(_BOOLEANS[label.lower()] for label in labels)
    if all(isinstance(label, str) and re.fullmatch(_INTEGER, label) for label in labels):
        return tuple(map(int, labels))
    return tuple(labels)


def _by_group(frame: pd.DataFrame, groups: Ints, predict: Callable[[Any], Floats]) -> Floats:
    if (groups == groups[0]).all():
        return predict(frame)
    parts = list(pd.Series(groups).groupby(groups).indices.values())
    found = np.concatenate([predict(frame.take(rows).reset_index(drop=True)) for rows in parts])
    return found[np.argsort(np.concatenate(parts))]


def _column(column: pd.Series, record: tuple[str, ...] | None) -> UserColumn:
    given, *details = record or ("",)
    present, dtype = column.dropna(), given if given in ("category", "object") else ""
    plain = UserColumn(str(column.name), "strings", dtype, (), False, "", None, column.hasnans)
    if column.dtype.kind == "M":
        zone = details[0] if given == "zone" else ""
        return replace(plain, holds="times", dtype=zone, typical=str(present.median()))
    if not len(present):
        return replace(plain, holds="floats", dtype="", typical=0.0)
    if column.dtype.kind == "f":
        distinct = np.unique(present)
        whole = (distinct % 1 == 0).all() and not given.lower().startswith("float")
        return replace(
            plain,
            holds="integers" if whole and np.abs(distinct).max() < 2**53 else "floats",
            dtype=dtype if dtype == "category" else "",
            values=tuple(distinct.tolist()) if len(distinct) <= _MAX_CODES else (),
            typical=float(present.quantile(0.5, "lower")),
            extremes=(float(distinct[0]), float(distinct[-1])),
        )
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return plain
    levels = pd.Series(sorted(present.unique()), dtype="str")
    order = [level for level in details if level in set(levels)]
    ordered = len(order) == len(levels)
    values = tuple(details if ordered else levels)
    plain = replace(plain, values=values, ordered=ordered, typical=str(present.mode()[0]))
    if given in ("str", "string"):
        return plain
    if levels.str.lower().isin(_BOOLEANS).all():
        return replace(plain, holds="booleans")
    if given != "object" and levels.str.fullmatch(_NUMBER).all():
        return replace(plain, holds="floats" if levels.str.contains(r"\.").any() else "integers")
    return plain
