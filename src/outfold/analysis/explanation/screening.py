"""Feature screening for a wide model, by the split gain of a small surrogate booster."""

import numpy as np
import pandas as pd

from outfold.core.stats import sample_positions
from outfold.learn.features.encoder import fit_encoder
from outfold.learn.trained import TrainingResult

_MAX_CELLS = 2_000_000  # bounds the time of the fit


def screen_features(trained: TrainingResult, most: int, seed: int) -> list[str]:
    """The `most` columns that best reproduce the model's predictions, in the table's order."""
    read = set(trained.ensemble.columns)
    columns = [name for name in trained.problem.features.columns if name in read]
    if len(columns) <= most:
        return columns
    import lightgbm

    rows = int(np.clip(_MAX_CELLS // len(columns), 500, 4000))
    kept = sample_positions(len(trained.scored), rows, seed)
    frame = trained.problem.features.take(trained.scored[kept])[columns]
    encoder, encoded = fit_encoder(frame, seed)
    predictions = trained.held_out[kept]
    outputs = np.argsort(-predictions.var(axis=0))[: 1 if predictions.shape[1] <= 2 else 8]
    settings = {
        "num_leaves": 8,
        "learning_rate": 0.2,
        "min_data_in_leaf": int(np.clip(len(kept) // 10, 1, 10)),
        "feature_fraction": 0.5,
        "feature_pre_filter": False,
        "max_bin": 15,
        "force_col_wise": True,
        "num_threads": 1,
        "seed": seed,
        "verbosity": -1,
    }
    data = lightgbm.Dataset(encoded.values, np.zeros(len(kept)), params=settings).construct()
    gains = np.zeros(len(encoder.sources))
    for output in outputs:
        centred = predictions[:, output] - predictions[:, output].mean()
        data.set_label(centred / (np.ptp(predictions) or 1))
        booster = lightgbm.train(settings, data, max(40 // len(outputs), 8))
        gains += booster.feature_importance("gain")
    totals = pd.Series(gains).groupby(list(encoder.sources), sort=False).sum()
    chosen = set(totals.nlargest(most).index)
    return [name for name in columns if name in chosen]
