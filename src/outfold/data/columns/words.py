"""Columns of words: booleans, categories, free text and identifiers."""

from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Ints
from outfold.core.settings.data import ColumnType
from outfold.data.columns.base import ParsedColumn, ParseOptions
from outfold.data.columns.cells import (
    LETTER,
    MISSING_MARKERS,
    Distinct,
    among,
    compatible,
    mask,
    matches,
)
from outfold.data.schema import ColumnFormat

_FALSE = ("false", "no", "n", "f", "0", "0.0", "falsch", "nein", "faux", "non")
_TRUE = ("true", "yes", "y", "t", "1", "1.0", "wahr", "ja", "vrai", "oui")
# What programs write for a missing word. People's own "None", "n/a" or "-" may mean something.
_MACHINE_MISSING = ("NA", "NaN", "nan", "NULL", "\\N", "#N/A", "<NA>")
# An identifier is this distinct, which allows for a few duplicate rows.
_IDENTIFIER_SHARE = 0.95
# Thai, Japanese and Chinese, which put no spaces between words.
_UNSPACED_SCRIPT = r"[\x{0e00}-\x{0e7f}\x{3040}-\x{30ff}\x{3400}-\x{9fff}]"


def spelling_key(texts: pa.Array) -> pa.Array:
    """What two spellings of one level share, whatever their case, spacing or final period."""
    lower = pc.replace_substring_regex(pc.utf8_lower(compatible(texts)), r"\s\s+|[\t\r\n]", " ")
    return pc.replace_substring_regex(lower, rf"({LETTER})\.$", r"\1")


def read_booleans(column: Distinct, options: ParseOptions) -> ParsedColumn | None:
    if options.guessing and len(column.texts) > 40:
        return None
    missing, filled = column.split(options.missing, MISSING_MARKERS)
    keys = spelling_key(column.texts)
    sides = [filled & among(keys, _FALSE), filled & among(keys, _TRUE)]
    unparsed = filled & ~sides[0] & ~sides[1]
    if options.guessing and (unparsed.any() or not _is_pair(set(keys.filter(filled).to_pylist()))):
        return None
    levels = (options.known and options.known.levels) or tuple(
        column.texts[int((column.counts * side).argmax())].as_py() if side.any() else usual
        for side, usual in zip(sides, ("False", "True"), strict=True)
    )
    codes = np.select(sides, [0, 1], -1).astype(np.int8)
    values = pd.Categorical.from_codes(codes.take(column.codes), dtype=_boolean_dtype(levels))
    respelled = (codes >= 0) & ~among(column.texts, levels)
    notes = {"missing_words": missing, "respelled": respelled, "unreadable": unparsed}
    return ParsedColumn(values, ColumnFormat("boolean", levels=levels), notes)


@lru_cache(maxsize=64)
def _boolean_dtype(levels: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(levels, dtype="str"))


def is_boolean(column: pd.Series) -> bool:
    """Whether a typed column's levels are a spelling of false and then one of true."""
    if not isinstance(column.dtype, pd.CategoricalDtype) or len(column.cat.categories) != 2:
        return False
    false, true = spelling_key(pa.array(column.cat.categories.astype(str).tolist())).to_pylist()
    return false in _FALSE and true in _TRUE


def _is_pair(keys: set[str]) -> bool:
    """A lone F, or an N beside a T, is a letter like any other."""
    letters = {key for key in keys if len(key) == 1 and key.isalpha()}
    if any(len(key) > 1 and key.isalpha() for key in keys):
        return letters <= {"y", "n"} or letters <= {"t", "f"}
    return keys in ({"y", "n"}, {"t", "f"})


def word_type(column: Distinct) -> ColumnType:
    filled = ~column.blank
    cells, distinct = column.cells(filled), int(filled.sum())
    sample = column.sample(filled)
    if not len(sample):
        return "category"
    spaces = pc.count_substring_regex(sample, r"\s+").to_numpy()
    unspaced = pc.count_substring_regex(sample, _UNSPACED_SCRIPT).to_numpy()
    words = 1 + spaces.mean() + unspaced.mean() / 3
    varied = distinct == cells or (distinct > 20 and distinct >= 0.5 * cells)
    if (words >= 3 and varied) or (words >= 5 and distinct > 100):
        return "text"
    if distinct >= max(3, _IDENTIFIER_SHARE * cells) and cells >= 0.5 * len(column.codes):
        return "identifier"
    return "category"


