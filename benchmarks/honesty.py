"""Does the claimed score hold? Seeded simulations in which the truth is known.

python benchmarks/honesty.py noise | weak | coverage | selection | racing | budget [COUNT]
"""

import sys

import numpy as np
import pandas as pd

from outfold.analysis.assessment.leaderboard import leaderboard, selection_of
from outfold.core.problem import Problem, Target
from outfold.core.settings.learn import SearchSettings
from outfold.learn.pool import InlinePool
from outfold.learn.resampling.plan import make_folds
from outfold.learn.search.planning import TableShape, plan
from outfold.learn.training import combine, refit, search

BINARY, NUMBERS = Target("y", "binary", (0, 1), 1), Target("y", "regression")
# The engine with a reduced portfolio: 5 or more candidates and about 50 stages to choose among.
REDUCED = ("linear", "additive", "boosting:shallow")


def problem_of(x, y, target):
    return Problem.of(pd.DataFrame(x).add_prefix("x"), y, target)


def searched(problem, **settings):
    settings = SearchSettings(**{"models": REDUCED} | settings)
    found = search(problem, make_folds(problem), settings, InlinePool())
    return found, combine(found)


def noise(count=50):
    rows = []
    for seed in range(count):
        random = np.random.default_rng(seed)
        x = random.normal(size=(random.integers(30, 201), random.integers(200, 2001)))
        found, combination = searched(problem_of(x, random.integers(2, size=len(x)), BINARY))
        auc = combination.corrected.scores["roc_auc"]
        raised = not combination.corrected.over_baseline.significant
        rows.append(
            {
                "claimed AUC": auc.value,
                "no_signal": raised,
                "covers 0.5": auc.low <= 0.5 <= auc.high,
            }
        )
    print(pd.DataFrame(rows).astype(float).agg(["mean", "std"]).round(3))


def weak(count=20):
    """One of 20 features shifts the log odds, so that the best possible AUC is as printed."""
    for rows, slope, best_auc in ((200, 0.55, 0.65), (1000, 0.37, 0.60), (1000, 0.55, 0.65)):
        found = 0
        for seed in range(count):
            random = np.random.default_rng(seed)
            x = random.normal(size=(rows, 20))
            y = (random.logistic(size=rows) < slope * x[:, 0]) * 1
            combination = searched(problem_of(x, y, BINARY), models=("linear",), selector="l1")[1]
            found += combination.corrected.over_baseline.significant
        print(f"{rows} rows, best AUC {best_auc}: signal found in {found} of {count}")


def population(random):
    """A random truth, with curves, an interaction and noise of a random size and tail."""
    width, classes = random.integers(3, 13), random.random() < 0.5
    slopes = random.normal(size=width) * (random.random(width) < 0.6)
    curve, product = random.normal(size=2)
    size, tail = random.uniform(0.4, 2), random.choice([6, 100])

    def draw(rows):
        x = random.normal(size=(rows, width))
        latent = x @ slopes + curve * np.sin(2 * x[:, 0]) + product * x[:, 1] * x[:, 2]
        if classes:
            return problem_of(x, (size * random.logistic(size=rows) < latent) * 1, BINARY)
        return problem_of(x, latent + size * random.standard_t(tail, rows), NUMBERS)

    return draw


def coverage(count=200, length=None, **settings):
    rows = []
    for seed in range(count):
        random = np.random.default_rng(seed)
        draw = population(random)
        problem, fresh = draw(length or int(100 * 30 ** random.random())), draw(10_000)
        found, combination = searched(problem, **settings)
        model = refit(found, combination, InlinePool())
        truth, score = (
            model.metric.score(fresh.y, model.ensemble.predict(fresh.features)),
            model.score,
        )
        losses = problem.target.row_losses(problem.y, model.held_out)
        naive = losses.mean() + np.array([-1.96, 1.96]) * losses.std(ddof=1) / np.sqrt(len(losses))
        naive = naive if problem.target.classes else np.sqrt(np.maximum(naive, 0))
        rows.append(
            {
                "worse than the interval": truth > score.high,
                "better than the interval": truth < score.low,
                "worse than the naive interval": truth > naive[1],
                "width over naive": (score.high - score.low) / np.ptp(naive),
                "claimed over true": score.value / truth,
            }
        )
    print(pd.DataFrame(rows).astype(float).agg(["mean", "median"]).T.round(3))


def racing(count=12):
    """The default portfolio, on tables long enough for racing to drop what has no weight."""
    coverage(count, 3000, models=())


def budget(count=20):
    """A long search on a short table: a dozen draws for a small booster, and repeated folds."""
    models = ("linear", "boosting:shallow")
    settings = SearchSettings(models=models, budget=60)
    planned = plan(TableShape(200, 8, 0, 0, False), settings)[:16]
    coverage(count, 200, models=models, budget=60, replay={each.name: 8 for each in planned})


def selection(count=10):
    """Ten real features among 1,000, on 500 rows."""
    rows = []
    for seed in range(count):
        random = np.random.default_rng(seed)
        x = random.normal(size=(500, 1000))
        y = 0.5 * x[:, :10].sum(axis=1) + random.normal(size=500)
        found, combination = searched(problem_of(x, y, NUMBERS), models=("linear",))
        values = {
            each.model: each.value for each in leaderboard(found.out_of_fold, combination.blend)
        }
        chosen = {
            name
            for name, share in selection_of(found.out_of_fold).frequencies.items()
            if share > 0.5
        }
        real = len(chosen & {f"x{n}" for n in range(10)})
        rows.append({"real found": real, "false": len(chosen) - real, **values})
    print(pd.DataFrame(rows).agg(["mean", "min", "max"]).round(3))


if __name__ == "__main__":
    simulations = {
        each.__name__: each for each in (noise, weak, coverage, racing, budget, selection)
    }
    simulations[sys.argv[1]](*map(int, sys.argv[2:]))
