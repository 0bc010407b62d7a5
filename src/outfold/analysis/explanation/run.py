"""Everything that the report says about what a model relies on, within a fixed amount of work."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.analysis.explanation.association import associations, groups_of
from outfold.analysis.explanation.companion import Companion, fit_companion
from outfold.analysis.explanation.decomposition import Term, decompose
from outfold.analysis.explanation.effects import (
    Effect,
    PairEffect,
    is_category,
    local_effects,
    pair_dependence,
    partial_dependence,
)
from outfold.analysis.explanation.effort import affordable
from outfold.analysis.explanation.importance import Importance, permutation_importance
from outfold.analysis.explanation.maps import ClassMaps, map_classes
from outfold.analysis.explanation.sampling import is_text
from outfold.analysis.explanation.shortlist import shortlist
from outfold.core.problem import Predictor, Target
from outfold.core.stats import sample_positions
from outfold.learn.trained import TrainingResult

# Effort is counted in predicted rows. A slow model gets fewer.
_SECONDS, _MIN_EFFORT, _MAX_EFFORT = 1.3, 5000, 40_000
_SAMPLE = 1000
_MAX_COLUMNS = 100
_MAX_OF_A_WIDE_MODEL = 40
_DECOMPOSED = 6
_CURVES = 6
_PAIRS = 2
# From this association on, partial dependence would rest on rows that do not occur.
_LOCAL_FROM = 0.5
# A weaker interaction than this share of the largest term is not worth a plot.
_NOTABLE = 0.1


@dataclass(frozen=True)
class Explanation:
    target: Target
    # For every feature: an equal share of its group's importance, and 0 if the model ignores it.
    importance: dict[str, float]
    # The most important first.
    groups: tuple[Importance, ...] = ()
    # In a wide model, all the columns beyond those groups, shuffled together.
    rest: Importance | None = None
    effects: tuple[Effect, ...] = ()
    terms: tuple[Term, ...] = ()
    pairs: tuple[PairEffect, ...] = ()
    companion: Companion | None = None
    maps: ClassMaps | None = None


def explain(trained: TrainingResult, seed: int = 0, thorough: bool = False) -> Explanation:
    features, target, model = trained.problem.features, trained.problem.target, trained.ensemble
    importance = dict.fromkeys(features.columns, 0.0)
    companion, maps = fit_companion(trained, seed), map_classes(trained, seed)
    read = set(model.columns)
    if not read:
        return Explanation(target, importance, companion=companion, maps=maps)
    effort = affordable(model, _SECONDS, _MIN_EFFORT, _MAX_EFFORT) * (10 if thorough else 1)
    rng = np.random.default_rng(seed)
    sample = features.take(sample_positions(len(features), _SAMPLE, rng)).reset_index(drop=True)

    most = _MAX_COLUMNS if thorough or len(read) <= _MAX_COLUMNS else _MAX_OF_A_WIDE_MODEL
    strengths = associations(sample, shortlist(trained, most, seed))
    groups = groups_of(strengths)
    grouped = {name for group in groups for name in group}
    rest = tuple(name for name in model.columns if name not in grouped)
    found = permutation_importance(trained, [*groups, rest] if rest else groups, effort // 2, seed)
    for group in found:
        members = [name for name in group.columns if name in read]
        importance |= dict.fromkeys(members, max(group.value, 0) / len(members))
    ranked = tuple(group for group in found if group.columns != rest)

    leaders = [group.columns for group in ranked if group.value > 0]
    terms = (
        decompose(
            model, trained.problem.target.type.loss, sample, leaders[:_DECOMPOSED], effort // 3, rng
        )
        if leaders
        else []
    )
    faces = {group: name for group in leaders if (name := _face(sample, group, strengths))}
    effects = [
        _effect(model, sample, name, strengths, effort // 36, rng)
        for name in list(faces.values())[:_CURVES]
    ]
    notable = [
        [faces[group] for group in term.groups]
        for term in terms
        if len(term.groups) == 2
        and term.size > _NOTABLE * terms[0].size
        and {*term.groups} <= {*faces}
    ]
    pairs = [pair_dependence(model, sample, pair, effort // 36, rng) for pair in notable[:_PAIRS]]
    return Explanation(
        target,
        importance,
        ranked,
        next((group for group in found if group.columns == rest), None),
        tuple(effects),
        tuple(terms),
        tuple(pairs),
        companion,
        maps,
    )


def _face(sample: pd.DataFrame, group: tuple[str, ...], strengths: pd.DataFrame) -> str | None:
    """The column to plot for a group: the most central of those that the model reads."""
    drawable = [
        name
        for name in group
        if name in strengths.index
        and not is_text(sample[name].dtype)
        and sample[name].nunique() > 1
    ]
    return strengths.loc[drawable, list(group)].sum(axis=1).round(2).idxmax() if drawable else None


def _effect(
    model: Predictor,
    sample: pd.DataFrame,
    name: str,
    strengths: pd.DataFrame,
    effort: int,
    rng: np.random.Generator,
) -> Effect:
    others = strengths.loc[name].drop(name)
    if is_category(sample[name]) or not (others >= _LOCAL_FROM).any():
        return partial_dependence(model, sample, name, effort, rng)
    return local_effects(model, sample, name, others.idxmax(), effort, rng)
