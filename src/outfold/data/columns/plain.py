"""Short cuts for columns that a machine wrote. Each declines unless every cell is plain."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Floats, Ints
from outfold.data.columns.cells import GAP_WORDS, in_parts, mask
from outfold.data.columns.numbers import EXACT_BELOW

_GAPS = sorted({spell(word) for word in GAP_WORDS for spell in (str, str.upper, str.title)})
_GAP_SET = pa.array([*_GAPS, "NaN"])
_PROBE = 32


def plain_numbers(cells: pa.ChunkedArray, guessing: bool) -> tuple[Floats, Ints] | None:
    """The values, and a mask of the words that mark gaps."""
    if _cast(cells.slice(0, _PROBE), pa.float64()) is None:
        return None
    values = np.empty(len(cells))
    gaps = np.zeros(len(cells), dtype=bool)
    start, worded = 0, False
    for chunk in cells.chunks:
        if (cast := _cast(chunk, pa.float64(), worded)) is None:
            return None
        part = values[start : start + len(chunk)]
        part[:] = cast.to_numpy(zero_copy_only=False)
        if np.count_nonzero(absent := np.isnan(part)) > chunk.null_count:
            gaps[start : start + len(chunk)] = absent & mask(chunk.is_valid())
        worded = cast.null_count > chunk.null_count
        start += len(chunk)
    if guessing and _may_be_codes(cells, values):
        return None
    return values, gaps


def points_in(cells: pa.ChunkedArray, values: Floats) -> tuple[Ints, Ints]:
    """Among plain numbers, those that show a decimal point, and those written like 1.234."""
    shown, ambiguous = np.zeros((2, len(cells)), dtype=bool)
    start = 0
    for chunk in cells.chunks:
        rows = slice(start, start := start + len(chunk))
        _, offsets, data = chunk.buffers()
        if not len(chunk) or not data:
            continue
        # A regular expression would take longer than reading the numbers did.
        kind = np.int64 if pa.types.is_large_string(chunk.type) else np.int32
        ends = np.frombuffer(offsets, kind, chunk.offset + len(chunk) + 1)[chunk.offset :]
        points = np.frombuffer(data, np.uint8)[: ends[-1]][ends[0] :] == ord(".")
        if points.any():
            part, fourth_last = values[rows], ends[1:] - (ends[0] + 4)
            like = points.take(fourth_last, mode="clip") & (fourth_last > ends[:-1] - ends[0])
            if like.any():
                sizes = np.abs(part)
                ambiguous[rows] = like & (sizes >= 1) & (sizes < 1000)
            shown[rows] = (np.floor(part) < part) & ~ambiguous[rows]
    return shown, ambiguous


def plain_instants(cells: pa.ChunkedArray) -> tuple[Floats, bool] | None:
    """ISO 8601, either all with a zone or all without, and which of the two."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            # Arrow takes long to fail on many cells, so a few go first.
            cells.slice(0, _PROBE).cast(kind)
            return cells.cast(kind).to_numpy(), bool(kind.tz)
        except pa.ArrowInvalid:
            continue
    return None


def has_fractions(values: Floats) -> bool:
    return any(bool((np.floor(part) < part).any()) for part in in_parts(values))


def _cast(cells: pa.Array, kind: pa.DataType, worded: bool = False) -> pa.Array | None:
    try:
        if worded:
            gaps = pc.is_in(cells, _GAP_SET.cast(cells.type))
            cells = pc.if_else(gaps, pa.scalar(None, cells.type), cells)
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None if worded else _cast(cells, kind, worded=True)


def _may_be_codes(cells: pa.ChunkedArray, values: Floats) -> bool:
    if has_fractions(values):
        return False
    if max(np.fmax.reduce(values), -np.fmin.reduce(values)) >= EXACT_BELOW:
        return True
    padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 1))
    return bool(pc.any(pc.utf8_is_digit(cells.filter(padded))).as_py())
