import numpy as np
import pandas as pd
import pytest

from outfold.serving.model import DataWarning
from outfold.serving.ranges import far_rows, limited, training_ranges, widened


def population(random, rows, start=0):
    return pd.DataFrame(
        {
            "kg": random.normal(70, 12, rows),
            "pay": random.lognormal(10, 1, rows),
            "claims": random.poisson(0.1, rows).astype(float),
            "step": start + np.arange(rows, dtype=float),
            "year": start // 100 + random.integers(2019, 2022, rows).astype(float),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(start + np.arange(rows), "D"),
        }
    )


TRAINING = population(np.random.default_rng(0), 300)
RANGES = training_ranges(TRAINING)


def test_ordinary_later_rows_are_in_range():
    for seed in range(30):
        random = np.random.default_rng(seed)
        ranges = training_ranges(population(random, 300))
        assert far_rows(ranges, population(random, 500, start=300)) == {}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("kg", 70_000.0),
        ("kg", -999.0),
        ("kg", 1e300),
        ("pay", -999.0),
        ("day", pd.Timestamp("1900-01-01")),
        ("day", pd.Timestamp("2204-05-01")),
    ],
)
def test_a_wild_value_is_moved_into_the_training_range(name, value):
    rows = TRAINING[:3].copy()
    rows.loc[1, name] = value
    assert {key: list(at) for key, at in far_rows(RANGES, rows).items()} == {name: [1]}
    moved = limited(RANGES, rows)
    assert TRAINING[name].min() <= moved[name][1] <= TRAINING[name].max()
    assert moved.drop(1).equals(rows.drop(1)) and rows[name][1] == value


def test_no_end_is_a_training_value():
    for name in ("kg", "pay"):
        assert not TRAINING[name].isin(vars(RANGES[name]).values()).any()


def test_a_batch_that_has_moved_widens_the_range_but_a_stray_does_not():
    moved = TRAINING.assign(step=TRAINING.step + 5000)
    assert far_rows(widened(RANGES, moved), moved) == {}
    assert widened(RANGES, moved[:1]) == RANGES


def test_predictions_intervals_and_reasons_stay_sane(trained, credit):
    rows = pd.read_csv(credit, nrows=4).astype({"Amount": float})
    options = {"interval": 0.9, "reasons": 9}
    usual = trained.predict(rows, **options)
    rows.loc[[0, 1], "Amount"] = [1e300, 1e6]
    rows.loc[1, "Age"] = -999
    with pytest.warns(DataWarning, match="^2 rows with a value far outside.* 2 in 'Amount'"):
        found = trained.predict(rows, **options)
    pd.testing.assert_frame_equal(found[2:], usual[2:])
    assert found.select_dtypes(float).abs().max().max() < 1
    assert "Amount = 1e+300" in " ".join(found.filter(like="reason").iloc[0])
