"""The classes as seen by a discriminant and by a forest."""

import numpy as np

from outfold.analysis.diagnostics.label_errors import MIN_ODDS
from outfold.analysis.explanation.class_projections import ClassProjections
from outfold.core.arrays import Floats
from outfold.core.problem import Target
from outfold.report.blocks import Chapter, Plot, Points

_MAX_CLASSES, _MAX_NAMED = 20, 4  # what one plot can show


def projection_chapters(shown: ClassProjections | None, target: Target) -> list[Chapter]:
    if shown is None:
        return []
    text = (
        f"Both projections show {len(shown.y):,} rows that they were not fitted to, so they cannot "
        "invent a separation. Classes that overlap here may still separate in more dimensions."
    )
    if len(shown.doubtful):
        text += (
            " A ring marks a possible label error: out of fold, the features make another class at "
            f"least {MIN_ODDS:g} times as likely as the row's label."
        )
    second = "second discriminant" if target.outputs > 2 else "principal component of the rest"
    marks = _scatters(shown, shown.discriminant, target)
    caption = "The linear projection that separates the classes best."
    linear = Plot("Linear discriminant analysis", "first discriminant", second, marks, caption)
    marks = _scatters(shown, shown.proximity, target)
    caption = "Rows lie close when a forest's trees often put them in the same leaf."
    axes = "first coordinate", "second coordinate"
    forest = Plot("Random forest proximities", *axes, marks, caption)
    return [Chapter("explanations", "Projections of the classes", [text, linear, forest])]


def _scatters(shown: ClassProjections, places: Floats, target: Target) -> list[Points]:
    labels, counts = np.unique(shown.y, return_counts=True)
    named = np.sort(labels[np.argsort(-counts, kind="stable")[:_MAX_CLASSES]])
    members = [(str(target.classes[label]), shown.y == label) for label in named]
    if len(named) < len(labels):
        members.append(("other classes", ~np.isin(shown.y, named)))
    scatters = [Points(places[rows, 0], places[rows, 1], name) for name, rows in members]
    if len(shown.doubtful):
        names = [f"row {row}" for row in shown.rows[shown.doubtful[:_MAX_NAMED]]]
        x, y = places[shown.doubtful].T
        scatters.append(Points(x, y, "possible label error", marked=True, names=names))
    return scatters
