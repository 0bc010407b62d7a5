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
    gini = target.metric("gini").score(held.y, trained.held_out, held.weights)
    first, last = lift["actual"].iloc[[0, -1]]
    text = (
        f"From {whole.rows:,} rows, each predicted by models that had not seen it. The mean "
        f"{unit} is {number(whole.actual)}, against {number(whole.expected)} expected. It is "
        f"{number(first)} where the predictions are lowest, and {number(last)} where they are "
        "highest."
    )
    blocks: list[Block] = [text, _lift_plot(lift, unit, base), _lorenz_plot(held, gini, base)]
    caption = (
        "A ratio above 1 means more than was predicted. Expect one 95% interval in twenty to miss "
        "1 by chance."
    )
    blocks.append(Grid("Actual against expected, by decile", lift, caption))
    segments = held.segments(trained.problem.features.take(trained.scored))
    names = pd.DataFrame(list(segments), columns=["column", "segment"])
    by_segment = pd.concat([names, _table(segments.values(), base)], axis=1)
    if segments:
        caption = "For the columns along which the predictions vary most."
        blocks.append(Grid("Actual against expected, by segment", by_segment, caption))
    return Chapter(
        "errors",
        "Lift, and actual against expected",
        blocks,
        [totals_finding(held)],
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


def _lift_plot(lift: pd.DataFrame, unit: str, base: str) -> Plot:
    x, actual, expected = lift[["decile", "actual", "expected"]].to_numpy(float).T
    low, high = lift[["95% from", "95% to"]].to_numpy().T * expected
    marks: list[Mark] = [
        Line(x, actual, "actual, 95% interval", low, high, dots=True),
        Line(x, expected, "expected", dots=True),
    ]
    caption = "The steeper the lines, the better risks are told apart. They should run together."
    return Plot("Lift", f"decile of {base}, by prediction", unit, marks, caption)


def _lorenz_plot(held: HeldOutTotals, gini: float, base: str) -> Plot:
    grid = np.linspace(0, 1, _CURVE_POINTS)
    curve = np.interp(grid, *lorenz_curve(held.y, held.predictions, held.weights))
    marks: list[Mark] = [Line(grid, curve, "model"), Line.across(grid, label="no features")]
    caption = f"The Gini index, {number(gini)}, is twice the area between the two lines."
    axes = f"share of {base}, from the lowest prediction", f"share of {held.target.name}"
    return Plot("Lorenz curve", *axes, marks, caption)
