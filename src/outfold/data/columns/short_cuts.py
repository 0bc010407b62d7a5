"""Columns that are typed already, or that a machine wrote. Each short cut may decline."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Floats, Ints
from outfold.data.columns import durations
from outfold.data.columns.cells import is_numeric, is_text
from outfold.data.columns.dates import NOT_A_TIME, parse_dates
from outfold.data.columns.evidence import Key
from outfold.data.columns.instants import as_instants
from outfold.data.columns.marks import assumed_mark
from outfold.data.columns.numbers import EXACT_BELOW, named_numbers
from outfold.data.columns.outcome import Outcome, Style
from outfold.data.columns.percentages import on_one_scale
from outfold.data.columns.plain import has_fractions, plain_instants, plain_numbers, points_in
from outfold.data.schema import ColumnFormat, Spelling

_UTC_NAMES = ("UTC", "Etc/UTC", "GMT", "Z", "+00:00")


def quick_numbers(
    cells: pa.ChunkedArray,
    given: pa.DataType,
    known: ColumnFormat | None,
    style: Style,
    guessing: bool,
) -> Outcome | None:
    """Its masks cover rows. `given` is the type of the cells before they were simplified."""
    if pa.types.is_duration(given):
        return _durations(_own(cells.to_numpy()), known)
    if is_numeric(cells) and not (guessing and _has_long_integers(cells)):
        values = _floats(cells)
        pointed = not known and pa.types.is_floating(cells.type) and has_fractions(values)
        outcome = Outcome(values, known or _format(pointed, style))
    elif is_text(cells) and (written := _written_numbers(cells, known, style, guessing)):
        outcome = written
    else:
        return None
    if not known or known.unit not in (durations.UNIT, "%"):
        return outcome
    named = np.isin(outcome.values, named_numbers(style.missing))
    values = np.where(named, np.nan, outcome.values)
    if known.unit == "%":
        values, signs = on_one_scale(values, np.array(False), known, style)
    else:
        signs = {("refused", durations.NO_UNIT): np.abs(values) > 0}
    return Outcome(
        np.where(named, outcome.values, values), known, outcome.marks, signs | outcome.signs
    )


def _written_numbers(
    cells: pa.ChunkedArray, known: ColumnFormat | None, style: Style, guessing: bool
) -> Outcome | None:
    in_doubt = not known and style.decimal != "." and (style.decimal or style.points_in_doubt)
    if in_doubt and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    if not (found := plain_numbers(cells, guessing)):
        return None
    values, gaps = found
    if not known:
        pointed = has_fractions(values) or "." in (cells[0].as_py() or "")
        return Outcome(values, _format(pointed, style), {"missing_words": gaps})
    shown, ambiguous = points_in(cells, values)
    if (style.decimal or assumed_mark(".", known, style)) != "." and ambiguous.any():
        return None
    signs: dict[Key, Ints] = {("shows", "."): shown, ("assumed", "."): ambiguous}
    return Outcome(values, known, {"missing_words": gaps}, {} if style.decimal else signs)


def _format(pointed: bool, style: Style) -> ColumnFormat:
    decimal = "." if pointed else None
    return ColumnFormat("number", decimal=decimal, spelling=Spelling(style.separator))


def _durations(seconds: Floats, known: ColumnFormat | None) -> Outcome:
    if not known:
        return Outcome(seconds, ColumnFormat("number", unit=durations.UNIT))
    # A schema without a size was stored by a version that gave durations no unit.
    if known.unit in durations.SECONDS_IN or (not known.unit and known.size is None):
        return Outcome(seconds / durations.SECONDS_IN.get(known.unit, 1), known)
    return Outcome(seconds, known, signs={("refused", durations.NOT_NUMBERS): ~np.isnan(seconds)})


def quick_instants(
    cells: pa.ChunkedArray, given: pa.DataType, known: ColumnFormat | None, style: Style
) -> Outcome | None:
    """Its masks cover rows. `given` is the type of the cells before they were simplified."""
    if pa.types.is_timestamp(cells.type):
        values, zone = _own(cells.to_numpy()), getattr(given, "tz", None)
        offsets = np.array(0.0 if zone else np.nan)
        if zone and zone not in _UTC_NAMES and (not known or known.clock == "dates"):
            local = pc.local_timestamp(cells.cast(pa.timestamp("us", zone))).to_numpy()
            offsets = np.nan_to_num((local - values) / np.timedelta64(1, "m"))
    elif is_text(cells) and (found := plain_instants(cells)):
        values, offsets = _own(found[0]), np.array(0.0 if found[1] else np.nan)
        if found[1] and known and known.clock == "dates":
            return None
        # Training only asks whether there is any offset but zero.
        if found[1] and not known and not _all_in_utc(cells):
            offsets = np.array(1.0)
    else:
        return None
    marks = {}
    if style.missing:
        named = parse_dates(pa.array(style.missing, pa.string())).by_order["ymd"]
        marks["missing_words"] = np.isin(values, named[~np.isnat(named)])
        values[marks["missing_words"]] = NOT_A_TIME
    outcome = as_instants(values, offsets, known, style)
    return replace(outcome, marks=marks | outcome.marks)


def _all_in_utc(cells: pa.ChunkedArray) -> bool:
    endings = ("Z", "+00:00", "+00", "+0000")
    return any(
        all(pc.all(pc.ends_with(part, ending)).as_py() is not False for part in (cells[:9], cells))
        for ending in endings
    )


def _floats(cells: pa.ChunkedArray) -> Floats:
    """Copied once, where a cast followed by taking ownership would copy twice."""
    parts = [chunk.to_numpy(zero_copy_only=False) for chunk in cells.chunks]
    return np.concatenate(parts, dtype=np.float64)


def _own(values: Floats) -> Floats:
    """Arrow lends its memory read-only, and that may be the caller's own DataFrame."""
    return values if values.flags.writeable else values.copy()


def _has_long_integers(cells: pa.ChunkedArray) -> bool:
    if not pa.types.is_integer(cells.type):
        return False
    return any(abs(end or 0) >= EXACT_BELOW for end in pc.min_max(cells).as_py().values())
