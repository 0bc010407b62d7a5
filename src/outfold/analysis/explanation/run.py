"""Run every method that explains a model, within a fixed number of predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.analysis.explanation.class_projections import ClassProjections, project_classes
from outfold.analysis.explanation.correlated_features import associations, groups_of
from outfold.analysis.explanation.functional_anova import AnovaTerm, decompose, interactions
from outfold.analysis.explanation.partial_dependence import (
    Effect,
    PairEffect,
    accumulated_local_effects,
    pair_dependence,
    partial_dependence,
)
from outfold.analysis.explanation.permutation_importance import Importance, permutation_importance
from outfold.analysis.explanation.sampling import affordable, is_category, is_text
from outfold.analysis.explanation.screening import screen_features
from outfold.analysis.explanation.surrogate_tree import SurrogateTree, fit_surrogate_tree
from outfold.core.problem import Predictor, Target
from outfold.core.stats import sample_positions
from outfold.learn.trained import TrainingResult

# The rows to predict in all: about so many seconds' worth, within limits.
_SECONDS, _MIN_EVALUATIONS, _MAX_EVALUATIONS = 1.3, 5000, 40_000
_SAMPLE, _MAX_COLUMNS, _MAX_OF_A_WIDE_MODEL = 1000, 100, 40  # these bound the work too
_DECOMPOSED, _CURVES, _PAIRS = 6, 6, 2  # the leading groups, columns and pairs that are shown
_LOCAL_FROM = 0.5  # from this association on, partial dependence rests on rows that do not occur
_NOTABLE = 0.1  # a weaker interaction than this share of the largest term is not worth a plot


@dataclass(frozen=True)
class Explanation:
    target: Target
    # For every feature: an equal share of its group's importance, and 0 if the model ignores it.
    importance: dict[str, float]
    # The most important first.
    groups: Sequence[Importance] = ()
    # In a wide model, all the columns beyond those groups, shuffled together.
    rest: Importance | None = None
    effects: Sequence[Effect] = ()
    terms: Sequence[AnovaTerm] = ()
    pairs: Sequence[PairEffect] = ()
    tree: SurrogateTree | None = None
    projections: ClassProjections | None = None


def explain(trained: TrainingResult, seed: int = 0, thorough: bool = False) -> Explanation:
    model, loss = trained.ensemble, trained.problem.target.type.loss
    rng, evaluations = np.random.default_rng(seed), _evaluations(trained, thorough)
    found, sample, strengths = _importances(trained, seed, thorough, rng)
    leaders = [group.columns for group in found.groups if group.value > 0]
    leading = leaders[:_DECOMPOSED]
    terms = decompose(model, loss, sample, leading, evaluations // 3, rng) if leaders else []
    plotted = {group: name for group in leaders if (name := _central(sample, group, strengths))}
    each, columns = evaluations // 36, list(plotted.values())[:_CURVES]
    effects = [_effect(model, sample, name, strengths, each, rng) for name in columns]
    notable = [t.groups for t in interactions(terms) if t.size > _NOTABLE * terms[0].size]
    names = [[plotted[group] for group in pair] for pair in notable if {*pair} <= {*plotted}]
    pairs = [pair_dependence(model, sample, pair, each, rng) for pair in names[:_PAIRS]]
    tree, shown = fit_surrogate_tree(trained, seed), project_classes(trained, seed)
    return replace(found, effects=effects, terms=terms, pairs=pairs, tree=tree, projections=shown)


def feature_importance(
    trained: TrainingResult, seed: int = 0, thorough: bool = False
) -> dict[str, float]:
    """`Explanation.importance`, without the cost of the other methods."""
    return _importances(trained, seed, thorough, np.random.default_rng(seed))[0].importance


def _evaluations(trained: TrainingResult, thorough: bool) -> int:
    rows = affordable(trained.ensemble, _SECONDS, _MIN_EVALUATIONS, _MAX_EVALUATIONS)
    return rows * (10 if thorough else 1)


def _importances(
    trained: TrainingResult, seed: int, thorough: bool, rng: np.random.Generator
) -> tuple[Explanation, pd.DataFrame, pd.DataFrame]:
    """An explanation of importance alone, a sample of rows, and their columns' associations."""
    features, target = trained.problem.features, trained.problem.target
    importance, read = dict.fromkeys(features.columns, 0.0), trained.ensemble.columns
    sample = features.take(sample_positions(len(features), _SAMPLE, rng)).reset_index(drop=True)
    if not read:
        return Explanation(target, importance), sample, pd.DataFrame()
    most = _MAX_COLUMNS if thorough or len(read) <= _MAX_COLUMNS else _MAX_OF_A_WIDE_MODEL
    strengths = associations(sample, screen_features(trained, most, seed))
    groups = groups_of(strengths)
    grouped, used = {name for group in groups for name in group}, set(read)
    if rest := tuple(name for name in read if name not in grouped):
        groups.append(rest)
    found = permutation_importance(trained, groups, _evaluations(trained, thorough) // 2, seed)
    for group in found:
        members = [name for name in group.columns if name in used]
        importance |= dict.fromkeys(members, max(group.value, 0) / len(members))
    ranked = [group for group in found if group.columns != rest]
    others = next((group for group in found if group.columns == rest), None)
    return Explanation(target, importance, ranked, others), sample, strengths


def _central(sample: pd.DataFrame, group: tuple[str, ...], strengths: pd.DataFrame) -> str | None:
    """The column to plot for a group: the most central of those that the model reads."""
    read = sample[[name for name in group if name in strengths.index]]
    drawable = [name for name, v in read.items() if not is_text(v.dtype) and v.nunique() > 1]
    return strengths.loc[drawable, list(group)].sum(axis=1).round(2).idxmax() if drawable else None


def _effect(
    model: Predictor,
    sample: pd.DataFrame,
    name: str,
    strengths: pd.DataFrame,
    evaluations: int,
    rng: np.random.Generator,
) -> Effect:
    others = strengths.loc[name].drop(name)
    if is_category(sample[name]) or not (others >= _LOCAL_FROM).any():
        return partial_dependence(model, sample, name, evaluations, rng)
    return accumulated_local_effects(model, sample, name, others.idxmax(), evaluations, rng)
