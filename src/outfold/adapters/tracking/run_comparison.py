"""Which runs can be compared, and whether each is behind the best of them by more than noise.

Two scores' own intervals overlap long after their difference is clear, because both rise and
fall with the same rows. So each run keeps a jackknife of its score, and these are paired.
"""

import hashlib
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from outfold.adapters.tracking.store import ForbiddenError, all_pages, mlflow_client
from outfold.core.arrays import Floats
from outfold.core.rounding import number
from outfold.core.stats import jackknife_error
from outfold.learn.trained import TrainingResult

GROUP_TAG, STANDING_TAG = "outfold.comparable", "outfold.standing"
# The claimed loss, then how the held-out loss moves when each part of the rows is left out.
_JACKKNIFE_TAG = "outfold.jackknife"
# Enough to take in the runs that ended at about the same time as this one.
_LATEST_RUNS = 10
# Few enough for their values to fit in a tag.
_PARTS = 50
# Bounds the time of computing the loss once for each part.
_MAX_CELLS = 200_000


def comparison_tags(trained: TrainingResult) -> dict[str, str]:
    if trained.problem.queries is not None:
        return {GROUP_TAG: _group(trained)}
    metric = trained.metric
    loss = trained.score.value * (-1 if metric.higher_is_better else 1)
    moves = (f"{move:.4g}" for move in _jackknife(trained))
    return {GROUP_TAG: _group(trained), _JACKKNIFE_TAG: " ".join([repr(loss), *moves])}


def update_comparison(experiment: str, group: str) -> None:
    """A colleague's run that we may not write to keeps its tag until their next run."""
    wanted = f"tags.`{GROUP_TAG}` = '{group}'"
    with mlflow_client() as client:
        best = client.search_runs([experiment], f"{wanted} and tags.`{STANDING_TAG}` = 'best'")
        latest = client.search_runs([experiment], wanted, max_results=_LATEST_RUNS)
        # Each standing is against the best, so the older ones hold until that changes.
        tags = {run.info.run_id: run.data.tags for run in (*best, *latest)}
        holds = len(best) == 1 and compare_runs(tags)[best[0].info.run_id] == "best"
        if latest.token and not holds:
            found = all_pages(client.search_runs, [experiment], wanted)
            tags |= {run.info.run_id: run.data.tags for run in found}
    for run_id, comparison in compare_runs(tags).items():
        if tags[run_id].get(STANDING_TAG) != comparison:
            with suppress(ForbiddenError), mlflow_client() as client:
                client.set_tag(run_id, STANDING_TAG, comparison, synchronous=True)


def compare_runs(runs: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """From the tags of comparable runs. A leak would always win, so it does not take part."""
    found, ranked = {}, {}
    for run, tags in runs.items():
        if "leak" in tags.get("outfold.warnings", "").split(","):
            found[run] = "not ranked: possible leak"
        elif tags.get("outfold.gates") == "failed":
            found[run] = "not ranked: failed a gate"
        elif _JACKKNIFE_TAG in tags:
            ranked[run] = np.array(tags[_JACKKNIFE_TAG].split(), dtype=float)
    if len(ranked) < 2:
        return found | dict.fromkeys(ranked, "no rival")
    best = min(ranked, key=lambda run: np.nan_to_num(ranked[run][0], nan=np.inf))
    found |= {run: _paired_difference(own, ranked[best]) for run, own in ranked.items()}
    return found | {best: "best"}


def _paired_difference(own: Floats, best: Floats) -> str:
    from scipy.special import stdtrit

    difference = own[0] - best[0]
    # With few groups, some parts are empty.
    moves = (own - best)[1:][(own[1:] != 0) | (best[1:] != 0)]
    freedom = len(moves) - 1
    margin = stdtrit(freedom, 0.975) * jackknife_error(moves) if freedom > 0 else np.nan
    verdict = "worse" if difference > margin else "within noise"
    return f"{verdict} ({number(difference, 2)} ± {number(margin, 2)})"


def _group(trained: TrainingResult) -> str:
    """The same for the same question about the same rows, whatever the features or the seed."""
    problem, folds, metric = trained.problem, trained.folds, trained.metric
    # Forward in time, the folds decide which rows are scored at all.
    scored = len(trained.scored) if "time" in folds.kind else None
    costs = None if metric.costs is None else metric.costs.tolist()
    question = problem.target, metric.name, costs, folds.column, folds.second_column, scored
    digest = hashlib.sha256(repr(question).encode())
    for values in (problem.y, problem.weights):
        digest.update(np.ascontiguousarray(values).data)
    # It goes into a search, which has no way to escape a quote.
    name = "own metric" if metric.is_custom else metric.name
    return f"{name}, {folds.kind} folds, {digest.hexdigest()[:8]}"


def _jackknife(trained: TrainingResult) -> Floats:
    """A row's part, and whether a sample takes it, follow from positions alone, so runs agree."""
    most = _MAX_CELLS // trained.problem.target.outputs
    taken = np.flatnonzero(
        pd.util.hash_array(trained.scored) // _PARTS % len(trained.scored) < most
    )
    rows, predictions = trained.scored[taken], trained.held_out[taken]
    units = trained.folds.units
    first_rows = np.full(units.max() + 1, len(units))
    np.minimum.at(first_rows, units, np.arange(len(units)))
    parts = pd.util.hash_array(first_rows[units[rows]]) % _PARTS
    y, weights = trained.problem.y[rows], trained.problem.weights[rows]
    without = [trained.metric.loss(y, predictions, weights * (parts != p)) for p in range(_PARTS)]
    return np.array(without) - trained.metric.loss(y, predictions, weights)
