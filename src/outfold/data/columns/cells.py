"""Cells as Arrow arrays: from Python objects, as text, and reduced to their distinct values."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Sequence, Set
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Ints
from outfold.data.formulas import restored
from outfold.data.limits import MAX_CELL_BYTES, oversized_cell
from outfold.data.notes import MAX_ROWS

# Missing values beside true and false. Among words they may be real values.
MISSING_MARKERS = frozenset(
    {"na", "n/a", "n.a.", "n.a", "nan", "nat", "null", "(null)", "<na>", "\\n", "(blank)"}
    | {"?", "??", "-", "--", "---", "–", "—", ".", "..", "...", "*", "_"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# Among numbers and dates these are missing values too.
MISSING_WORDS = MISSING_MARKERS | {
    "none",
    "nil",
    "missing",
    "unknown",
    "undefined",
    "not available",
}

# Up to this many values, each in this many rows on average, may be the names of levels.
FEW_LEVELS, _ROWS_PER_LEVEL = 12, 3
# A guessed type may leave this share of the cells unparsed. More, and the guess is likely wrong.
_MAX_UNPARSED_SHARE = 0.1

# Near enough to a letter. The exact class, \pL, takes milliseconds to compile at every call.
LETTER = r"[^\x00-\x40\x5b-\x60\x7b-\x7f]"

_PADDING = " \t\r\n\v\f\0\u200b\ufeff"
# Enough cells to tell what most of a column holds.
_SAMPLE = 500
_NOT_TEXT = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufffd]")
_THREE_DECIMALS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_numeric(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


def mask(condition: pa.Array | pa.ChunkedArray) -> Ints:
    """An Arrow condition as a NumPy mask, false where it is null."""
    known = condition.fill_null(False) if condition.null_count else condition
    return known.to_numpy(zero_copy_only=False)


def matches(texts: pa.Array | pa.ChunkedArray, pattern: str) -> Ints:
    return mask(pc.match_substring_regex(texts, pattern))


def captured(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Each named group of the pattern, as "" where it did not match."""
    found = pc.extract_regex(texts, pattern)
    return {f.name: each.fill_null("") for f, each in zip(found.type, found.flatten(), strict=True)}


def among(texts: pa.Array, words: Collection[str]) -> Ints:
    if not words:
        return np.zeros(len(texts), dtype=bool)
    return mask(pc.is_in(texts, pa.array(list(words), texts.type)))


def from_objects(values: Sequence[Any]) -> pa.Array:
    """Python objects in their own type where they share one, and otherwise as text."""
    kinds = {type(value) for value in values} - {type(None)}
    if kinds & {datetime, pd.Timestamp}:
        zoned = {each.tzinfo is not None for each in values if isinstance(each, datetime)}
        if len(zoned) > 1:
            return spelled(values)
    # Arrow would read a mix of other kinds as its first one, cutting the time from a datetime.
    if (len(kinds) <= 1 and pd.Interval not in kinds) or kinds == {int, float}:
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError, ValueError):
            pass
    return spelled(values)


def spelled(values: Sequence[Any]) -> pa.Array:
    return pa.array([_spell(value) for value in values], pa.large_string())


