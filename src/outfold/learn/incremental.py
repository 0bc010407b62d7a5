"""Incremental learning: updating an ensemble with a batch, without its earlier training rows."""

from dataclasses import dataclass, replace

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.errors import InputError, listing
from outfold.core.problem import Problem
from outfold.learn.candidate import Recipe
from outfold.learn.ensemble import Ensemble, FittedMember
from outfold.learn.features.dense import DenseTransform
from outfold.learn.features.encoder import Encoded
from outfold.learn.models.family import TrainingData
from outfold.learn.models.registry import FAMILIES
from outfold.learn.models.target_transform import ClassCoding, NumberCoding, family_loss
from outfold.learn.monotone import column_signs
from outfold.learn.search.balance import updated_level
from outfold.learn.search.fitting import contained


@dataclass(frozen=True)
class Update:
    ensemble: Ensemble
    # What the model scored on the batch before it learnt from it.
    score: float
    rows: int
    updated: tuple[str, ...]
    unchanged: tuple[str, ...]


def can_update(recipe: Recipe) -> bool:
    return any(FAMILIES[member.candidate.family].update for member in recipe.members)


def score_batch(recipe: Recipe, batch: Problem, predictions: Floats) -> float:
    metric = replace(batch.target.metric(recipe.metric), payoff=recipe.payoff, costs=recipe.costs)
    return metric.score(batch.y, predictions, batch.weights)


def update(ensemble: Ensemble, batch: Problem, seed: int) -> Update:
    """Every row counts the same, old or new. The preparation and the weights stay as they are."""
    target, recipe = ensemble.target, ensemble.recipe
    if not target.type.supports("incremental_update"):
        raise InputError(f"A {target.task} model cannot be updated. Use `outfold train --refit`.")
    if not can_update(recipe):
        able = [name for name, family in FAMILIES.items() if family.update]
        raise InputError(
            f"No member of this model can learn a batch at a time: only {listing(able)} can. "
            "Use `outfold train --refit` on all rows."
        )
    parts = [part for part in recipe.members for _ in range(part.seeds)]
    learners = [FAMILIES[part.candidate.family].update for part in parts]
    score = score_batch(recipe, batch, ensemble.predict(batch.features))
    encoded = ensemble.encoder.encode(batch.features[list(ensemble.columns)])
    members = []
    for number, (member, part, learn) in enumerate(
        zip(ensemble.members, parts, learners, strict=True)
    ):
        rows = _rows(ensemble, member, encoded, batch)
        if learn and len(rows.y):
            loss = family_loss(member.coding, target.type.loss_for(recipe.metric))
            rows = replace(rows, seed=seed + number, loss=loss)
            with contained():
                share = len(rows.y) / (len(rows.y) + ensemble.rows)
                fitted = learn(member.fitted, rows, share, **part.candidate.parameters)
                coding = updated_level(member.coding, member.fitted, fitted, rows, share)
                member = replace(member, fitted=fitted, coding=coding)
        members.append(member)
    names = {part.candidate.name: bool(learn) for part, learn in zip(parts, learners, strict=True)}
    target = replace(target, non_negative=target.non_negative and bool(batch.y.min() >= 0))
    return Update(
        replace(ensemble, target=target, members=tuple(members), rows=ensemble.rows + len(batch)),
        score,
        len(batch),
        tuple(name for name, learns in names.items() if learns),
        tuple(name for name, learns in names.items() if not learns),
    )


def _rows(
    ensemble: Ensemble, member: FittedMember, encoded: Encoded, batch: Problem
) -> TrainingData:
    """The batch as the member's family saw its training rows, less those that it cannot code."""
    coding = member.coding
    x = encoded.values if member.view is None else ensemble.views[member.view].transform(encoded)
    usable = np.ones(len(batch), bool)
    if isinstance(coding, ClassCoding):
        usable = np.isin(batch.y, coding.present)
    elif isinstance(coding, NumberCoding) and coding.power != 1:
        usable = batch.y > 0 if coding.power == 0 else batch.y >= 0
    classes = len(coding.present) if isinstance(coding, ClassCoding) else 0
    categorical = (ensemble.views[member.view] if member.view else encoded).categorical
    rows = TrainingData(
        x[usable], coding.encode(batch.y[usable]), classes, batch.weights[usable], 0, categorical
    )
    view = ensemble.views.get(member.view or "")
    sources = (view if isinstance(view, DenseTransform) else ensemble.encoder).sources
    rows = replace(rows, signs=column_signs(ensemble.target, sources))
    return rows if member.selected is None else rows.narrowed(member.selected)
