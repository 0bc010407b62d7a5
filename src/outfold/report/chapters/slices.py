"""The worst slices: the subgroups of rows on which the model is weakest."""

import numpy as np
import pandas as pd

from outfold.analysis.monitoring.relative_loss import score_text
from outfold.analysis.monitoring.worst_slices import WorstSlices
from outfold.core.rounding import metric_label, number, percent
from outfold.report.blocks import Bars, Block, Chapter, Grid, Line, Plot

_TITLE = "Where the model is weakest"


def slices_chapter(worst: WorstSlices) -> Chapter:
    if not worst.slices:
        return Chapter("errors", _TITLE, findings=[worst.finding])
    first, overall, label = worst.slices[0], worst.overall, metric_label(worst.overall.metric)
    table = pd.DataFrame(
        {
            "slice": each.where,
            "share": each.share,
            "rows": each.rows,
            "score": each.score.value,
            "low": each.score.low,
            "high": each.score.high,
            "baseline": each.score.baseline,
            "worse": worst.is_worse(each),
        }
        for each in worst.slices
    )
    value, low, high = table[["score", "low", "high"]].to_numpy().T
    bars = Bars(list(table["slice"]), value, low=low, high=high, dots=True)
    guide = Line.across(np.array([overall.value]), label="all rows")
    shown = {
        "slice": table["slice"],
        "share of rows": table["share"].map(percent),
        "rows scored": table["rows"],
        f"{label} (95% interval)": [score_text(each.score) for each in worst.slices],
        "with no features": table["baseline"].map(number),
        "worse than overall": table["worse"],
    }
    caption = (
        f"Over all rows the {label} is {number(overall.value)}. A slice is worse than that if its "
        "whole interval is. A slice can be harder for any model, so compare its score with that "
        "of ignoring every feature on the same rows."
    )
    blocks: list[Block] = [
        "A slice is one level of a category, one tail of a number, or the rows that lack a value. "
        "The slices with the highest loss were chosen on half of the out-of-fold predictions and "
        "scored on the other half, so that the search does not bias their scores.",
        Plot("Worst slices", label, "", [bars, guide], "With 95% bootstrap intervals."),
        Grid("Scores of the worst slices", pd.DataFrame(shown), caption),
    ]
    verdict = (
        f"The model is weakest where {first.where} ({percent(first.share)} of rows), with "
        f"{label} {number(first.score.value)}. Ignoring every feature gives "
        f"{number(first.score.baseline)} there."
    )
    return Chapter(
        "errors",
        _TITLE,
        blocks,
        [worst.finding],
        [verdict] if worst.is_worse(first) else [],
        summary={"worst_slice": {"where": first.where, "share": first.share, "score": first.score}},
        metrics={"worst_slice_score": first.score.value},
        tables={"worst_slices": table},
    )
