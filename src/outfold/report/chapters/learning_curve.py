"""The learning curve: whether more rows would help."""

import numpy as np
import pandas as pd

from outfold.analysis.assessment.learning_curve import LearningCurve
from outfold.report.blocks import Chapter, Line, Plot

TITLE = "Would more rows help?"


def learning_curve_chapter(curve: LearningCurve) -> Chapter:
    if not len(curve.rows):
        return Chapter("models", TITLE, findings=(curve.finding,))
    split = ~np.isnan(curve.variances)
    plot = Plot(
        "Learning curve",
        "training rows",
        "log loss" if curve.target.classes else "mean squared error",
        [
            Line(curve.rows, curve.losses, "held-out loss", dots=True),
            Line(curve.rows[split], curve.biases[split], "bias and irreducible noise", dots=True),
        ],
        "The gap between the lines is variance, which more rows reduce. Measuring it takes two "
        "models fitted on disjoint rows, so the lower line ends at half the largest size. The "
        "curve is that of a small gradient-boosted model, not of the delivered one.",
        log_x=True,
    )
    table = pd.DataFrame({"rows": curve.rows, "loss": curve.losses})
    table = table.assign(bias_and_noise=curve.biases, variance=curve.variances)
    return Chapter("models", TITLE, [plot], (curve.finding,), tables={"learning_curve": table})
