"""The century of a two-digit year. Training chooses it, so that later rows cannot move it."""

import re
from datetime import date

import numpy as np

from outfold.core.arrays import Ints
from outfold.data.columns.dates import POSIX_LAST_YEAR

_BIRTH_NAME = re.compile(r"(?i)birth|(^|[\W_])(dob|born)($|[\W_])|geburt|naissance|nacimiento")
# Two-digit years from this long ago to this far ahead are ordinary. Others get a warning.
_YEARS_BACK, _YEARS_AHEAD = 50, 10


def learn_years(name: str, digits: Ints) -> tuple[int, int]:
    """The first and last year that a training column's two-digit years stand for."""
    this_year, digits = date.today().year, np.unique(digits)
    if _BIRTH_NAME.search(name):
        years = this_year - (this_year - digits) % 100
        return int(years.min()), int(years.max())
    # The years are taken to be one stretch, which starts after the longest run of unused ones.
    unused = np.diff(digits, prepend=digits[-1] - 100)
    first, span = 2000 + int(digits[unused.argmax()]), 100 - int(unused.max())
    if first + span / 2 > POSIX_LAST_YEAR:
        first -= 100
    return first, first + span


def last_year(years: tuple[int, int] | None) -> int:
    """The end of the hundred years around those of training."""
    return max(sum(years) // 2 + 50, years[1]) if years else POSIX_LAST_YEAR


def in_doubt(name: str, years: Ints, trained: tuple[int, int] | None) -> Ints:
    """Which of the years that were written with two digits may well be of another century."""
    if trained:
        first, last = trained[0] - _YEARS_AHEAD, trained[1] + _YEARS_AHEAD
        return (years < first) | (years > last) | (years - 100 >= trained[0])
    this_year = date.today().year
    if _BIRTH_NAME.search(name):
        return years > this_year
    return (years < this_year - _YEARS_BACK) | (years > this_year + _YEARS_AHEAD)
