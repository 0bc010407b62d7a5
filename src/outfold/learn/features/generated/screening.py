"""The test that a generated feature has to pass: it adds to what a probe model predicts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats

# A z-score that hundreds of useless features pass by chance in about 1% of tables.
SIGNIFICANT = 4.0


@dataclass(frozen=True)
class Screen:
    """A fold's training rows, and a sample of them with a probe model's out-of-fold predictions."""

    frame: pd.DataFrame
    # Centred columns that stand for the target.
    targets: Floats
    sample: pd.DataFrame
    sample_targets: Floats
    predictions: Floats
    seed: int

    def evidence(self, features: Floats) -> float:
        """The z-score of each feature's partial correlation with its target, given the probe.

        There is a feature for each target, or one for all. Further columns are ignored.
        """
        both = features[:, : self.targets.shape[1]], self.sample_targets
        products = np.multiply(*map(self._unexplained, both)).sum(axis=1)
        # This variance holds however unevenly the residuals are spread.
        return float(products.sum() / (np.linalg.norm(products) or 1))

    def _unexplained(self, values: Floats) -> Floats:
        values, probe = values - values.mean(axis=0), self.predictions
        return values - probe * (values * probe).sum(axis=0) / ((probe**2).sum(axis=0) + 1e-12)
