"""Columns of words: booleans, categories, free text and identifiers."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Ints
from outfold.core.settings.reading import ColumnType
from outfold.data.columns.cells import (
    GAP_MARKS,
    LETTER,
    Distinct,
    among,
    compatible,
    mask,
    matches,
)
from outfold.data.columns.outcome import Outcome, Style
from outfold.data.schema import ColumnFormat

_FALSE = ("false", "no", "n", "f", "0", "0.0", "falsch", "nein", "faux", "non")
_TRUE = ("true", "yes", "y", "t", "1", "1.0", "wahr", "ja", "vrai", "oui")
# What programs write for a missing word. People's own "None", "n/a" or "-" may mean something.
_MACHINE_GAPS = ("NA", "NaN", "nan", "NULL", "\\N", "#N/A", "<NA>")
# Thai, Japanese and Chinese, which put no spaces between words.
_UNSPACED_SCRIPT = r"[\x{0e00}-\x{0e7f}\x{3040}-\x{30ff}\x{3400}-\x{9fff}]"


def spelling_key(texts: pa.Array) -> pa.Array:
    """What two spellings of one level share, whatever their case, spacing or final period."""
    lower = pc.replace_substring_regex(pc.utf8_lower(compatible(texts)), r"\s\s+|[\t\r\n]", " ")
    return pc.replace_substring_regex(lower, rf"({LETTER})\.$", r"\1")


def read_booleans(
    column: Distinct, known: ColumnFormat | None, style: Style, guessing: bool
) -> Outcome | None:
    if guessing and len(column.texts) > 40:
        return None
    gaps = column.gaps(GAP_MARKS, style.missing)
    filled = ~column.blank & ~gaps
    keys = spelling_key(column.texts)
    sides = [filled & among(keys, _FALSE), filled & among(keys, _TRUE)]
    strays = filled & ~sides[0] & ~sides[1]
    if guessing and (strays.any() or not _is_pair(set(keys.filter(filled).to_pylist()))):
        return None
    levels = known.levels if known else ()
    levels = levels or tuple(
        column.texts[int((column.counts * side).argmax())].as_py() if side.any() else usual
        for side, usual in zip(sides, ("False", "True"), strict=True)
    )
    codes = np.select(sides, [0, 1], -1).astype(np.int8)
    return Outcome(
        pd.Categorical.from_codes(codes[column.codes], pd.Index(levels, dtype="str")),
        ColumnFormat("boolean", levels=levels),
        {
            "missing_words": gaps,
            "respelled": (codes >= 0) & ~among(column.texts, levels),
            "unreadable": strays,
        },
    )


def _is_pair(keys: set[str]) -> bool:
    """A lone F, or an N beside a T, is a letter like any other."""
    letters = {key for key in keys if len(key) == 1 and key.isalpha()}
    if any(len(key) > 1 and key.isalpha() for key in keys):
        return letters <= {"y", "n"} or letters <= {"t", "f"}
    return keys in ({"y", "n"}, {"t", "f"})


def word_type(column: Distinct) -> ColumnType:
    filled = ~column.blank
    cells, distinct = column.cells(filled), int(filled.sum())
    sample = column.texts.take(column.sample(filled))
    if not len(sample):
        return "category"
    spaces = pc.count_substring_regex(sample, r"\s+").to_numpy()
    words = (
        1 + spaces.mean() + pc.count_substring_regex(sample, _UNSPACED_SCRIPT).to_numpy().mean() / 3
    )
    varied = distinct == cells or (distinct > 20 and distinct >= 0.5 * cells)
    if (words >= 3 and varied) or (words >= 5 and distinct > 100):
        return "text"
    if distinct >= max(3, 0.95 * cells) and cells >= 0.5 * len(column.codes):
        return "identifier"
    return "category"


def read_strings(column: Distinct, kind: ColumnType, style: Style) -> Outcome:
    gaps = among(column.texts, _MACHINE_GAPS * (kind == "text") + style.missing)
    texts = pc.if_else(column.blank | gaps, pa.scalar(None, column.texts.type), column.texts)
    return Outcome(
        pd.array(texts.take(column.codes), dtype="str"),
        ColumnFormat(kind),
        {"missing_words": gaps, "trimmed": column.trimmed},
    )


def read_categories(
    column: Distinct, known: ColumnFormat | None, style: Style, guessing: bool
) -> Outcome:
    texts = column.texts
    gaps = among(texts, style.missing)
    if guessing:
        # Beside EU or APAC, NA is a place.
        coded = matches(texts, "^[A-Z]{2,4}$") & ~among(texts, _MACHINE_GAPS)
        gaps |= among(texts, _MACHINE_GAPS[1:] if coded.any() else _MACHINE_GAPS)
    levels = pa.array(known.levels, texts.type) if known else _levels(column, ~column.blank & ~gaps)
    position = _level_of(texts, levels)
    gaps |= (position < 0) & column.gaps(GAP_MARKS)
    absent = column.blank | gaps
    unseen = (position < 0) & ~absent
    new = pc.unique(texts.filter(unseen))
    position[unseen] = len(levels) + pc.index_in(texts.filter(unseen), new).to_numpy()
    names = pa.concat_arrays([levels, new])
    order = pc.sort_indices(names).to_numpy()
    rank = np.append(np.argsort(order), -1).astype(np.min_scalar_type(-len(names) - 1))
    codes = rank[np.where(absent, -1, position)]
    categories = pd.Index(pd.array(names.take(order), dtype="str"))
    return Outcome(
        pd.Categorical.from_codes(codes[column.codes], categories, validate=False),
        known or ColumnFormat("category", levels=tuple(levels.to_pylist())),
        {
            "missing_words": gaps,
            "trimmed": column.trimmed,
            "respelled": ~absent & ~mask(pc.is_in(texts, names)),
            "unseen_level": unseen,
        },
    )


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
