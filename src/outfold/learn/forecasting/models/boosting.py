"""One model of gradient-boosted trees for all series and steps, by LightGBM."""

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.learn.forecasting.models.windows import (
    MIN_EXAMPLES,
    Windows,
    running_pattern,
    sample_windows,
    shifted,
    trailing_mean,
)
from outfold.learn.forecasting.panel import Panel
from outfold.learn.forecasting.seasons import interpolated

# More rows gained nothing on the competitions' series. One window's steps are much alike.
_MAX_ROWS, _STEPS_PER_WINDOW = 50_000, 6
# Bounds the windows times their steps.
_MAX_CELLS = 4_000_000
_ROUNDS = 120
# Up to this many series, each has rows enough for the trees to tell it from the others.
_MAX_NAMED_SERIES = 50
# Enough for the day of the year to have a bin for each date.
_CALENDAR_BINS, _BINS = 400, 63


def boosting(panel: Panel, seed: int) -> Floats:
    import lightgbm

    random, count, horizon = np.random.default_rng(seed), len(panel.values), panel.horizon
    windows = sample_windows(panel, min(_MAX_ROWS, _MAX_CELLS // horizon), random)
    if len(windows.training) < MIN_EXAMPLES:
        return np.full((count, horizon), np.nan)
    targets, first = windows.targets(), count * horizon
    rows, steps = np.nonzero(~np.isnan(targets))
    size = min(len(rows), _MAX_ROWS, _STEPS_PER_WINDOW * len(windows.training))
    kept = np.sort(random.choice(len(rows), size, replace=False))
    rows = np.r_[np.repeat(np.arange(count), horizon), rows[kept]]
    steps = np.r_[np.tile(np.arange(horizon), count), steps[kept]]

    features = _Features(windows, rows, steps + 1)
    calendar = panel.calendar(features.series, features.origins + steps + 1)
    numbers, categories = features.of_target() + features.of_covariates(), features.categories()
    x = np.array([*categories, *calendar, *numbers], np.float32).T
    settings = {
        "objective": "l2" if panel.aims_at_mean else "l1",
        "learning_rate": 0.04 if panel.aims_at_mean else 0.12,
        "extra_trees": True,
        "num_leaves": int(np.clip(size // 300, 4, 31)),
        "min_data_in_leaf": int(np.clip(size // 30, 3, 50)),
        "feature_fraction": 0.5,
        "max_bin_by_feature": [_CALENDAR_BINS] * len(categories + calendar)
        + [_BINS] * len(numbers),
        "bin_construct_sample_cnt": 20_000,
        "feature_pre_filter": False,
        "seed": seed,
        "extra_seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }
    data = lightgbm.Dataset(
        x[first:],
        (targets[rows, steps] - features.base)[first:],
        weight=windows.weights[rows[first:]],
        categorical_feature=list(range(len(categories))),
    )
    fitted = lightgbm.train(settings, data, _ROUNDS).predict(x[:first], num_threads=1)
    return windows.restored((features.base[:first] + fitted).reshape(count, horizon))


class _Features:
    """Of these windows at these steps, which count from 1. Each is on its window's scale."""

    def __init__(self, windows: Windows, rows: Ints, steps: Ints) -> None:
        self.windows, self.rows, self.steps, self.panel = windows, rows, steps, windows.panel
        self.series, self.origins = windows.series[rows], windows.origins[rows]
        self.centre, self.scale = windows.centre[rows], windows.scale[rows]
        self.ages = self.origins - self.panel.starts[self.series]
        self.pattern = running_pattern(self.panel, self.panel.season)
        # The seasonal part of the forecast, which the trees correct.
        self.base = np.nan_to_num(self._lagged(self.pattern, -steps % self.panel.season))

    def of_target(self) -> list[Floats]:
        panel, steps, filled, season = self.panel, self.steps, self.panel.filled, self.panel.season
        adjusted = filled - shifted(self.pattern, season)
        level = trailing_mean(panel, filled, season)
        lengths = sorted({3, 6, 2 * season, 4 * season, 8 * season, filled.shape[1]})
        means = [self._moved(trailing_mean(panel, adjusted, length)) for length in lengths]
        levels = [self._moved(level, cycles * season) for cycles in (1, 2, 3)]
        changes = trailing_mean(panel, np.abs(adjusted - shifted(adjusted, 1)), max(season, 6))
        return [
            *(steps, self.base, self.centre / self.scale, self._lagged(changes)),
            *(self._moved(adjusted, lag) for lag in range(3)),
            *means,
            *levels,
            # The drift of the whole history, and of the last cycle, carried to each step.
            *(means[-1] / (self.ages + 1) * steps, levels[0] * steps),
            *(feature for each in panel.seasons for feature in self._of_season(each, level)),
        ]

    def _of_season(self, season: int, level: Floats) -> list[Floats]:
        """The same point of earlier cycles, as it was and as its distance from the level then."""
        lag, filled, shortest = -self.steps % season, self.panel.filled, self.panel.season
        lags, distance = [lag + cycles * season for cycles in range(4)], filled - level
        same = [self._moved(filled, each) - self.base for each in lags]
        around = [self._lagged(distance, each) - self.base for each in lags]
        features = [*same[:2], *around[:3]]
        features += [np.median(np.nan_to_num(each), axis=0) for each in (same, around)]
        for neighbour in (lag + 1, lag - 1):
            usual = self._lagged(self.pattern, neighbour % shortest)
            features.append(self._lagged(distance, neighbour % season) - usual)
        if season > shortest:
            features.append(self._lagged(running_pattern(self.panel, season), lag) - self.base)
            then = self._moved(level, np.maximum(lag - shortest // 2, 0))
            features.append(then - self._moved(level, season))
        return features

    def of_covariates(self) -> list[Floats]:
        features = [each[self.rows] for each in self.windows.past_covariates()]
        season, width = self.panel.season, self.panel.values.shape[1]
        for each in (each for each in self.panel.covariates if not each.categorical):
            if each.fixed:
                features.append(np.fmax.reduce(each.values, axis=1)[self.series])
            elif each.known_ahead:
                then = each.values[self.series, self.origins + self.steps]
                past = np.nan_to_num(interpolated(each.values[:, :width]))
                lately = self.windows.mean(past, max(season, 4))[self.rows]
                before = past[self.series, np.maximum(self.origins - -self.steps % season, 0)]
                features += [then, then - lately, then - before]
        return features

    def categories(self) -> list[Floats]:
        features = [self.series] if 1 < len(self.panel.values) <= _MAX_NAMED_SERIES else []
        for each in (each for each in self.panel.covariates if each.categorical):
            if each.fixed:
                features.append(np.fmax.reduce(each.values, axis=1)[self.series])
            else:
                features.append(
                    each.values[self.series, self.origins + self.steps * each.known_ahead]
                )
        return features

    def _lagged(self, values: Floats, lag: Ints | int = 0, centre: Floats | float = 0) -> Floats:
        found = (values[self.series, np.maximum(self.origins - lag, 0)] - centre) / self.scale
        return np.where(lag <= self.ages, found, np.nan).astype(np.float32)

    def _moved(self, values: Floats, lag: Ints | int = 0) -> Floats:
        return self._lagged(values, lag, self.centre)
