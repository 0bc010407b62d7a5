"""Scaling, imputation and one-hot encoding, for the families that need a complete matrix."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.storage import storable
from outfold.learn.features.categories import MAX_CODES, CategoryEncoder
from outfold.learn.features.encoder import Encoded, TableEncoder
from outfold.learn.features.skew import compress, long_tails
from outfold.learn.imputation.registry import IMPUTERS, Imputer

# Standard deviations beyond which an unskewed value stops growing.
_SOFT_LIMIT = 6.0
# Values this close differ by rounding, as the cosines of Thursday and Friday do. Scaled by such a
# spread, any other value would be astronomical.
_ROUNDING = 1e-14
# Where a column has more levels than codes, a rarer level is left to the target encoding. Time
# grows with the square of a one-hot matrix's width.
_MIN_LEVEL_SHARE = 0.01


@storable("dense_transform")
@dataclass(frozen=True)
class DenseTransform:
    """Numbers come first, then missing-value indicators, then one-hot columns."""

    numeric: Ints
    # Numbers with a long right tail become asinh((x - floor) / knee): a logarithm above the knee.
    skewed: Ints
    floor: Floats
    knee: Floats
    soft_limit: float | None
    centre: Floats
    spread: Floats
    imputer: Imputer | None
    with_missing: Ints
    level_columns: Ints
    level_codes: Floats
    level_shares: Floats
    names: tuple[str, ...]
    sources: tuple[str, ...]
    categorical: ClassVar[tuple[int, ...]] = ()

    def transform(self, encoded: Encoded) -> Floats:
        numbers = self._standardised(encoded)
        missing = np.isnan(numbers)
        if missing.any():
            numbers = self.imputer.fill(numbers) if self.imputer else np.where(missing, 0, numbers)
        levels = encoded.values[:, self.level_columns] == self.level_codes
        return np.hstack([numbers, missing[:, self.with_missing], levels - self.level_shares])

    def _standardised(self, encoded: Encoded) -> Floats:
        numbers = encoded.values[:, self.numeric]
        numbers[:, self.skewed] = compress(numbers[:, self.skewed], self.floor, self.knee)
        numbers = (numbers - self.centre) / self.spread
        if self.soft_limit:
            numbers /= np.sqrt(1 + (numbers / self.soft_limit) ** 2)
        return numbers


@dataclass(frozen=True)
class LazyMatrix:
    """Stands in for a dense matrix that is too large to hold. Rows are made when indexed."""

    dense: DenseTransform
    encoded: Encoded

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.encoded.values), len(self.dense.sources)

    def __getitem__(self, rows: Ints | slice) -> Floats:
        # The transform reads only the values.
        return self.dense.transform(replace(self.encoded, values=self.encoded.values[rows]))


def fit_dense(
    encoder: TableEncoder,
    encoded: Encoded,
    unskewed: bool = False,
    imputer: str = "simple",
    seed: int = 0,
) -> DenseTransform:
    """With `unskewed`, right skew is reduced, which suits models that measure distance."""
    values = encoded.values
    least, most = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    varies = most - least > _ROUNDING * np.abs(most)
    varies |= np.isnan(values).any(axis=0) & ~np.isnan(values).all(axis=0)
    varies[list(encoded.categorical)] = False
    numeric = np.flatnonzero(varies)
    numbers = values[:, numeric]
    skewed, floor, knee = long_tails(numbers if unskewed else numbers[:, :0])
    numbers[:, skewed] = compress(numbers[:, skewed], floor, knee)
    with_missing = np.flatnonzero(np.isnan(numbers).any(axis=0))
    spread = np.nanstd(numbers, axis=0)

    levels = [level for column in encoded.categorical for level in _levels(encoder, values, column)]
    columns = np.array([column for column, _, _ in levels], dtype=np.intp)
    codes = np.array([code for _, code, _ in levels], dtype=float)
    dense = DenseTransform(
        numeric=numeric,
        skewed=skewed,
        floor=floor,
        knee=knee,
        soft_limit=_SOFT_LIMIT if unskewed else None,
        centre=np.nanmean(numbers, axis=0),
        spread=np.where(spread > 0, spread, 1),
        imputer=None,
        with_missing=with_missing,
        level_columns=columns,
        level_codes=codes,
        level_shares=(values[:, columns] == codes).mean(axis=0),
        names=(
            *(encoder.names[column] for column in numeric),
            *(f"{encoder.names[column]} is missing" for column in numeric[with_missing]),
            *(name for _, _, name in levels),
        ),
        sources=tuple(encoder.sources[c] for c in (*numeric, *numeric[with_missing], *columns)),
    )
    if not len(with_missing):
        return dense
    return replace(dense, imputer=IMPUTERS[imputer](dense._standardised(encoded), seed))


def _levels(encoder: TableEncoder, values: Floats, column: int) -> list[tuple[int, float, str]]:
    source = encoder.sources[column]
    coder = encoder.coders[source]
    assert isinstance(coder, CategoryEncoder)
    levels = [
        (column, coder.table[position, 0], f"{source} = {coder.levels[position]}")
        for position in np.flatnonzero(~np.isnan(coder.table[:, 0]))
    ]
    if len(coder.levels) > MAX_CODES:
        return [
            each for each in levels if np.mean(values[:, column] == each[1]) >= _MIN_LEVEL_SHARE
        ]
    # With one or two levels and none missing, the first indicator is redundant.
    return levels[1:] if len(levels) <= 2 and not np.isnan(values[:, column]).any() else levels
