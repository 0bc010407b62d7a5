"""Run every method that explains a model, within a fixed number of predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.analysis.explanation.class_projections import ClassProjections, project_classes
from outfold.analysis.explanation.correlated_features import associations, groups_of
from outfold.analysis.explanation.functional_anova import AnovaTerm, decompose, interactions
from outfold.analysis.explanation.importance import Importance, permutation_importance
from outfold.analysis.explanation.partial_dependence import (
    Effect,
    PairEffect,
    accumulated_local_effects,
    pair_dependence,
    partial_dependence,
)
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
    tree: SurrogateTree | None
    projections: ClassProjections | None
    # The most important first.
    groups: Sequence[Importance] = ()
    # In a wide model, all the columns beyond those groups, shuffled together.
    rest: Importance | None = None
    effects: Sequence[Effect] = ()
    terms: Sequence[AnovaTerm] = ()
    pairs: Sequence[PairEffect] = ()


def explain(trained: TrainingResult, seed: int = 0, thorough: bool = False) -> Explanation:
    features, target, model = trained.problem.features, trained.problem.target, trained.ensemble
    importance = dict.fromkeys(features.columns, 0.0)
    tree, projections = fit_surrogate_tree(trained, seed), project_classes(trained, seed)
    read = set(model.columns)
    if not read:
        return Explanation(target, importance, tree, projections)
    evaluations = affordable(model, _SECONDS, _MIN_EVALUATIONS, _MAX_EVALUATIONS)
    evaluations *= 10 if thorough else 1
    rng = np.random.default_rng(seed)
    sample = features.take(sample_positions(len(features), _SAMPLE, rng)).reset_index(drop=True)

    most = _MAX_COLUMNS if thorough or len(read) <= _MAX_COLUMNS else _MAX_OF_A_WIDE_MODEL
    strengths = associations(sample, screen_features(trained, most, seed))
    groups = groups_of(strengths)
    grouped = {name for group in groups for name in group}
    rest = tuple(name for name in model.columns if name not in grouped)
    found = permutation_importance(
        trained, [*groups, rest] if rest else groups, evaluations // 2, seed
    )
    for group in found:
        members = [name for name in group.columns if name in read]
        importance |= dict.fromkeys(members, max(group.value, 0) / len(members))
    ranked = tuple(group for group in found if group.columns != rest)

    leaders = [group.columns for group in ranked if group.value > 0]
    loss, leading = target.type.loss, leaders[:_DECOMPOSED]
    terms = decompose(model, loss, sample, leading, evaluations // 3, rng) if leaders else []
    plotted = {group: name for group in leaders if (name := _central(sample, group, strengths))}
    each = evaluations // 36  # the share of one curve
    effects = [
        _effect(model, sample, n, strengths, each, rng) for n in [*plotted.values()][:_CURVES]
    ]
    notable = [t.groups for t in interactions(terms) if t.size > _NOTABLE * terms[0].size]
    names = [[plotted[group] for group in pair] for pair in notable if {*pair} <= {*plotted}]
    pairs = [pair_dependence(model, sample, pair, each, rng) for pair in names[:_PAIRS]]
    others = next((group for group in found if group.columns == rest), None)
    return Explanation(target, importance, tree, projections, ranked, others, effects, terms, pairs)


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
