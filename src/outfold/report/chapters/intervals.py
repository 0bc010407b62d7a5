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
            "With --interval 0.9, predict gives each row a range that holds its total at least "
            f"nine times in ten. It is {number(whole.size)} wide on average. Small counts and "
            "zeros cannot be split, so among those it holds more."
        )
    elif conformal.constant_width is None:
        size = "classes in a set"
        parts.sort(key=lambda part: part.covered)
        text = (
            "With --interval 0.9, predict gives each row a set of classes that holds the true one "
            f"at least nine times in ten, whichever that is. Its mean size is {number(whole.size)}."
            " A class with under nine held-out rows has no promise of its own."
        )
    else:
        size = "mean width"
        text = (
            "With --interval 0.9, predict gives each row a range that holds the true value nine "
            f"times in ten. It is {number(whole.size)} wide on average"
        )
        varies = abs(whole.size - conformal.constant_width) > 1e-9 * whole.size
        text += (
            f", and wider where the model is less sure. One width for every row would have to be "
            f"{number(conformal.constant_width)}."
            if varies
            else ". These rows show no pattern in the size of the errors, so its width is constant."
        )
    if conformal.widening > 1:
        text += (
            f" Errors can change from period to period, so it is {conformal.widening - 1:.0%} "
            "wider than the held-out rows together need, and so covers more of them."
        )
    rows = [(part.part, part.rows, f"{part.covered:.1%}", part.size) for part in (whole, *parts)]
    grid = Grid.of("Coverage at 90%", ["held-out rows", "count", "covered", size], rows)
    metrics = {"interval_coverage": whole.covered, "interval_size": whole.size}
    return [Chapter("errors", "How sure a prediction is", [text, grid], metrics=metrics)]
