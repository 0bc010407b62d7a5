"""Features as SQL: aggregates of the events that each main row may see.

Events are first aggregated in buckets, between the instants at which some window starts or ends.
A window is then a range of buckets, so the work grows with the rows and never with their pairs.
Sums are of whole numbers: no rounding lets one row, or the order of rows, reach another's value.
"""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from outfold.core.bags import BAG_END, BAG_SEPARATOR, BAG_START
from outfold.data.related.database import Database
from outfold.data.related.definitions import DAY, Feature
from outfold.data.related.joins import Joined

# A column's levels as one text: marked as a bag, or bare, to be read as words.
BAGS = ("levels", "words")
# A bag holds the levels of this many latest events or, without time, this many commonest levels.
LATEST_LEVELS, COMMONEST_LEVELS = 10, 30
# So that the sum of a billion values fits in 128 bits.
_LARGEST = 1e28
_ZERO_WITHOUT_ROWS = ("count", "sum", "distinct")
# Aggregates are computed for this many features at a time, which bounds a statement's memory.
_FEATURES_A_QUERY = 80


def compute(
    database: Database, joined: Joined, features: Sequence[Feature], ticks: int
) -> dict[str, pd.Series]:
    """Each feature's value for every main row, in order."""
    if joined.single:
        values = [_looked_up(joined.columns[str(f.column)], f) for f in features]
        return _by_row(database, joined, features, f"SELECT * FROM {joined.events}", values)
    columns: dict[str, pd.Series] = {}
    for bag in (each for each in features if each.statistic in BAGS):
        value = f"'{BAG_START}' || bag || '{BAG_END}'" if bag.statistic == "levels" else "bag"
        columns |= _by_row(database, joined, [bag], _bags(joined, bag), [value])
    others = [each for each in features if each.statistic not in BAGS]
    for start in range(0, len(others), _FEATURES_A_QUERY):
        query, some = _Aggregation(joined, ticks), others[start : start + _FEATURES_A_QUERY]
        values = [query.expression(feature) for feature in some]
        columns |= _by_row(database, joined, some, query.totals(), values, query.parameters)
    return columns


def _by_row(
    database: Database,
    joined: Joined,
    features: Sequence[Feature],
    totals: str,
    values: Sequence[str],
    parameters: Sequence[Any] = (),
) -> dict[str, pd.Series]:
    selected = ", ".join(f"{value} AS f{number}" for number, value in enumerate(values))
    frame = database.frame(
        f"""SELECT row, {selected} FROM {joined.probes}
        LEFT JOIN ({totals}) USING ({"k, c" if joined.timed else "k"})""",
        parameters,
    )
    order = frame.pop("row").to_numpy().argsort()
    return {
        each.name: frame.pop(f"f{number}").take(order).reset_index(drop=True)
        for number, each in enumerate(features)
    }


def _looked_up(column: str, feature: Feature) -> str:
    return column if feature.statistic == "value" else f"(c - epoch_us({column})) / {DAY}"


