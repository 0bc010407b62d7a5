"""The columns of a wide model that are worth a closer look."""

import numpy as np
import pandas as pd

from outfold.core.stats import sample_positions
from outfold.learn.features.encoder import fit_encoder
from outfold.learn.trained import TrainingResult

_MAX_CELLS = 2_000_000


def shortlist(trained: TrainingResult, most: int, seed: int) -> list[str]:
    """Up to `most` of the columns that the model reads, in the table's order.

    Where there are more, they are those that a few small trees need to mimic its predictions.
    """
    read = set(trained.ensemble.columns)
    columns = [name for name in trained.problem.features.columns if name in read]
    if len(columns) <= most:
        return columns
    import lightgbm

    rng = np.random.default_rng(seed)
    kept = sample_positions(
        len(trained.scored), int(np.clip(_MAX_CELLS // len(columns), 500, 4000)), rng
    )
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
