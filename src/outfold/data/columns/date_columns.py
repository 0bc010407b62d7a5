"""A column of text as dates: whether 03/04/26 has its day, its month or its year first.

After training, a cell that is laid out as the training table's were is read in their order, and a
file that contradicts this is refused. For any other layout, the whole file decides.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Floats, Ints
from outfold.data.columns.base import Evidence, Key, ParsedColumn, ParseOptions, Resolution
from outfold.data.columns.cells import MISSING_WORDS, Distinct, among, matches
from outfold.data.columns.dates import (
    NOT_A_TIME,
    ParsedDates,
    century_in_doubt,
    dates_from_numbers,
    last_year_around,
    learn_years,
    parse_dates,
    years_of,
)
from outfold.data.columns.instants import as_instants
from outfold.data.columns.numbers import parse_numbers
from outfold.data.schema import ColumnFormat, Spelling

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_TWO_PARTS = r"\d\D+\d|^\D{3,10} ?\d{4}$"
_MISSING_DATES = MISSING_WORDS | {"0000-00-00", "0000-00-00 00:00:00"}
# The only layout in which a two-digit year is often put first.
_DASHED = "-2"
# A date within this many years of the training table's is a likely one.
_NEAR_YEARS = 5
# Numbers from here on count from 1970 in UTC. Smaller ones are days, and have no zone.
_UNIX_TIMES = 1e8


def read_dates(column: Distinct, options: ParseOptions) -> ParsedColumn | None:
    """The column as instants or, when guessing, None if it is something else."""
    known, guessing = options.known, options.guessing
    missing, filled = column.split(options.missing, _MISSING_DATES)
    if guessing and not _may_be_dates(column.sample(filled)):
        return None
    trained = known.years if known else None
    parsed = parse_dates(column.texts, last_year_around(trained))
    fits = {order: filled & ~np.isnat(values) for order, values in parsed.by_order.items()}
    if known and not options.date_order:
        read = _as_known(parsed, fits, known, options.settled)
    else:
        read = _in_one_order(column, parsed, fits, options)
    values, offsets = read.values, parsed.offsets
    unparsed = filled & np.isnat(values)
    words = unparsed & ~fits["dmy"] & ~fits["mdy"]
    lone = column.cells(words) == 1 and column.cells(filled) >= 3
    if guessing and column.too_many(words, filled) and not lone:
        return None
    notes = {"missing_words": missing, **read.notes}
    short = parsed.short_year & ~np.isnat(values)
    short[short] = century_in_doubt(column.name, years_of(values[short]), trained)
    notes["two_digit_years"] = short
    if not guessing and unparsed.any():
        numbers = parse_numbers(column.texts.filter(unparsed)).by_mark["."]
        values[unparsed] = dates_from_numbers(numbers)
        if known and known.clock in ("utc", None):
            offsets[unparsed] = np.where(abs(numbers) >= _UNIX_TIMES, 0, np.nan)
        notes["numeric_dates"] = unparsed & ~np.isnat(values)
    notes["unreadable"] = filled & np.isnat(values)
    placed = as_instants(values, offsets, options)
    form = known or replace(
        placed.format,
        date_order=read.format.date_order,
        spelling=read.format.spelling,
        years=read.format.years or placed.format.years,
    )
    values, evidence = placed.values[column.codes], read.evidence | placed.evidence
    return ParsedColumn(values, form, notes | placed.notes, evidence, read.fault)


def _in_one_order(
    column: Distinct, parsed: ParsedDates, fits: dict[str, Ints], options: ParseOptions
) -> ParsedColumn:
    """In the order that the user named, or else in the one that most cells fit."""
    instants, dashed = parsed.by_order, among(parsed.layouts, [_DASHED]).any()
    # A short year goes first only where nothing else explains the column.
    weight = {"dmy": 1, "mdy": 1, "ymd": 1 if dashed else 0.9}
    commonest = max(fits, key=lambda each: column.cells(fits[each]) * weight[each])
    order = options.date_order or commonest
    rivals = [other for other in fits if other != order and (other != "ymd" or dashed)]
    differs = {other: fits[order] & (instants[other] != instants[order]) for other in rivals}
    doubted = [each for each in rivals if differs[each].any() and fits[each][fits[order]].all()]
    fault = None
    if doubted and not options.date_order:
        fault = _fits_both(column.first(differs[doubted[0]]), order, doubted[0])
    years = None
    if not options.known and (short := parsed.short_year & fits[order]).any():
        posix = years_of(instants[order][short])
        years = learn_years(column.name, posix % 100)
        if years != (posix.min(), posix.max()):
            instants = parse_dates(column.texts, last_year_around(years)).by_order
    layouts = set(pc.unique(parsed.layouts.filter(fits[order])).to_pylist()) - {""}
    decided = options.date_order or (order if any(map(np.any, differs.values())) else None)
    spelling = Spelling(options.separator, layouts=tuple(sorted(layouts)))
    against = (fits["dmy"] | fits["mdy"]) & ~fits[order]
    values = np.where(fits[order], instants[order], NOT_A_TIME)
    form = ColumnFormat("datetime", date_order=decided, spelling=spelling, years=years)
    return ParsedColumn(values, form, {}, {("refused", _misfit(order)): against}, fault)


def _as_known(
    parsed: ParsedDates, fits: dict[str, Ints], known: ColumnFormat, settled: str | None
) -> ParsedColumn:
    """Each cell is read by itself, by what training learnt, or by what the whole file settled."""
    instants, trained = parsed.by_order, known.date_order
    layouts = known.spelling.layouts if known.spelling else ()
    untold = ~among(parsed.layouts, [""])
    alike = (among(parsed.layouts, layouts) if layouts else untold) & bool(trained)
    year_first = (among(parsed.layouts, [_DASHED]) | _likelier_year_first(parsed, known)) & ~alike
    likely = fits | {"ymd": fits["ymd"] & (year_first | (trained == "ymd"))}
    if trained in ("dmy", "mdy"):
        # Nobody writes the month first with dots, and a spreadsheet may shorten the year.
        joints = {layout[0] for layout in layouts} | ({"."} if trained == "dmy" else set())
        alike |= among(parsed.layouts, [j + w for j in joints for w in "24"]) & ~likely["ymd"]
    own = np.select(list(likely.values()), [instants[order] for order in likely], NOT_A_TIME)
    ambiguous = _differs(own, instants, likely)
    expected = alike & fits[trained] if trained else np.zeros(len(own), dtype=bool)
    waiting = ambiguous & ~expected
    values = np.where(expected, instants[trained or "dmy"], own)
    if settled:
        values = np.where(waiting, instants[settled], values)
    # A cell was read by an assumption if any order at all gives it another date.
    assumed = ~waiting & ~np.isnat(values) & _differs(values, instants, fits)
    evidence: dict[Key, Ints] = {}
    for order in _ORDERS:
        mine = assumed & (expected if order == trained else ~expected & likely[order])
        evidence["assumed", order] = mine
        evidence["open", order] = waiting & likely[order]
        evidence["against", order] = ~np.isnat(own) & ~fits[order]
    unsure = expected & among(parsed.layouts, [_DASHED]) & (not layouts and trained != "ymd")
    notes = {"assumed_order": unsure & _differs(values, instants, {"ymd": fits["ymd"]})}
    return ParsedColumn(values, known, notes, evidence)


def _differs(values: Floats, instants: dict[str, Floats], fits: dict[str, Ints]) -> Ints:
    return np.logical_or.reduce([fits[order] & (instants[order] != values) for order in fits])


def _likelier_year_first(parsed: ParsedDates, known: ColumnFormat) -> Ints | bool:
    """Where only that order gives a date near the training table's, as 24/12/01 may."""
    if not known.years or not parsed.short_year.any():
        return False
    first, last = known.years[0] - _NEAR_YEARS, known.years[1] + _NEAR_YEARS
    years = {order: years_of(values) for order, values in parsed.by_order.items()}
    near = {order: (each >= first) & (each <= last) for order, each in years.items()}
    return near["ymd"] & ~near["dmy"] & ~near["mdy"]


