"""Errors of the out-of-fold predictions: residuals, calibration, ROC curve and confusion matrix."""

from collections.abc import Iterator

import numpy as np

from outfold.analysis.assessment.totals import HeldOutTotals, predicts_means, totals_finding
from outfold.analysis.explanation import prediction_errors
from outfold.analysis.explanation.prediction_errors import HeldOutSample
from outfold.analysis.explanation.thresholds import Thresholds
from outfold.core.arrays import Ints
from outfold.core.rounding import number
from outfold.learn.search.decision_threshold import threshold_of
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Block, Chapter, Grid, Heat, Line, Mark, Plot, Points
from outfold.report.chapters.lift import lift_chapter
from outfold.report.chapters.thresholds import threshold_chapter, threshold_marks

_MAX_CURVES, _MAX_CLASSES = 6, 25  # what one plot can show
_UNIT = np.array([0.0, 1.0])


def error_chapters(trained: TrainingResult) -> list[Chapter]:
    if trained.problem.target.deviance:
        return [lift_chapter(trained)]
    held = prediction_errors.held_out_sample(trained)
    text = f"From the out-of-fold predictions of {len(trained.scored):,} rows."
    if len(held.y) < len(trained.scored):
        text += f" The curves and scatter plots use a random sample of {len(held.y):,}."
    if not held.target.classes:
        findings = [totals_finding(HeldOutTotals.of(trained))] if predicts_means(trained) else []
        return [Chapter("errors", "Prediction errors", [text, *_residuals(held)], findings)]
    own = threshold_of(trained.metric.payoff, held.target)
    thresholds = None if own is None else Thresholds.of(trained, own)
    matrix, table = prediction_errors.class_errors(trained)
    shares = table[["recall", "precision"]].map("{:.1%}".format, na_action="ignore")
    caption = (
        "Recall is the share of a class's rows that are predicted as that class. Precision is the "
        "share of those predictions that are right."
    )
    blocks: list[Block] = [
        text,
        _calibration(held),
        *_curves(held, thresholds),
        _confusion(held, matrix),
        Grid("Recall and precision of each class", table.assign(**shares), caption),
    ]
    title = "Calibration and classification errors"
    errors = Chapter("errors", title, blocks, tables={"classes": table})
    return [threshold_chapter(trained, thresholds), errors]


def _residuals(held: HeldOutSample) -> Iterator[Plot]:
    x_label, predicted = f"predicted {held.target.name}", held.predictions[:, 0]
    errors = held.y - predicted
    sizes, (middles, means, low, high) = prediction_errors.residual_summary(predicted, errors)
    half, most = map(number, sizes)
    caption = f"The median absolute error is {half}, and 90% are below {most}."
    marks: list[Mark] = [Points(predicted, held.y), Line.across(predicted, label="no error")]
    yield Plot("Actual against predicted", x_label, f"actual {held.target.name}", marks, caption)
    worst = np.argsort(-np.abs(errors), kind="stable")[:5]
    labels = [f"row {row}" for row in held.rows[worst]]
    marks = [
        Points(predicted, errors),
        Points(predicted[worst], errors[worst], "largest errors", marked=True, names=labels),
        Line.across(predicted, 0),
        Line(middles, means, "mean and middle 80%", low, high),
    ]
    caption = (
        "Where the mean leaves zero the model is biased, and where the band widens its errors grow."
    )
    yield Plot("Residuals", x_label, "actual − predicted", marks, caption)


def _calibration(held: HeldOutSample) -> Plot:
    if (positive := held.target.positive) is not None:
        given, happened = held.predictions[:, positive], held.y == positive
        label = held.target.classes[positive]
        axes = f"predicted probability of {label}", f"observed share of {label}"
    else:
        given, happened = held.predictions.max(axis=1), held.y == held.predictions.argmax(axis=1)
        axes = "probability of the likeliest class", "observed accuracy"
    x, y, low, high = prediction_errors.calibration_curve(given, happened, held.weights)
    observed = Line(x, y, "observed, 95% interval", low, high, dots=True)
    caption = "The probabilities are well calibrated where the band contains the diagonal."
    return Plot("Calibration curve", *axes, [Line.across(x, label="perfect"), observed], caption)


def _curves(held: HeldOutSample, thresholds: Thresholds | None) -> Iterator[Plot]:
    target = held.target
    roc: list[Mark] = []
    precise: list[Mark] = []
    shares = np.bincount(held.y, held.weights, target.outputs) / held.weights.sum()
    losses = np.bincount(held.y, target.row_losses(held.y, held.predictions), target.outputs)
    labels = sorted(np.argsort(-losses, kind="stable")[:_MAX_CURVES].tolist())
    for label in labels if target.positive is None else [target.positive]:
        if 0 < shares[label] < 1 - 1e-12:
            pair = held.predictions[:, label], held.y == label
            alarms, recall, precision = prediction_errors.roc_and_precision(*pair, held.weights)
            roc.append(Line(alarms, recall, str(target.classes[label])))
            precise.append(Line(recall, precision, str(target.classes[label])))
    roc.append(Line.across(_UNIT, label="no features"))
    which = "Each class against the rest."
    if thresholds:
        which = "Each ring is labelled with its threshold, rounded."
        precise.append(Line.across(_UNIT, thresholds.rate, "no features"))
        roc.append(threshold_marks(thresholds, "false_positive_rate", "recall"))
        precise.append(threshold_marks(thresholds, "recall", "precision"))
    elif target.outputs > _MAX_CURVES:
        which = f"The {_MAX_CURVES} classes with the most loss, each against the rest."
    axes = "false positive rate", "recall (true positive rate)"
    yield Plot("ROC curve", *axes, roc, f"{which} Top left is best.")
    caption = f"{which} Top right is best."
    yield Plot("Precision-recall curve", "recall", "precision", precise, caption, y_span=(0, 1))


def _confusion(held: HeldOutSample, confusion: Ints) -> Plot:
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    mistakes = confusion.sum(axis=0) + confusion.sum(axis=1) - 2 * confusion.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MAX_CLASSES])
    caption = "Counts of rows. Those on the diagonal are right."
    if len(shown) < len(confusion):
        caption += f" Of {len(confusion):,} classes, the {len(shown)} most confused are shown."
    labels, cells = [str(held.target.classes[label]) for label in shown], np.ix_(shown, shown)
    heat = Heat(confusion[cells], labels, labels, "share of the actual class", shares[cells])
    return Plot("Confusion matrix", "predicted class", "actual class", [heat], caption)
