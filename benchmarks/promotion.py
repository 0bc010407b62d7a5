"""How often a challenger is promoted, by how much better or worse it truly is.

python benchmarks/promotion.py
"""

import numpy as np
from scipy import optimize, special

from outfold.analysis.promotion.rule import ModelPredictions, non_inferiority_test
from outfold.core.problem import Target
from outfold.core.settings.runs import LifecycleSettings

TRIALS = 200
MARGIN = LifecycleSettings.model_fields["margin"].default
TARGETS = {
    "rmse": Target("y", "regression"),
    "log_loss": Target("y", "binary", (0, 1), 1),
}
# The champion's own error, beside a signal of standard deviation 1.5.
ERROR = 0.8


def draw(generator, target, rows, error, group=1):
    """The truth, and both models' predictions. In a group, all rows share a model's error."""
    signal = 1.5 * generator.normal(size=rows)
    errors = generator.normal(size=(2, rows // group)).repeat(group, axis=1)
    guesses = signal + np.array([[ERROR], [error]]) * errors
    if not target.classes:
        return signal + generator.normal(size=rows), guesses[:, :, None]
    y = (generator.random(rows) < special.expit(signal)).astype(int)
    return y, special.expit(np.stack([-guesses, guesses], axis=2))


def error_for(name, change):
    """The challenger's error at which its true loss is this share above the champion's."""
    metric = TARGETS[name].metric(name)

    def excess(error):
        y, (old, new) = draw(np.random.default_rng(0), TARGETS[name], 200_000, error)
        return metric.loss(y, new) / metric.loss(y, old) - 1 - change

    return optimize.brentq(excess, 0, 3, xtol=2e-3) if change else ERROR


def promoted(name, error, rows, group):
    metric, generator = TARGETS[name].metric(name), np.random.default_rng(1)
    wins = 0
    for _ in range(TRIALS):
        y, both = draw(generator, TARGETS[name], rows, error, group)
        old, new = (ModelPredictions(metric, each) for each in both)
        wins += non_inferiority_test(
            old, new, y, np.ones(rows), np.arange(rows) // group, MARGIN
        ).wins
    return wins / TRIALS


if __name__ == "__main__":
    changes = (0.1, 0.02, 0, -0.08)
    print("metric, rows, rows a group:", *(f"{change:+.0%}" for change in changes))
    for name in TARGETS:
        errors = [error_for(name, change) for change in changes]
        for rows, group in ((20, 1), (200, 1), (1000, 1), (200, 10)):
            shares = (f"{promoted(name, error, rows, group):.1%}" for error in errors)
            print(name, rows, group, *shares, flush=True)