class _Aggregation:
    """Gathers what the features need, so that each bucket and window is aggregated once."""

    def __init__(self, joined: Joined, ticks: int) -> None:
        self._joined, self._ticks = joined, ticks
        self.parameters: list[str] = []
        # By the SQL of each value, its name: for each event, each bucket and each main row.
        self._of_events: dict[str, str] = {}
        self._of_buckets: dict[str, str] = {}
        self._of_rows: dict[str, str] = {}
        self._windows: set[int] = set()

    def expression(self, feature: Feature) -> str:
        value = self._statistic(feature, feature.window)
        if feature.statistic == "latest":
            return value
        zero = feature.statistic in _ZERO_WITHOUT_ROWS
        return f"coalesce({value}, 0)::DOUBLE" if zero else f"({value})::DOUBLE"

    def _statistic(self, feature: Feature, window: int | None) -> str:
        x = self._joined.columns[feature.column] if feature.column else "*"
        match feature.statistic:
            case "count":
                return self._total(f"count({x})", window)
            case "sum":
                return self._sum(x, feature.decimals, window)
            case "mean":
                return self._mean(x, feature.decimals, window)
            case "min" | "max":
                return self._total(f"{feature.statistic}({x})", window, feature.statistic + "({})")
            case "distinct":
                return self._distinct(x, window)
            case "share":
                self.parameters.append(str(feature.level))
                having = self._total(f"count_if({x} = ${len(self.parameters)})", window)
                return f"coalesce({having}, 0) / nullif({self._total('count(*)', window)}, 0)"
            case "latest":
                # Of several at one instant, the greatest: the order of rows must not matter.
                latest = f"(max({{'t': t, 'x': {x}}}) FILTER ({x} IS NOT NULL)).x"
                return self._total(latest, None, "arg_max({}, c)")
            case "since_last" | "since_first":
                end = "max" if feature.statistic == "since_last" else "min"
                return (
                    f"(c - {self._total(f'{end}(happened)', None, end + '({})')}) / {self._ticks}"
                )
        assert feature.statistic == "trend"
        if feature.column:
            recent, usual = (self._mean(x, feature.decimals, w) for w in (window, feature.against))
            return f"{recent} - {usual}"
        recent, usual = (self._total("count(*)", w) for w in (window, feature.against))
        return f"coalesce({recent}, 0) / nullif({usual}, 0)"

    def _sum(self, x: str, decimals: int, window: int | None) -> str:
        scaled = f"{x} * 1e{decimals}"
        limited = (
            f"CASE WHEN abs({scaled}) > {_LARGEST} THEN sign({x}) * {_LARGEST} ELSE {scaled} END"
        )
        return f"{self._total(f'sum(({limited})::HUGEINT)', window)}::DOUBLE / 1e{decimals}"

    def _mean(self, x: str, decimals: int, window: int | None) -> str:
        return f"{self._sum(x, decimals, window)} / nullif({self._total(f'count({x})', window)}, 0)"

    def _distinct(self, x: str, window: int | None) -> str:
        """With time, a level's events form runs whose gaps are no longer than the window.

        At most one run of each level meets a window. Those that do have started before its end,
        and have not ended before its start.
        """
        if not self._joined.timed:
            return self._total(f"count(DISTINCT {x})", None)

        def ends(neighbour: str) -> str:
            gap = f"abs(t - {neighbour}(t) OVER (PARTITION BY k, {x} ORDER BY t))"
            name = self._of_events.setdefault(gap, f"e{len(self._of_events)}")
            apart = f"coalesce({name} > {window}, true)" if window else f"{name} IS NULL"
            return f"count_if({x} IS NOT NULL AND {apart})"

        started = self._total(ends("lag"), None)
        if window is None:
            return started
        ended, lately = (self._total(ends("lead"), each) for each in (None, window))
        return f"{started} - {ended} + coalesce({lately}, 0)"

    def _total(self, of_bucket: str, window: int | None, combine: str = "sum({})") -> str:
        part = self._of_buckets.setdefault(of_bucket, f"b{len(self._of_buckets)}")
        if not self._joined.timed:
            return part
        self._windows |= {window} if window else set()
        start = window - 1 if window else "UNBOUNDED"
        frame = f"PARTITION BY k ORDER BY c RANGE BETWEEN {start} PRECEDING AND CURRENT ROW"
        total = f"{combine.format(part)} OVER ({frame})"
        return self._of_rows.setdefault(total, f"r{len(self._of_rows)}")

    def totals(self) -> str:
        joined, parts = self._joined, _named(self._of_buckets)
        if not joined.timed:
            return f"SELECT k{parts} FROM {joined.events} GROUP BY k"
        return f"""WITH asked AS (
                SELECT DISTINCT k, c FROM {joined.probes} WHERE k IS NOT NULL AND c IS NOT NULL
            ), edges AS (
                SELECT DISTINCT k, c - back AS c
                FROM asked, unnest({[0, *sorted(self._windows)]}::BIGINT[]) AS windows(back)
            ), buckets AS (
                SELECT e.k, c{parts} FROM (SELECT *{_named(self._of_events)} FROM {joined.events}) e
                ASOF JOIN edges ON e.k = edges.k AND t < c GROUP BY e.k, c
            )
            SELECT k, c{_named(self._of_rows)}
            FROM (FROM buckets UNION ALL BY NAME SELECT k, c, true AS is_asked FROM asked)
            QUALIFY is_asked"""


def _named(values: dict[str, str]) -> str:
    return "".join(f", {value} AS {name}" for value, name in values.items())


def _bags(joined: Joined, feature: Feature) -> str:
    x = " || ' at ' || ".join(joined.columns[n] for n in (feature.column, feature.crossed) if n)
    level = f"replace(x::VARCHAR, '{BAG_SEPARATOR}', ' ')"
    bag = f"array_to_string(list_sort(list_distinct(list({level}))), '{BAG_SEPARATOR}') AS bag"
    filled = f"(SELECT k, t, {x} AS x FROM {joined.events} WHERE {x} IS NOT NULL)"
    if not joined.timed:
        return f"""SELECT k, {bag} FROM (
            SELECT k, x FROM {filled} GROUP BY k, x
            QUALIFY row_number() OVER (PARTITION BY k ORDER BY count(*) DESC, x)
                <= {COMMONEST_LEVELS}) GROUP BY k"""
    return f"""WITH numbered AS MATERIALIZED (
            SELECT *, row_number() OVER (PARTITION BY k ORDER BY t, x) AS n FROM {filled}
        ), latest AS (
            SELECT p.k, c, unnest(range(greatest(n - {LATEST_LEVELS}, 0) + 1, n + 1)) AS n
            FROM (SELECT DISTINCT k, c FROM {joined.probes}) p
            ASOF JOIN (SELECT k, t, max(n) AS n FROM numbered GROUP BY k, t) e
            ON p.k = e.k AND c > t
        )
        SELECT k, c, {bag} FROM latest JOIN numbered USING (k, n) GROUP BY k, c"""
