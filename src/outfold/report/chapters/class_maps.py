"""The classes as seen by a discriminant and by a forest."""

import numpy as np

from outfold.analysis.diagnostics.label_errors import MIN_ODDS
from outfold.analysis.explanation.maps import ClassMaps
from outfold.core.arrays import Floats
from outfold.core.problem import Target
from outfold.report.blocks import Block, Chapter, Plot, Points

_MAX_CLASSES = 20
_MAX_NAMED = 4


def map_chapters(maps: ClassMaps | None, target: Target) -> list[Chapter]:
    if maps is None:
        return []
    text = (
        f"Both maps were learnt from some rows and show {len(maps.y):,} others, so they cannot "
        "invent a separation. Classes that overlap here may still part in more dimensions."
    )
    if len(maps.doubtful):
        text += (
            " A ring marks a doubtful row: the model, without having seen it, finds another class "
            f"at least {MIN_ODDS:g} times as likely as its label, and not merely for being rare."
        )
    blocks: list[Block] = [
        text,
        Plot(
            "Discriminant map",
            "first discriminant",
            "second discriminant" if target.outputs > 2 else "widest direction left over",
            _scatters(maps, maps.discriminant, target),
            "The flat view that parts the classes best.",
        ),
        Plot(
            "Forest proximity map",
            "first coordinate",
            "second coordinate",
            _scatters(maps, maps.proximity, target),
            "Rows lie close when a forest's trees often put them in the same leaf.",
        ),
    ]
    return [Chapter("explanations", "Maps of the classes", blocks)]


def _scatters(maps: ClassMaps, places: Floats, target: Target) -> list[Points]:
    labels, counts = np.unique(maps.y, return_counts=True)
    named = np.sort(labels[np.argsort(-counts, kind="stable")[:_MAX_CLASSES]])
    members = [(str(target.classes[label]), maps.y == label) for label in named]
    if len(named) < len(labels):
        members.append(("other classes", ~np.isin(maps.y, named)))
    scatters = [Points(places[rows, 0], places[rows, 1], name) for name, rows in members]
    if len(maps.doubtful):
        names = [f"row {row}" for row in maps.rows[maps.doubtful[:_MAX_NAMED]]]
        x, y = places[maps.doubtful].T
        scatters.append(Points(x, y, "doubtful", marked=True, names=names))
    return scatters
