"""Predicting the same rows at each stage of a fit, without running a booster's trees twice."""

from dataclasses import replace
from typing import Any

from outfold.core.arrays import Floats
from outfold.learn.ensemble import FittedMember
from outfold.learn.models.families.boosting import BoostedTrees
from outfold.learn.models.trees import Trees


class _ScoredOnce:
    def __init__(self, trees: Trees) -> None:
        self._trees = trees
        self._scores: Floats | None = None

    def scores(self, x: Floats) -> Floats:
        if self._scores is None:
            self._scores = self._trees.scores(x)
        return self._scores


class StagedPredictor:
    """A booster's stage shares its earlier blocks of trees with the stage before it."""

    def __init__(self, matrix: Floats) -> None:
        self._matrix = matrix
        self._blocks: dict[int, Any] = {}

    def predict(self, member: FittedMember) -> Floats:
        if isinstance(fitted := member.fitted, BoostedTrees):
            blocks = (self._blocks.setdefault(id(b), _ScoredOnce(b)) for b in fitted.blocks)
            member = replace(member, fitted=replace(fitted, blocks=tuple(blocks)))
        return member.predict(self._matrix)
