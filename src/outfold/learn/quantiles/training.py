"""The last step of training a quantile model: add the quantiles to the ensemble, and score them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Score
from outfold.core.problem import Target
from outfold.core.problem_types.quantile import pinball_losses
from outfold.core.stats import clustered_margin, clustered_share, correlation
from outfold.learn.ensemble import Ensemble
from outfold.learn.features.encoder import fit_encoder
from outfold.learn.models.quantile_model import QuantileModel
from outfold.learn.models.registry import FAMILIES
from outfold.learn.monotone import column_signs
from outfold.learn.quantiles.fitting import HeldOutRows, fit_quantiles
from outfold.learn.quantiles.ties import support_of
from outfold.learn.resampling.folds import splits_of
from outfold.learn.search.bias_correction import (
    OUT_OF_BAG_SPREAD,
    CorrectedScores,
    PairedGain,
    SimpleRival,
)
from outfold.learn.search.fitting import contained
from outfold.learn.search.out_of_fold import OutOfFoldPredictions
from outfold.learn.search.period_spread import next_period_spread
from outfold.learn.trained import TrainingResult

# These bound the cost of cross-fitting.
_MAX_BLOCKS, _MAX_COLUMNS = 5, 60
# With fewer folds, as on a long table, cross-fitting on them would leave out too many rows.
_MIN_BLOCKS = 3


@dataclass(frozen=True)
class QuantileResult:
    trained: TrainingResult
    corrected: CorrectedScores
    # Each candidate's pinball loss, with quantiles that depend on its own prediction alone.
    candidates: dict[str, float]


@contained()
def with_quantiles(
    trained: TrainingResult,
    levels: tuple[float, ...],
    oof: OutOfFoldPredictions,
    among: Ints,
    corrected: CorrectedScores,
) -> QuantileResult:
    """`among` places the scored rows in `oof`, and `corrected` scores the ensemble itself."""
    target, blocks = replace(trained.problem.target, quantiles=levels), _blocks(trained)
    # Choosing the ensemble flatters its quantiles by the same share as its own errors.
    optimism = max(trained.score.value / (corrected.uncorrected or np.inf), 1.0)
    rows = _held_out_rows(trained, blocks, oof.fewest_features)
    models, predictions = fit_quantiles(rows, target.quantiles)
    alone = {}
    for number, result in enumerate(oof.results):
        centre = oof.predict(oof.best_alone([number], oof.weights), among)
        own = fit_quantiles(replace(rows, x=centre), target.quantiles, boosted=False)[1]
        alone[result.candidate.name] = pinball_losses(rows.y, own[:, 1:], target.quantiles)
    shares = rows.weights / rows.weights.sum()
    values = {name: float(shares @ losses) for name, losses in alone.items()}
    simple = [e.candidate.name for e in oof.results if FAMILIES[e.candidate.family].simple]
    rival = min(simple, key=values.__getitem__, default=None)
    scores = _scores(
        trained, target, predictions, optimism, (rival, alone[rival]) if rival else None
    )

    fold_models = []
    for ensemble, test in trained.fold_models:
        own = blocks[np.searchsorted(trained.scored, test)]
        ensemble = _extended(ensemble, target, models[own[0]], trained.problem.features)
        fold_models.append((ensemble, test[own == own[0]]))
    trained = replace(
        trained,
        problem=replace(trained.problem, target=target),
        metric=target.metric(),
        ensemble=_extended(trained.ensemble, target, models[-1], trained.problem.features),
        held_out=predictions,
        fold_models=tuple(fold_models),
        score=scores.scores[target.metric().name],
    )
    return QuantileResult(trained, scores, values)


def _extended(
    ensemble: Ensemble, target: Target, model: QuantileModel, features: pd.DataFrame
) -> Ensemble:
    read = {*ensemble.columns, *model.columns}
    return replace(
        ensemble,
        target=target,
        recipe=replace(ensemble.recipe, metric=target.metric().name),
        columns=tuple(name for name in features if name in read),
        quantiles=model,
    )


def _blocks(trained: TrainingResult) -> Ints:
    """A few blocks of the scored rows in which groups and periods stay whole: folds, if enough."""
    folds, blocks = trained.folds, np.zeros(len(trained.problem), int)
    for fold, (_, test) in enumerate(folds.splits):
        blocks[test] = fold
    used, blocks = np.unique(blocks[trained.scored], return_inverse=True)
    if len(used) >= _MIN_BLOCKS:
        return blocks * min(len(used), _MAX_BLOCKS) // len(used)
    units = pd.factorize(folds.units[trained.scored])[0]
    return (units if units.any() else np.arange(len(units))) % _MAX_BLOCKS


def _held_out_rows(trained: TrainingResult, blocks: Ints, fewest_features: bool) -> HeldOutRows:
    problem, centre = trained.problem, trained.held_out[:, 0]
    target, y = problem.target, problem.y[trained.scored]
    features = problem.features[list(trained.ensemble.columns) if fewest_features else slice(None)]
    # Trees would take the errors of the last period for those of all that follow.
    features = features.drop(columns=[trained.folds.time_column], errors="ignore")
    features = _strongest(features.take(trained.scored), np.abs(y - centre))
    encoder, encoded = fit_encoder(features, ordered=target.monotone)
    signs = {at + 1: sign for at, sign in column_signs(target, encoder.sources).items()}
    return HeldOutRows(
        np.column_stack([centre, encoded.values]),
        y,
        np.maximum(problem.weights[trained.scored], 1e-9),
        splits_of(blocks),
        encoder,
        support_of(problem.y, target.non_negative),
        {0: 1, **signs} if target.monotone else {},
        seed=0,
    )


def _strongest(features: pd.DataFrame, errors: Floats) -> pd.DataFrame:
    """Without texts, and of many columns those that go most with the size of the errors."""
    features = features.select_dtypes(["number", "category", "datetime"])
    if features.shape[1] <= _MAX_COLUMNS:
        return features
    ranks = pd.Series(errors, features.index).rank()

    def strength(column: pd.Series) -> float:
        if column.dtype != "category":
            return correlation(column.rank().to_numpy(), ranks.to_numpy()) ** 2
        means = ranks.groupby(column.cat.codes).transform("mean")
        return (means.var() / (ranks.var() or 1)) - column.nunique() / len(column)

    strengths = pd.Series({name: strength(column) for name, column in features.items()})
    return features[strengths.nlargest(_MAX_COLUMNS).index]


def _baseline(trained: TrainingResult, levels: tuple[float, ...]) -> Floats:
    """The quantiles that ignore every feature, from each scored row's training rows."""
    problem, found = trained.problem, np.empty((len(trained.problem), len(levels)))
    for train, test in trained.folds.splits:
        weights = problem.weights[train] + 1e-12
        found[test] = np.quantile(problem.y[train], levels, weights=weights, method="inverted_cdf")
    return found[trained.scored]


