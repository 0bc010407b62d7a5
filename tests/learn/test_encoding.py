import numpy as np
import pandas as pd
from simulated import TARGETS

from outfold.core.problem import Problem
from outfold.learn.features.dense import fit_dense
from outfold.learn.features.encoder import fit_encoder
from outfold.learn.models.probe_model import fit_probe_model


def explained(frame, y, train):
    problem = Problem.of(frame, y, TARGETS["regression"])
    predictions = fit_probe_model(problem.take(np.arange(train))).predict(frame[train:])
    return 1 - np.mean((y[train:] - predictions[:, 0]) ** 2) / y.var()


def test_thousands_of_levels_are_learnt_in_a_narrow_matrix():
    random = np.random.default_rng(0)
    level = random.integers(5000, size=30_000)
    frame = pd.DataFrame({"shop": pd.Categorical(level.astype(str))})
    y = random.normal(size=5000)[level] + random.normal(0, 0.3, 30_000)
    assert explained(frame, y, 25_000) > 0.75
    assert len(fit_dense(*fit_encoder(frame)).names) < 100


def test_a_training_row_cannot_read_its_own_target_from_its_level():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"code": pd.Categorical(np.arange(2000).astype(str))})
    problem = Problem.of(frame, random.normal(size=2000), TARGETS["regression"])
    encoder, encoded = fit_encoder(frame, 0, problem)
    assert not encoded.values[:, encoder.names.index("code (mean target 1)")].any()


def test_words_of_free_text_predict():
    random = np.random.default_rng(0)
    y = random.integers(2, size=600) * 1.0
    filler = random.choice([f"word{n}" for n in range(300)], (600, 8))
    notes = [
        " ".join([*words, ("awful", "superb")[int(v)]]) for words, v in zip(filler, y, strict=True)
    ]
    assert explained(pd.DataFrame({"note": notes}), y, 400) > 0.8


def test_the_weekday_and_hour_of_later_instants_predict():
    when = pd.Series(pd.date_range("2024-01-01", periods=1500, freq="5h"))
    y = 2.0 * (when.dt.day_of_week >= 5) + np.sin(2 * np.pi * when.dt.hour / 24)
    assert explained(pd.DataFrame({"when": when}), y.to_numpy(), 1000) > 0.9


def test_gaps_and_new_levels_become_finite_numbers():
    def frame(size, colour, when):
        return pd.DataFrame(
            {"size": size, "colour": pd.Categorical(colour), "when": pd.to_datetime(when)}
        )

    encoder, encoded = fit_encoder(
        frame([1.0, 2, 90], list("aab"), ["2020-01-01", "2021-05-03", None])
    )
    later = encoder.encode(frame([np.nan, -1e9], ["new", None], [None, "2030-01-01"]))
    for unskewed in (False, True):
        assert np.isfinite(fit_dense(encoder, encoded, unskewed).transform(later)).all()
