"""The features to try for a related table. They are chosen without a look at the target."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from outfold.core.disclosure import MIN_ROWS
from outfold.data.related.aggregates import LATEST_LEVELS
from outfold.data.related.database import Database
from outfold.data.related.definitions import DAY, Feature, Statistic
from outfold.data.related.joins import Joined
from outfold.data.schema import ColumnFormat

# Windows that people think in, in days or in the units of a time that is a number.
_DAYS = (1 / 1440, 1 / 96, 1 / 24, 1 / 8, 1 / 2, 1, 3, 7, 14, 30, 90, 180, 365, 730, 1825)
_UNITS = tuple(step * 10**power for power in range(13) for step in (1, 2, 3, 5))
# Main rows enough to tell how old their related rows are.
_SAMPLED_ROWS = 5000
# A column of few levels gets the share of its commonest, and one of more a bag of them too.
_MAX_SHARES = 6
# Sums keep this many digits of a column's typical value.
_DIGITS = 12
# Text is a level if each value comes this often, on average.
_MIN_REPEATS = 2
# A number is a level too, as a list price is, if it has so many values that each come so often.
_MANY_VALUES, _NUMBER_REPEATS = 30, 10
# The candidates of a run: a third of its rows, within these limits and this many cells.
_FEWEST, _MOST, _MAX_CELLS = 40, 200, 40_000_000
_WORDS = {"min": "minimum", "max": "maximum", "distinct": "distinct count"}

# A feature with its priority: where there is no room for all, the lowest numbers are tried.
Ranked = tuple[int, Feature]


def choose_windows(database: Database, joined: Joined, ticks: int) -> tuple[int, ...]:
    """Up to three: from one that mostly holds an event, to one that is short of most histories."""
    if not joined.timed:
        return ()
    newest, oldest = database.row(
        f"""WITH asked AS (
            SELECT k, c FROM {joined.probes} WHERE k IN (SELECT k FROM {joined.events})
            ORDER BY hash(row) LIMIT {_SAMPLED_ROWS}
        ), seen AS (SELECT k, t FROM {joined.events} WHERE k IN (SELECT k FROM asked))
        SELECT quantile_disc(c - t, 0.6), quantile_disc(c - first, 0.75)
        FROM asked ASOF JOIN seen ON asked.k = seen.k AND c > t
        JOIN (SELECT k, min(t) AS first FROM seen GROUP BY k) f ON f.k = asked.k"""
    )
    ladder = [round(step * ticks) for step in (_DAYS if ticks == DAY else _UNITS)]
    fitting = [step for step in ladder if (newest or 0) <= step <= 0.75 * (oldest or 0)]
    if not fitting:
        return tuple(step for step in ladder if step < (oldest or 0))[-1:]
    return tuple(dict.fromkeys([fitting[0], fitting[len(fitting) // 2], fitting[-1]]))


@dataclass(frozen=True)
class Proposer:
    database: Database
    name: str
    joined: Joined
    windows: tuple[int, ...]
    ticks: int

    def features(self, formats: Mapping[str, ColumnFormat], has_as_of: bool) -> Iterator[Ranked]:
        if self.joined.single:
            for column, form in formats.items():
                if form.type == "datetime" and has_as_of:
                    yield 0, self._feature(f"days since {column}", "since_last", column)
                elif form.type != "identifier" or self._levels(column):
                    yield 0, self._feature(column, "value", column)
            return
        yield from self._of_rows()
        # With time, the latest value and the windows say as much, at less cost.
        yield from () if self.joined.timed else self._of_list_prices(formats)
        for column, form in formats.items():
            if form.type == "number":
                yield from self._of_numbers(column)
            elif form.type != "datetime" and (levels := self._levels(column)) > 1:
                yield from self._of_levels(column, levels)
            elif form.type == "text":
                yield 2, self._feature(f"words of {column}{self._latest}", "words", column)

    def _of_rows(self) -> Iterator[Ranked]:
        for window in (None, *self.windows):
            yield 0, self._feature("count", "count", window=window)
        if self.joined.timed:
            unit = "days" if self.ticks == DAY else "time"
            yield 0, self._feature(f"{unit} since the last", "since_last")
            yield 1, self._feature(f"{unit} since the first", "since_first")
        for window, against in zip(self.windows, [*self.windows[1:], None], strict=False):
            yield 3, self._feature("trend of count", "trend", window=window, against=against)

    def _of_numbers(self, column: str) -> Iterator[Ranked]:
        x = self.joined.columns[column]
        size, varies = self.database.row(
            f"SELECT avg(log10(abs({x}))) FILTER ({x} != 0), min({x}) < max({x}) "
            f"FROM {self.joined.events}"
        )
        if not varies:
            return
        decimals = min(_DIGITS - 1 - math.floor(round(size, 6)), 300)

        def of(statistic: Statistic, window: int | None = None, **rest: Any) -> Feature:
            words = f"{_WORDS.get(statistic, statistic)} of {column}"
            return self._feature(words, statistic, column, window=window, decimals=decimals, **rest)

        yield from [(1, of("mean")), (1, of("sum")), (2, of("max")), (2, of("min"))]
        if self.joined.timed:
            yield 1, self._feature(f"latest {column}", "latest", column)
        for window in self.windows:
            rank = 2 if window == self._middle else 3
            yield from [(rank, of("mean", window)), (rank, of("sum", window))]
            yield from [(rank + 2, of("max", window)), (rank + 2, of("min", window))]
        for window, against in zip(self.windows, [*self.windows[1:], None], strict=False):
            yield 4, of("trend", window, against=against)

    def _of_list_prices(self, formats: Mapping[str, ColumnFormat]) -> Iterator[Ranked]:
        """Numbers that repeat as levels do: alone, and crossed with the finest column of levels."""
        kinds = {column: form.type for column, form in formats.items()}
        sizes = {c: self._levels(c) for c in kinds if kinds[c] not in ("number", "datetime")}
        finest = max(sizes, key=lambda column: sizes[column], default=None)
        for column in (each for each in kinds if kinds[each] == "number"):
            if self._levels(column, _NUMBER_REPEATS) >= _MANY_VALUES:
                yield 3, self._feature(f"levels of {column}", "levels", column)
                if finest and sizes[finest] >= _MANY_VALUES:
                    words = f"levels of {finest} at each {column}"
                    yield 3, self._feature(words, "levels", finest, crossed=column)

    def _of_levels(self, column: str, levels: int) -> Iterator[Ranked]:
        if levels > _MAX_SHARES:
            yield 1, self._feature(f"levels of {column}{self._latest}", "levels", column)
        if self.joined.timed:
            yield 2, self._feature(f"latest {column}", "latest", column)
        x = self.joined.columns[column]
        # A level's name is stored in the model, so it must not be that of a few people.
        commonest = self.database.frame(
            f"""SELECT {x} AS level FROM {self.joined.events} WHERE {x} IS NOT NULL GROUP BY {x}
            HAVING count(DISTINCT k) >= {MIN_ROWS} OR count(*) >= {MIN_ROWS**3}
            ORDER BY count(*) DESC, {x} LIMIT {_MAX_SHARES if levels > 2 else 1}"""
        )["level"]
        for later, window in enumerate((None, self._middle) if self.windows else (None,)):
            words = f"distinct count of {column}"
            yield 2 + 2 * later, self._feature(words, "distinct", column, window=window)
            for place, level in enumerate(commonest):
                rank = 1 + later + (place > 1) + 2 * (levels > _MAX_SHARES)
                words = f"share of {column} = {level}"
                yield rank, self._feature(words, "share", column, window=window, level=level)

    @property
    def _latest(self) -> str:
        return f", last {LATEST_LEVELS} rows" * self.joined.timed

    @property
    def _middle(self) -> int:
        return self.windows[len(self.windows) // 2]

    def _levels(self, column: str, repeats: int = _MIN_REPEATS) -> int:
        """How many it has, or 0 if its values hardly repeat, as those of an identifier do."""
        x = self.joined.columns[column]
        query = f"SELECT count(DISTINCT {x}), count({x}) FROM {self.joined.events}"
        levels, cells = self.database.row(query)
        return int(levels) if levels * repeats <= cells else 0

    def _feature(
        self, words: str, statistic: Statistic, column: str | None = None, **rest: Any
    ) -> Feature:
        if window := rest.get("window"):
            words += f", last {span(window, self.ticks)}"
        if statistic == "trend":
            longer = rest["against"]
            words += f" against {span(longer, self.ticks) if longer else 'all'}"
        return Feature(f"{self.name}: {words}", self.name, statistic, column, **rest)


def span(length: int, ticks: int) -> str:
    """Such as "30 days", or "3 periods" where the time is a number."""
    units = {"day": DAY, "hour": DAY // 24, "minute": DAY // 1440}
    units = units if ticks == DAY else {"period": ticks}
    unit = next((name for name, size in units.items() if length >= size), [*units][-1])
    return f"{length / units[unit]:,.10g} {unit}{'s' * (length != units[unit])}"


def within_limit(by_table: Sequence[Sequence[Ranked]], rows: int) -> list[Feature]:
    """The tables take turns at each priority. Those of priority 0 are always tried."""
    most = max(_FEWEST, min(rows // 3, _MOST, _MAX_CELLS // rows))
    chosen: set[Feature] = set()
    for rank in sorted({rank for ranked in by_table for rank, _ in ranked}):
        turns = zip_longest(*([f for own, f in ranked if own == rank] for ranked in by_table))
        waiting = [feature for turn in turns for feature in turn if feature]
        chosen.update(waiting[: max(most - len(chosen), 0)] if rank else waiting)
    return [feature for ranked in by_table for _, feature in ranked if feature in chosen]
