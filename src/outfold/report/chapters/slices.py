"""The stress test: the parts of the training rows on which the model does worst."""

import numpy as np

from outfold.analysis.drift.slices import WorstSlices
from outfold.core.rounding import metric_label
from outfold.report.blocks import Chapter, Line, Plot
from outfold.report.chapters.monitoring import score_bars

_TITLE = "If the next rows are different"


def slices_chapter(worst: WorstSlices) -> Chapter:
    if not worst.slices:
        return Chapter("drift", _TITLE, findings=[worst.finding])
    first, overall, label = worst.slices[0], worst.overall, metric_label(worst.overall.metric)
    bars = score_bars([each.where for each in worst.slices], [each.score for each in worst.slices])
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
        [worst.finding],
        summary={"worst_slice": {"where": first.where, "share": first.share, "score": first.score}},
        metrics={"worst_slice_score": first.score.value},
    )
