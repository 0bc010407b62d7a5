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
        "rows trained on",
        "log loss" if curve.target.classes else "mean squared error",
        [
            Line(curve.rows, curve.losses, "error on held-out rows", dots=True),
            Line(curve.rows[split], curve.biases[split], "bias and noise", dots=True),
        ],
        "The gap between the lines is variance, which more rows remove. It is measured between "
        "two models fitted on separate rows, so it stops at half the largest size. The model is "
        "a small booster: the delivered one is usually better, and may gain more from more rows.",
        log_x=True,
    )
    table = pd.DataFrame({"rows": curve.rows, "loss": curve.losses})
    table = table.assign(bias_and_noise=curve.biases, variance=curve.variances)
    return Chapter("models", TITLE, [plot], (curve.finding,), tables={"learning_curve": table})
