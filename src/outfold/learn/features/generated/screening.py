"""The test that a generated feature has to pass: it adds to what a probe model predicts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.disclosure import MIN_TARGETS
from outfold.learn.features.generated.cells import cell_means
from outfold.learn.features.target_encoding import inner_folds

# A z-score that hundreds of useless features pass by chance in about 1% of tables.
SIGNIFICANT = 4.0


@dataclass(frozen=True)
class Screen:
    """A fold's training rows, and a sample of them with a probe model's out-of-fold predictions."""

    frame: pd.DataFrame
    # Centred columns that stand for the target.
    targets: Floats
    # The positions of the sample.
    rows: Ints
    predictions: Floats
    seed: int

    @cached_property
    def sample(self) -> pd.DataFrame:
        return self.frame.iloc[self.rows]

    @cached_property
    def sample_targets(self) -> Floats:
        return self.targets[self.rows]

    @cached_property
    def folds(self) -> Ints:
        """For cross-fitting on all training rows."""
        return inner_folds(len(self.frame), self.seed)

    @cached_property
    def sample_folds(self) -> Ints:
        return inner_folds(len(self.sample), self.seed)

    def evidence(self, features: Floats) -> float:
        """The z-score of each feature's partial correlation with its target, given the probe.

        There is a feature for each target, or one for all.
        """
        products = (self._unexplained(features) * self._residuals).sum(axis=1)
        # This variance holds however unevenly the residuals are spread.
        return float(products.sum() / (np.linalg.norm(products) or 1))

    def cell_evidence(self, keys: Ints, min_rows: int = MIN_TARGETS) -> float:
        """For the target encoding of the sample's cells."""
        return self.evidence(cell_means(keys, self.sample_targets, self.sample_folds, min_rows))

    @cached_property
    def _residuals(self) -> Floats:
        return self._unexplained(self.sample_targets)

    def _unexplained(self, values: Floats) -> Floats:
        values, probe = values - values.mean(axis=0), self.predictions
        return values - probe * (values * probe).sum(axis=0) / ((probe**2).sum(axis=0) + 1e-12)
