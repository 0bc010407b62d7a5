"""The stress test: the parts of the training rows on which the model does worst."""

import numpy as np

from outfold.analysis.drift.binning import MISSING, LevelBins
from outfold.analysis.drift.slices import Slice, WorstSlices
from outfold.core.findings import Finding
from outfold.report.blocks import Bars, Chapter, Line, Plot
from outfold.report.chapters.changes import cell_text, percent
from outfold.report.wording import metric_label, number

_TITLE = "If the next rows are different"


def slices_chapter(worst: WorstSlices) -> Chapter:
    if not worst.slices:
        message = "There are too few rows to choose a worst slice and score it on others."
        return Chapter("drift", _TITLE, findings=[Finding("worst_slice", "not_run", message)])
    first, overall, label = worst.slices[0], worst.overall, metric_label(worst.overall.metric)
    score = first.score
    if score.low <= overall.value <= score.high:
        found = "No slice of the rows does clearly worse than the whole. The one picked as worst"
    else:
        found = "The slice picked as worst"
    message = (
        f"{found} is where {slice_text(first)} ({percent(first.share)} of rows), with {label} "
        f"{number(score.value)} ({number(score.low)} to {number(score.high)}) against "
        f"{number(overall.value)} overall."
    )
    values = np.array(
        [[each.score.value, each.score.low, each.score.high] for each in worst.slices]
    )
    bars = Bars(
        [slice_text(each) for each in worst.slices],
        values[:, 0],
        "",
        values[:, 1],
        values[:, 2],
        dots=True,
    )
    guide = Line(np.full(2, overall.value), np.zeros(2), "all rows", guide=True)
    caption = (
        "Ranked on half of the held-out rows and scored on the other half, with 95% intervals."
    )
    return Chapter(
        "drift",
        _TITLE,
        [
            "This is a guess, not a forecast: it shows the score if the next rows all came from "
            "the hardest part of the training rows. With some of the next rows at hand, train "
            "--against or monitor estimates their score.",
            Plot("The worst slices", label, "", [bars, guide], caption),
        ],
        [Finding("worst_slice", "passed", message, (first.cut.column,), value=score.value)],
        summary={"worst_slice": {"where": slice_text(first), "share": first.share, "score": score}},
        metrics={"worst_slice_score": score.value},
    )


def slice_text(piece: Slice) -> str:
    cut, binning = piece.cut, piece.binning
    if cut.first == MISSING:
        return f"{cut.column} is missing"
    if isinstance(binning, LevelBins):
        return f"{cut.column} is {binning.names[cut.first]}"
    end = cell_text(binning.knots[cut.first or cut.last], binning.kind)
    return f"{cut.column} {'≥' if cut.first else '≤'} {end}"
