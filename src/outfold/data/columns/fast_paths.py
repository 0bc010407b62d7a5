"""Fast paths for columns that have a type already, or whose every cell Arrow can cast.

Each gives None where it does not apply. `given` is the cells' type before they were simplified.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Floats, Ints
from outfold.data.columns.base import Key, ParsedColumn, ParseOptions
from outfold.data.columns.cells import MISSING_WORDS, is_numeric, is_text, mask
from outfold.data.columns.dates import NOT_A_TIME, parse_dates
from outfold.data.columns.decimal_marks import assumed_mark
from outfold.data.columns.durations import DURATION, NO_UNIT, typed_durations
from outfold.data.columns.instants import as_instants
from outfold.data.columns.numbers import (
    EXACT_BELOW,
    has_long_integers,
    is_named,
    needs_unit,
    on_one_scale,
)
from outfold.data.memory import POOL
from outfold.data.schema import ColumnFormat, Spelling

_UTC_NAMES = ("UTC", "Etc/UTC", "GMT", "Z", "+00:00")
_WORDS = sorted({spell(word) for word in MISSING_WORDS for spell in (str, str.upper, str.title)})
_MISSING = pa.array([*_WORDS, "NaN"])
# Arrow takes long to fail on many cells, so this many are cast first.
_PROBE = 32
# This many numbers fit the processor's cache.
_PART = 2**15


def fast_numbers(
    cells: pa.ChunkedArray, given: pa.DataType, options: ParseOptions
) -> ParsedColumn | None:
    known = options.known
    if pa.types.is_duration(given):
        return typed_durations(_copied(cells), known)
    if known and needs_unit(known.unit, known):
        return None
    if is_numeric(cells) and not (options.guessing and has_long_integers(cells)):
        values = _copied(cells)
        pointed = not known and pa.types.is_floating(cells.type) and _has_fractions(values)
        parsed = ParsedColumn(values, known or _format(pointed, options))
    elif is_text(cells) and (written := _written_numbers(cells, options)):
        parsed = written
    else:
        return None
    if not known or known.unit not in (DURATION, "%"):
        return parsed
    named = is_named(parsed.values, options.missing, given)
    values = np.where(named, np.nan, parsed.values)
    if known.unit == "%":
        values, evidence = on_one_scale(values, np.array(False), known, options)
    else:
        evidence = {("refused", NO_UNIT): np.abs(values) > 0}
    values = np.where(named, parsed.values, values)
    return replace(parsed, values=values, evidence=evidence | parsed.evidence)


def _written_numbers(cells: pa.ChunkedArray, options: ParseOptions) -> ParsedColumn | None:
    known = options.known
    in_doubt = not known and options.decimal != "." and (options.decimal or options.points_in_doubt)
    if in_doubt and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    try:
        _as_floats(cells.slice(0, _PROBE))
        values, notes = _copied(cells, cast=_as_floats), {}
    except pa.ArrowInvalid:
        return None
    if np.count_nonzero(absent := np.isnan(values)) > cells.null_count:
        notes["missing_words"] = absent & mask(cells.is_valid())
    if not known:
        fractions = _has_fractions(values)
        if options.guessing and not fractions and _may_be_codes(cells, values):
            return None
        pointed = fractions or "." in (cells[0].as_py() or "")
        return ParsedColumn(values, _format(pointed, options), notes)
    # Cells such as 1.234 could have a separator of thousands.
    if (ambiguous := _has_byte(cells, ".", -4, 5)).any():
        ambiguous &= ((sizes := np.abs(values)) >= 1) & (sizes < 1000)
    if (options.decimal or assumed_mark(".", known, options)) != "." and ambiguous.any():
        return None
    shown = (np.floor(values) < values) & ~ambiguous
    evidence: dict[Key, Ints] = {("shows", "."): shown, ("assumed", "."): ambiguous}
    return ParsedColumn(values, known, notes, {} if options.decimal else evidence)


def _as_floats(cells: pa.Array) -> pa.Array:
    """Raises ArrowInvalid unless each cell is a plain number or a missing-value word."""
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64())
    words = pc.is_in(cells, _MISSING.cast(cells.type))
    return pc.if_else(words, pa.scalar(None, cells.type), cells).cast(pa.float64())


def _has_byte(cells: pa.ChunkedArray, byte: str, at: int, least: int) -> Ints:
    """Which cells of `least` bytes or more have this one at `at`. Far quicker than a regex."""
    kind, parts = "int64" if pa.types.is_large_string(cells.type) else "int32", []
    for chunk in filter(len, cells.chunks):
        _, offsets, data = chunk.buffers()
        ends = np.frombuffer(offsets, kind, chunk.offset + len(chunk) + 1)[chunk.offset :]
        places = (ends[1:] if at < 0 else ends[:-1]) + at
        found = np.frombuffer(data or b"\0", np.uint8).take(places, mode="clip") == ord(byte)
        parts.append(found & (np.diff(ends) >= least))
    return np.concatenate(parts)


def _may_be_codes(cells: pa.ChunkedArray, values: Floats) -> bool:
    """Whether whole numbers would lose digits: zeros in front, or more than a float can hold."""
    if max(np.fmax.reduce(values), -np.fmin.reduce(values)) >= EXACT_BELOW:
        return True
    padded = _has_byte(cells, "0", 0, 2)
    return bool(padded.any() and pc.any(pc.utf8_is_digit(cells.filter(padded))).as_py())


def _has_fractions(values: Floats) -> bool:
    parts = (values[at : at + _PART] for at in range(0, len(values), _PART))
    return any(bool((np.floor(part) < part).any()) for part in parts)


def _format(pointed: bool, options: ParseOptions) -> ColumnFormat:
    decimal = "." if pointed else None
    return ColumnFormat("number", decimal=decimal, spelling=Spelling(options.separator))


def fast_instants(
    cells: pa.ChunkedArray, given: pa.DataType, options: ParseOptions
) -> ParsedColumn | None:
    known = options.known
    if pa.types.is_timestamp(cells.type):
        values, zone = _copied(cells, "datetime64[us]"), getattr(given, "tz", None)
        offsets = np.array(0.0 if zone else np.nan)
        if zone and zone not in _UTC_NAMES and (not known or known.clock == "dates"):
            local = pc.local_timestamp(cells.cast(pa.timestamp("us", zone))).to_numpy()
            offsets = np.nan_to_num((local - values) / np.timedelta64(1, "m"))
    elif is_text(cells) and (cast := _iso_instants(cells)):
        values, zone = _copied(cast, "datetime64[us]"), cast.type.tz
        if zone and known and known.clock == "dates":
            return None
        # Training only asks whether there is any offset but zero.
        offsets = np.array(float(not known and not _all_in_utc(cells)) if zone else np.nan)
    else:
        return None
    notes = {}
    if options.missing:
        named = parse_dates(pa.array(options.missing, pa.string())).by_order["ymd"]
        notes["missing_words"] = np.isin(values, named[~np.isnat(named)])
        values[notes["missing_words"]] = NOT_A_TIME
    parsed = as_instants(values, offsets, options)
    return replace(parsed, notes=notes | parsed.notes)


def _iso_instants(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """ISO 8601, either all with a zone or all without."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            cells.slice(0, _PROBE).cast(kind)
            return cells.cast(kind)
    return None


def _all_in_utc(cells: pa.ChunkedArray) -> bool:
    endings = ("Z", "+00:00", "+00", "+0000")
    return any(
        all(pc.all(pc.ends_with(part, ending)).as_py() is not False for part in (cells[:9], cells))
        for ending in endings
    )


def _copied(
    cells: pa.ChunkedArray,
    dtype: str = "float64",
    cast: Callable[[pa.Array], pa.Array] = lambda chunk: chunk,
) -> Floats:
    """A writable copy, made in the cells' pool so that it reuses the memory of freed cells.

    A chunk at a time is cast, since fresh memory for a whole column costs as much as the cast.
    """
    values, at = np.frombuffer(pa.allocate_buffer(8 * len(cells), POOL), dtype), 0
    for chunk in cells.chunks:
        values[at : at + len(chunk)] = cast(chunk).to_numpy(zero_copy_only=False)
        at += len(chunk)
    return values
