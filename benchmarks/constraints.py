"""Violations, cost and time of monotone constraints: python benchmarks/constraints.py [TABLE]..."""

import sys
import time

import numpy as np
from tables import BY_NAME

from outfold.analysis.assessment.constraint_cost import constraint_cost, fit_unconstrained
from outfold.core.settings.data import TargetSettings
from outfold.core.settings.learn import SearchSettings
from outfold.data.reading import read_table
from outfold.data.targets import build_problem
from outfold.learn import training
from outfold.learn.pool import InlinePool
from outfold.learn.resampling.plan import make_folds

# Increasing, and decreasing.
CONSTRAINTS = {
    "credit_data": (("Amount", "Records"), ("Income", "Seniority")),
    "concrete": (("cement", "age"), ("water",)),
    "Sacramento": (("sqft", "latitude"), ()),
}


def measure(name: str) -> None:
    benchmark, pool = BY_NAME[name], InlinePool()
    frame = benchmark.load()
    whole = build_problem(read_table(frame), TargetSettings(target=benchmark.target))
    train, test = (whole.take(np.flatnonzero(benchmark.in_training(frame) == s)) for s in (1, 0))
    settings = SearchSettings(increasing=CONSTRAINTS[name][0], decreasing=CONSTRAINTS[name][1])
    folds, clock = make_folds(train), [time.process_time()]
    plain = training.train_model(train, folds)
    clock.append(time.process_time())
    found = training.search(train, folds, settings, pool)
    bound = training.refit(found, training.combine(found), pool)
    cost = constraint_cost(bound, fit_unconstrained(bound, found.replay, settings))
    seconds = np.diff([*clock, time.process_time()])

    def broken(trained: training.TrainingResult) -> int:
        """Test rows that break a constraint at any of 25 values of its column."""
        wrong, output = np.zeros(len(test), bool), train.target.positive or 0
        for column, sign in bound.problem.target.monotone.items():
            values = whole.features[column].dropna().sort_values()
            swept = []
            for at in np.linspace(0, len(values) - 1, 25).astype(int):
                rows = test.features.assign(**{column: values.array.take([at] * len(test))})
                swept.append(trained.ensemble.predict(rows)[:, output])
            wrong |= (sign * np.diff(swept, axis=0) < -1e-10 * np.abs(swept[1:])).any(axis=0)
        return wrong.sum()

    ours, theirs = (
        t.metric.score(test.y, t.ensemble.predict(test.features)) for t in (bound, plain)
    )
    print(
        f"{name}: {broken(bound)} of {len(test)} rows break one ({broken(plain)} without). "
        f"Cost reported {cost.value:.3g} ({cost.low:.3g} to {cost.high:.3g}), in cross-validation "
        f"against the default {bound.score.value - plain.score.value:.3g}, on test rows "
        f"{ours - theirs:.3g}. {seconds[1]:.0f} CPU-s against {seconds[0]:.0f}.",
        flush=True,
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or CONSTRAINTS:
        measure(name)