def _between_periods(trained: TrainingResult, losses: Floats) -> float:
    """Under forward folds, the reach of a 95% interval for the mean loss of one more fold."""
    weights = trained.problem.weights[trained.scored] + 1e-12
    folds = [np.isin(trained.scored, test) for _, test in trained.folds.splits]
    means = [np.average(losses[rows], weights=weights[rows]) for rows in folds if rows.any()]
    if trained.folds.time_column is None or len(means) < _MIN_BLOCKS:
        return 0.0
    return float(stdtrit(len(means) - 1, 0.975) * next_period_spread(np.array(means), len(means)))


def _scores(
    trained: TrainingResult,
    target: Target,
    predictions: Floats,
    optimism: float,
    rival: tuple[str, Floats] | None,
) -> CorrectedScores:
    problem, levels = trained.problem, target.quantiles
    y, units = problem.y[trained.scored], trained.folds.units[trained.scored]
    shares = problem.weights[trained.scored] / problem.weights[trained.scored].sum()
    quantiles, plain = predictions[:, 1:], _baseline(trained, levels)
    losses = optimism * pinball_losses(y, quantiles, levels)
    value, freedom = float(shares @ losses), max(len(np.unique(units)) - 1, 1)

    def margin(values: Floats) -> float:
        return clustered_margin(shares * (values - shares @ values), units, 0.975)

    def gain(other: Floats) -> PairedGain:
        error = margin(other - losses) / stdtrit(freedom, 0.975)
        return PairedGain(shares @ other - value, error, shares @ other, freedom)

    def inside(found: Floats) -> Floats:
        return (y <= found[:, -1]) & ((y >= found[:, 0]) | (len(levels) == 1))

    over_baseline = gain(pinball_losses(y, plain, levels))
    # As wide as the bootstrap makes every other score's, and as skewed to the right.
    reach = max(OUT_OF_BAG_SPREAD * margin(losses), _between_periods(trained, losses))
    reach = min(reach / value, 5) if value else 0
    low, high = (value * np.exp([-reach, reach])).tolist()
    covered = clustered_share(inside(quantiles), shares, units)
    scores = (
        Score(target.metric().name, value, low, high, float(over_baseline.rival_loss)),
        Score("coverage", *covered, float(shares @ inside(plain))),
    )
    simple = rival and SimpleRival(rival[0], float(shares @ rival[1]), gain(rival[1]))
    named = {score.metric: score for score in scores}
    return CorrectedScores(named, value / optimism, over_baseline, simple)