def read_words(column: Distinct, kind: ColumnType, options: ParseOptions) -> ParsedColumn:
    if kind == "category":
        return _read_categories(column, options)
    texts = column.texts
    missing = among(texts, _MACHINE_MISSING * (kind == "text") + options.missing)
    if (absent := column.blank | missing).any():
        texts = pc.if_else(absent, pa.scalar(None, texts.type), texts)
    # Where no cell repeats, the spellings are the rows.
    texts = texts.take(column.codes) if len(texts) < len(column.codes) else texts
    notes = {"missing_words": missing, "trimmed": column.trimmed}
    return ParsedColumn(pd.array(texts, dtype="str"), ColumnFormat(kind), notes)


def _read_categories(column: Distinct, options: ParseOptions) -> ParsedColumn:
    texts, known = column.texts, options.known
    missing = among(texts, options.missing)
    if options.guessing:
        # Beside EU or APAC, NA is a place.
        coded = matches(texts, "^[A-Z]{2,4}$") & ~among(texts, _MACHINE_MISSING)
        missing |= among(texts, _MACHINE_MISSING[1:] if coded.any() else _MACHINE_MISSING)
    levels = known.levels if known else tuple(_levels(column, ~column.blank & ~missing).to_pylist())
    names, rank, dtype = (_known_coding if known else _coding)(levels)
    position = _level_of(texts, names)
    missing |= (position < 0) & column.split((), MISSING_MARKERS)[0]
    absent = column.blank | missing
    if (unseen := (position < 0) & ~absent).any():
        new = texts.filter(unseen).dictionary_encode()
        position[unseen] = len(levels) + new.indices.to_numpy()
        names, rank, dtype = _coding(levels + tuple(new.dictionary.to_pylist()))
    codes = rank[np.where(absent, -1, position)].take(column.codes)
    notes = {
        "missing_words": missing,
        "trimmed": column.trimmed,
        "respelled": mask(pc.not_equal(texts, names.take(pa.array(position, mask=absent)))),
        "unseen_level": unseen,
    }
    values = pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
    return ParsedColumn(values, known or ColumnFormat("category", levels=levels), notes)


def _coding(levels: tuple[str, ...]) -> tuple[pa.Array, Ints, pd.CategoricalDtype]:
    """The levels, each one's code in sorted order followed by -1 for missing, and the dtype."""
    names = pa.array(levels, pa.large_string())
    order = pc.sort_indices(names).to_numpy()
    rank = np.append(np.argsort(order), -1).astype(np.min_scalar_type(-len(names) - 1))
    return names, rank, pd.CategoricalDtype(pd.Index(pd.array(names.take(order), dtype="str")))


# Every batch of a file needs the same codings, which take longer to make than to use.
_known_coding = lru_cache(maxsize=64)(_coding)


def _levels(column: Distinct, filled: Ints) -> pa.Array:
    """The commonest spelling of each level, the commonest level first."""
    spellings = column.texts.filter(filled).dictionary_encode()
    texts = spellings.dictionary
    counts = np.bincount(spellings.indices.to_numpy(), column.counts[filled], len(texts))
    ranked = pa.table({"count": counts, "text": texts})
    order = pc.sort_indices(ranked, [("count", "descending"), ("text", "ascending")]).to_numpy()
    texts, counts = texts.take(order), counts[order]
    keys = spelling_key(texts)
    leader = pc.index_in(keys, keys).to_numpy()
    # In short codes, such as the genotypes AA, Aa and aa, a common second spelling is deliberate.
    deliberate = matches(texts, r"^.{1,2}$|^\S*\d\S*$") & (counts >= 0.1 * counts[leader])
    return texts.filter((leader == np.arange(len(texts))) | deliberate)


def _level_of(texts: pa.Array, levels: pa.Array) -> Ints:
    """The position of each text's level, or -1."""
    position = pc.index_in(texts, levels).fill_null(-1).to_numpy().astype(np.int64)
    for key, only_unique in ((spelling_key, False), (_number_key, True)):
        lost = np.flatnonzero((position < 0) & ~among(texts, [""]))
        if not len(lost):
            break
        wanted, keys = key(texts.take(lost)), key(levels)
        found = pc.index_in(wanted, keys).fill_null(-1).to_numpy()
        if only_unique:
            last = len(keys) - 1 - pc.index_in(wanted, keys[::-1]).fill_null(-1).to_numpy()
            # 7 may be a 007 that lost its zeros on the way, but 007 is not another way to write 7.
            found = np.where((found == last) & ~matches(texts.take(lost), r"^0\d"), found, -1)
        position[lost] = found
    return position


def _number_key(texts: pa.Array) -> pa.Array:
    """What is left of a code that has been through a program which took it for a number."""
    bare = pc.replace_substring_regex(texts, r"^0*(\d+)(?:\.0*)?$", r"\1")
    return pc.replace_substring_regex(bare, r"^(-?\d+\.\d*[1-9])0+$", r"\1")
