"""The coverage of conformal prediction on held-out rows: what `predict --interval` will give."""

from outfold.analysis.explanation.conformal import ConformalPredictor
from outfold.core.rounding import number
from outfold.report.blocks import Chapter, Grid


def interval_chapters(conformal: ConformalPredictor) -> list[Chapter]:
    if not conformal.coverage:
        return []
    whole, *parts = conformal.coverage
    if conformal.distribution:
        size = "mean width"
        text = (
            "With --interval 0.9, predict gives each row a conformal prediction interval that "
            f"covers its total at least 90% of the time. Its mean width is {number(whole.size)}. "
            "Small counts and zeros are discrete, so their coverage is higher."
        )
    elif conformal.constant_width is None:
        size = "mean set size"
        parts.sort(key=lambda part: part.covered)
        text = (
            "With --interval 0.9, predict gives each row a conformal prediction set: classes that "
            "include the true one at least 90% of the time, within each true class. Its mean size "
            f"is {number(whole.size)}. A class with fewer than nine held-out rows has no such "
            "guarantee."
        )
    else:
        size = "mean width"
        text = (
            "With --interval 0.9, predict gives each row a conformal prediction interval that "
            f"covers the true value 90% of the time. Its mean width is {number(whole.size)}"
        )
        varies = abs(whole.size - conformal.constant_width) > 1e-9 * whole.size
        text += (
            ", and it is wider where errors are larger. A constant width with that coverage would "
            f"be {number(conformal.constant_width)}."
            if varies
            else ". The size of the errors shows no pattern, so the width is constant."
        )
    if conformal.widening > 1:
        text += (
            " The size of the errors can change from period to period, so the interval is widened "
            f"by {conformal.widening - 1:.0%}, and covers more of the held-out rows than 90%."
        )
    if conformal.trend:
        text += (
            " Further ahead than the backtest looked, it grows with the trend in "
            f"{conformal.trend.column!r}, which may go on or stop."
        )
    rows = [
        (part.part, part.rows, f"{part.covered:.1%}", number(part.size)) for part in (whole, *parts)
    ]
    caption = "Coverage is an average over rows like these, not a promise for any single row."
    grid = Grid.of("Coverage at 90%", ["held-out rows", "count", "coverage", size], rows, caption)
    metrics = {"interval_coverage": whole.covered, "interval_size": whole.size}
    title = "Conformal prediction"
    return [Chapter("errors", title, [text, grid], metrics=metrics)]
