"""The monotone constraints: each column's effect beside the data, and what they cost."""

from collections.abc import Sequence

import numpy as np

from outfold.analysis.assessment.constraint_cost import ConstraintCost
from outfold.analysis.assessment.constraints import DIRECTIONS, ConstrainedEffect
from outfold.core.problem import Target
from outfold.core.rounding import metric_label
from outfold.report.blocks import Bars, Chapter, Grid, Line, Mark, Plot

_MAX_PLOTS = 8  # the contradicted columns come first
_LABELS = "partial dependence", "data, 95% interval"


def constraints_chapter(
    target: Target,
    effects: Sequence[ConstrainedEffect],
    cost: ConstraintCost,
    further_targets: bool,
) -> Chapter:
    subject = f"predicted {target.name}"
    if target.positive is not None:
        subject = f"probability of {target.classes[target.positive]}"
    named = {
        word: [name for name, own in target.monotone.items() if own == sign]
        for sign, word in DIRECTIONS.items()
    }
    promises = (
        f"never {verb} as {' or '.join(map(repr, names))} rises"
        for verb, names in zip(("falls", "rises"), named.values(), strict=True)
        if names
    )
    promise = f"For every row, the {subject} {', and '.join(promises)}."
    promise += " The further targets are not constrained." * further_targets
    grid = Grid.of(
        "What the constraints cost",
        ["Metric", "With them", "Without", "Worse by", "95% from", "95% to"],
        [
            (
                metric_label(cost.metric),
                cost.constrained,
                cost.unconstrained,
                cost.value,
                cost.low,
                cost.high,
            )
        ],
        "A paired difference on the same folds. The search was run again without the constraints, "
        "on the candidates that had earned weight and on those that cannot be constrained. It "
        f"chose {', '.join(cost.reference)}.",
    )
    shown = sorted(effects, key=lambda effect: not effect.finding.raised)[:_MAX_PLOTS]
    figures = {"value": cost.value, "low": cost.low, "high": cost.high}
    summary = {**named, "cost": figures, "unconstrained": cost.unconstrained}
    return Chapter(
        "models",
        "Monotone constraints",
        [promise, grid, *(_plot(effect, subject) for effect in shown)],
        [cost.finding, *(effect.finding for effect in effects)],
        [promise] if cost.finding.raised else [promise, cost.finding.message],
        {"constraints": summary},
        {"constraint_cost": cost.value},
    )


def _plot(effect: ConstrainedEffect, subject: str) -> Plot:
    title, labels = f"{effect.column}, {DIRECTIONS[effect.sign]}", _LABELS
    caption = (
        "The data are the partial dependence plus the mean out-of-fold residual, so they part from "
        "the model where the constraint does not fit."
    )
    margins = np.nan_to_num(effect.margins, posinf=0)
    low, high = effect.means - margins, effect.means + margins
    marks: list[Mark]
    if effect.grid.dtype == "category":
        marks = [Bars(effect.grid.tolist(), effect.curve, labels[0], dots=True)]
        if len(effect.middles) == len(effect.grid):
            marks.append(
                Bars(effect.middles.tolist(), effect.means, labels[1], low, high, dots=True)
            )
        return Plot(title, subject, effect.column, marks, caption)
    marks = [
        Line(effect.grid.to_numpy(), effect.curve, labels[0]),
        Line(effect.middles.to_numpy(), effect.means, labels[1], low, high, dots=True),
    ]
    return Plot(title, effect.column, subject, marks, caption)
