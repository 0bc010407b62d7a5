"""For counts and amounts: the lift chart, the Lorenz curve, and actual against expected."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from outfold.analysis.assessment.totals import Comparison, HeldOutTotals, totals_finding
from outfold.core.problem_types.counts import lorenz_curve
from outfold.core.rounding import number, percent
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Block, Chapter, Grid, Line, Mark, Plot

_CURVE_POINTS = 101


def lift_chapter(trained: TrainingResult) -> Chapter:
    held, target = HeldOutTotals.of(trained), trained.problem.target
    unit = f"{target.name} per unit of {target.exposure}" if target.exposure else target.name
    base = "exposure" if target.exposure else "rows"
    whole, lift = held.compare(), _table(held.deciles(), base)
    lift.insert(0, "decile", np.arange(1, len(lift) + 1))
    # Few rows, or tied predictions, make fewer parts.
    part = "decile" if len(lift) == 10 else "group"
    first, last = lift["actual"].iloc[[0, -1]]
    what = f"{target.name!r} per unit of {target.exposure!r}" if target.exposure else repr(unit)
    text = (
        f"In {whole.rows:,} held-out rows, {what} averages {number(whole.actual)}, against "
        f"{number(whole.expected)} expected (predicted). It averages {number(first)} in the "
        f"{part} with the lowest predictions, and {number(last)} in that with the highest."
    )
    blocks: list[Block] = [
        text,
        _lift_plot(lift, unit, f"{part} of {base}"),
        _lorenz_plot(held, base),
    ]
    caption = (
        f"Actual and expected are means of {what}. Their ratio is above 1 where the model predicts "
        "too little. The 95% interval is the ratio's, and one in twenty misses 1 by chance."
    )
    title = f"Actual against expected, by {part}"
    blocks.append(Grid(title, _shown(lift).rename(columns={"decile": part}), caption))
    segments = held.segments(trained.problem.features.take(trained.scored))
    names = pd.DataFrame(list(segments), columns=["column", "segment"])
    by_segment = pd.concat([names, _table(segments.values(), base)], axis=1)
    if segments:
        caption = "For the columns along which the predictions vary most."
        blocks.append(Grid("Actual against expected, by segment", _shown(by_segment), caption))
    return Chapter(
        "errors",
        "Lift, and actual against expected",
        blocks,
        [totals_finding(held)],
        [text],
        metrics={"actual_to_expected": whole.actual / whole.expected},
        tables={"lift": lift, "segments": by_segment},
    )


def _table(parts: Iterable[Comparison], base: str) -> pd.DataFrame:
    header = ["rows", f"share of {base}", "actual", "expected", "actual / expected"]
    rows = [
        (
            *(each.rows, percent(each.share), each.actual, each.expected),
            *(max(each.actual + side * each.margin, 0) / each.expected for side in (0, -1, 1)),
        )
        for each in parts
    ]
    return pd.DataFrame(rows, columns=[*header, "95% from", "95% to"])


def _shown(table: pd.DataFrame) -> pd.DataFrame:
    return table.round(dict.fromkeys(["actual / expected", "95% from", "95% to"], 2))


def _lift_plot(lift: pd.DataFrame, unit: str, parts: str) -> Plot:
    x, actual, expected = lift[["decile", "actual", "expected"]].to_numpy(float).T
    low, high = lift[["95% from", "95% to"]].to_numpy().T * expected
    marks: list[Mark] = [
        Line(x, actual, "actual, 95% interval", low, high, dots=True),
        Line(x, expected, "expected", dots=True),
    ]
    caption = (
        "The steeper the actual line, the better the model ranks rows. If it is calibrated, the "
        "expected line stays within the band."
    )
    return Plot(
        "Lift chart", f"{parts}, from the lowest predictions", f"mean {unit}", marks, caption
    )


def _lorenz_plot(held: HeldOutTotals, base: str) -> Plot:
    grid = np.linspace(0, 1, _CURVE_POINTS)
    curve = np.interp(grid, *lorenz_curve(held.y, held.predictions, held.weights))
    marks: list[Mark] = [Line(grid, curve, "model"), Line.across(grid, label="no features")]
    caption = (
        "The further below the diagonal, the better. The Gini index is twice the area between."
    )
    axes = f"share of {base}, from the lowest prediction", f"share of all {held.target.name}"
    return Plot("Lorenz curve", *axes, marks, caption)