def _spell(value: Any) -> str | None:
    match value:
        case str():
            return value.encode(errors="replace").decode()
        case float() | np.floating():
            if math.isnan(value):
                return None
            text = str(int(value) if value.is_integer() and math.fabs(value) < 2**53 else value)
            # A real 1.234 among cells of text must never be taken for a thousand and more.
            return text + "0" if _THREE_DECIMALS.fullmatch(text) else text
        case _ if value is None or value is pd.NA or value is pd.NaT:
            return None
        case datetime() | date():
            return value.isoformat()
        case bytes():
            # Packed keys are written as PostgreSQL writes them, so that trimming merges none.
            text = value.decode(errors="replace")
            return "\\x" + value.hex() if _NOT_TEXT.search(text) or text.isspace() else text
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def simplified(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The same cells as text, numbers, booleans or timestamps, whatever type they came in."""
    kind, types = cells.type, pa.types
    if types.is_dictionary(kind):
        return simplified(cells.cast(kind.value_type))
    if types.is_null(kind) or types.is_string_view(kind):
        return cells.cast(pa.large_string())
    if types.is_float16(kind):
        return cells.cast(pa.float32())
    if types.is_decimal(kind):
        # Through text, which keeps every digit of a long code and rounds as a CSV file would.
        text = cells.cast(pa.large_string())
        return text.cast(pa.float64()) if kind.scale else text
    if types.is_date(kind) or types.is_timestamp(kind):
        return cells.cast(pa.timestamp("us"), safe=False)
    if types.is_duration(kind):
        return pc.divide(cells, pa.scalar(1, pa.duration("s")))
    if is_text(cells) or is_numeric(cells) or types.is_boolean(kind):
        return cells
    return pa.chunked_array([spelled(cells.to_pylist())])


def as_text(cells: pa.Array) -> pa.Array:
    """Simplified cells as a CSV file would spell them, with 7.0 as 7."""
    if pa.types.is_boolean(cells.type):
        cells = pc.if_else(cells, "True", "False")
    elif pa.types.is_floating(cells.type):
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))
        digits = pc.if_else(whole, cells, None).cast(pa.int64()).cast(pa.string())
        cells = pc.coalesce(digits, pc.if_else(pc.is_nan(cells), None, cells).cast(pa.string()))
    elif pa.types.is_timestamp(cells.type):
        cells = pc.replace_substring_regex(cells.cast(pa.string()), r"( 00:00:00)?\.0+$", "")
    return cells.cast(pa.large_string())


def texts_of(column: pa.ChunkedArray) -> pa.Array:
    return as_text(simplified(column).combine_chunks()).fill_null("")


def beyond_ascii(texts: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """Apply a Python function to the texts, usually few, that are not plain ASCII."""
    foreign = pc.invert(pc.string_is_ascii(texts))
    if not pc.any(foreign).as_py():
        return texts
    changed = [change(text) for text in texts.filter(foreign).to_pylist()]
    return pc.replace_with_mask(texts, foreign, pa.array(changed, texts.type))


def compatible(texts: pa.Array) -> pa.Array:
    """Full-width letters and digits, thin spaces and the like, in their ordinary forms."""
    return beyond_ascii(texts, lambda text: unicodedata.normalize("NFKC", text))


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def cell_in_row(text: str, position: int) -> str:
    return f"{text[:40]!r} in row {position + 1:,}"


@dataclass(frozen=True)
class Distinct:
    """A column as its distinct spellings, so that the work on text is done once for each."""

    name: str
    # Trimmed, with "" for a blank. Trimming can make two of them equal.
    texts: pa.Array
    counts: Ints
    # For each row, the position of its spelling.
    codes: Ints
    trimmed: Ints
    blank: Ints

    @classmethod
    def of(cls, name: str, cells: pa.ChunkedArray, repeating: bool = True) -> Self:
        """Where cells are not `repeating`, each stands for itself, which spares hashing them."""
        if repeating:
            chunks = pc.dictionary_encode(cells, null_encoding="encode").chunks
            codes = np.concatenate([chunk.indices.to_numpy() for chunk in chunks], dtype=np.intp)
            values = chunks[-1].dictionary
        else:
            codes, values = np.arange(len(cells)), cells.combine_chunks()
        given = as_text(values).fill_null("")
        if pc.max(pc.binary_length(given)).as_py() > MAX_CELL_BYTES:
            raise oversized_cell(f"Column {name!r}")
        texts = beyond_ascii(restored(pc.utf8_trim(given, _PADDING)), _composed)
        counts = np.bincount(codes, minlength=len(texts))
        trimmed, blank = mask(pc.not_equal(texts, given)), mask(pc.equal(texts, ""))
        return cls(name, texts, counts, codes, trimmed, blank)

    def cells(self, chosen: Ints) -> int:
        """How many rows have one of the chosen spellings."""
        return int(self.counts[chosen].sum())

    def has(self, part: str) -> Ints:
        return mask(pc.match_substring(self.texts, part))

    def too_many(self, unparsed: Ints, filled: Ints) -> bool:
        return self.cells(unparsed) > _MAX_UNPARSED_SHARE * self.cells(filled)

    def like_levels(self, chosen: Ints) -> bool:
        return bool(chosen.sum() <= min(FEW_LEVELS, self.cells(chosen) / _ROWS_PER_LEVEL))

    def spellings(self, chosen: Ints) -> tuple[str, ...]:
        return tuple(self.texts.take(np.flatnonzero(chosen)[:MAX_ROWS]).to_pylist())

    def first(self, chosen: Ints) -> str:
        """The first chosen cell and its row, for a message."""
        row = int(chosen[self.codes].argmax())
        return cell_in_row(self.texts[self.codes[row]].as_py(), row)

    def split(self, exact: Collection[str], words: Set[str] = MISSING_WORDS) -> tuple[Ints, Ints]:
        """Masks of the missing values (`words` in any case, or `exact`) and of the filled cells."""
        missing = among(pc.ascii_lower(self.texts), words) | among(self.texts, exact)
        return missing, ~self.blank & ~missing

    def sample(self, chosen: Ints) -> pa.Array:
        """The chosen spellings of rows spread evenly over the column."""
        codes = self.codes[:: max(1, len(self.codes) // _SAMPLE)]
        codes = codes[chosen[codes]]
        return self.texts.take(codes if len(codes) >= 20 else np.flatnonzero(chosen)[:_SAMPLE])