def resolve_date_order(evidence: Evidence) -> Resolution:
    assumed, waiting = evidence.details("assumed"), evidence.details("open")
    left = [order for order in waiting if not evidence.count("against", order)]
    for order in assumed if left else assumed + waiting:
        if evidence.count("against", order):
            return Resolution(fault=f"holds {evidence.first('against', order)}, {_misfit(order)}")
    if not waiting:
        return Resolution()
    if len(orders := list(dict.fromkeys(left + assumed))) > 1:
        return Resolution(fault=_fits_both(evidence.first("open", left[0]), *orders[:2]))
    return Resolution(left[0])


def _fits_both(first: str, order: str, other: str) -> str:
    return (
        f"holds dates such as {first}, which are ambiguous: they fit both {_ORDERS[order]} and "
        f"{_ORDERS[other]}. Say which with --date-order {order} or --date-order {other}."
    )


def _misfit(order: str) -> str:
    return (
        f"which does not fit, since the column is read {_ORDERS[order]}. Write all dates in one "
        "order, and name it with --date-order dmy, mdy or ymd."
    )


def _may_be_dates(sample: pa.Array) -> bool:
    if not len(sample) or matches(sample, _TWO_PARTS).mean() < 0.5:
        return False
    instants = np.stack(list(parse_dates(sample).by_order.values()))
    return bool((~np.isnat(instants)).any(axis=0).mean() >= 0.5)
