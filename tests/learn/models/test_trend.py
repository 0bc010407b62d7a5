import numpy as np
import pytest

from outfold.learn.models.families.boosting import fit_boosting
from outfold.learn.models.family import TrainingData
from outfold.learn.models.trend import fit_trend


def rising(classes=0, rows=2000):
    """The target gains 3 over the span. The second column rises too, and adds its own effect."""
    rng = np.random.default_rng(0)
    time = np.linspace(0, 100, rows)
    other = time / 50 + rng.normal(size=rows)
    y = 0.03 * time + other - 2.5
    y = (y + rng.logistic(size=rows) > 0).astype(int) if classes else y + rng.normal(0, 0.2, rows)
    x = np.column_stack([time, other, time // 10])
    return TrainingData(x, y, classes, np.ones(rows), time=0)


@pytest.mark.parametrize(("classes", "tolerance"), [(0, 0.05), (2, 0.6)])
def test_the_slope_is_times_own(classes, tolerance):
    assert fit_trend(rising(classes)).slopes == pytest.approx([3], abs=tolerance)


def test_trees_on_a_trend_carry_it_on_but_not_for_ever():
    later = np.array([[time, 1.0, 9.0] for time in (100, 110, 1e6, np.nan)])
    plain, trended = (
        next(fit_boosting(rising(), rounds=(100,), trend=trend)).predict(later)[:, 0]
        for trend in (False, True)
    )
    assert plain[1] == plain[0]
    assert trended[1:3] - trended[0] == pytest.approx([0.3, 1.5], abs=0.05)
    assert np.isfinite(trended[3])


def test_one_time_or_none_gives_no_trend():
    rows = rising()
    for value in (5.0, np.nan):
        rows.x[:, 0] = value
        assert fit_trend(rows) is None
