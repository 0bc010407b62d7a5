"""Where the held-out predictions went wrong, and what another decision threshold would give."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from outfold.analysis.assessment.totals import HeldOutTotals, predicts_means, totals_finding
from outfold.analysis.explanation import prediction_errors
from outfold.analysis.explanation.prediction_errors import HeldOutSample
from outfold.analysis.explanation.thresholds import rare_class_finding, threshold_table
from outfold.core.arrays import Ints
from outfold.core.rounding import number, percent
from outfold.learn.search.decision_threshold import threshold_of
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Block, Chapter, Grid, Heat, Line, Mark, Plot, Points
from outfold.report.chapters.lift import lift_chapter

_MAX_CURVES, _MAX_CLASSES = 6, 25  # what one plot can show
_UNIT = np.array([0.0, 1.0])


def error_chapters(trained: TrainingResult) -> list[Chapter]:
    if trained.problem.target.deviance:
        return [lift_chapter(trained)]
    held = prediction_errors.held_out_sample(trained)
    which = "a random sample of " if len(held.y) < len(trained.scored) else ""
    text = f"From {which}{len(held.y):,} rows, each predicted by models that had not seen it."
    if not held.target.classes:
        findings = [totals_finding(HeldOutTotals.of(trained))] if predicts_means(trained) else []
        return [Chapter("errors", "How far off it is", [text, *_residuals(held)], findings)]
    matrix, table = prediction_errors.class_errors(held, trained.ensemble.decide(held.predictions))
    caption = (
        "Recall is the share of a class that was found, and precision the share of its predictions "
        "that were right."
    )
    blocks: list[Block] = [text, _calibration(held), *_curves(held), _confusion(held, matrix)]
    blocks.append(Grid("Each class, the hardest first", table, caption))
    mistakes = Chapter("errors", "What it gets wrong", blocks, tables={"classes": table})
    return [threshold_chapter(trained), mistakes]


def threshold_chapter(trained: TrainingResult) -> Chapter:
    target = trained.problem.target
    threshold = threshold_of(trained.metric.payoff, target)
    if target.positive is None or threshold is None:
        return Chapter("errors", "Rare classes", findings=[rare_class_finding(trained, None)])
    table, rate, count = threshold_table(trained, threshold)
    name, cuts = str(target.classes[target.positive]), table["threshold"]
    own = table[cuts == threshold].iloc[0]
    recall, precision = percent(own.recall), percent(own.precision)
    outcome = f"finds {recall} of them and is right {precision} of the time"
    outcome = outcome if own.flagged else "no held-out row reaches"
    verdict = (
        f"The positive class is {name!r} ({percent(rate)} of rows). It is predicted above a "
        f"probability of {threshold:.3g}, which {outcome}."
    )
    shown = {
        "threshold": [f"{cut:.3g}" + " (now)" * (cut == threshold) for cut in cuts],
        "rows flagged": table["flagged"].map(percent),
        "found (recall)": table["recall"].map(percent),
        "right (precision)": table["precision"].map(percent),
        "cost ratio": ((1 - cuts) / cuts).round(1),
    }
    caption = (
        f"From held-out rows, {count:,} of them {name!r}. A threshold is best when a miss costs as "
        "much as its cost ratio in false alarms. Give it to predict, or train with those costs to "
        "keep it in the model. Neither changes the probabilities."
    )
    grid = Grid(f"Flagging {name!r} above each probability", pd.DataFrame(shown), caption)
    findings, tables = [rare_class_finding(trained, table)], {"thresholds": table}
    return Chapter("errors", "Choosing a threshold", [grid], findings, [verdict], tables=tables)


def _residuals(held: HeldOutSample) -> Iterator[Plot]:
    x_label, predicted = f"predicted {held.target.name}", held.predictions[:, 0]
    errors = held.y - predicted
    sizes, (middles, means, low, high) = prediction_errors.residual_summary(predicted, errors)
    half, most = map(number, sizes)
    caption = f"Half of the errors are below {half}, and nine in ten below {most}."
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
        "A line that leaves zero shows a bias. A band that widens shows where it is less sure."
    )
    yield Plot("Residuals", x_label, "actual less predicted", marks, caption)


def _calibration(held: HeldOutSample) -> Plot:
    if (positive := held.target.positive) is not None:
        given, happened = held.predictions[:, positive], held.y == positive
        label = held.target.classes[positive]
        axes = f"predicted probability of {label}", f"share that was {label}"
    else:
        given, happened = held.predictions.max(axis=1), held.y == held.predictions.argmax(axis=1)
        axes = "probability of the likeliest class", "share in which it was right"
    x, y, low, high = prediction_errors.calibration_curve(given, happened, held.weights)
    observed = Line(x, y, "observed, 95% interval", low, high, dots=True)
    caption = "Where the band holds the diagonal, a probability can be taken at face value."
    return Plot("Calibration", *axes, [Line.across(x, label="perfect"), observed], caption)


def _curves(held: HeldOutSample) -> Iterator[Plot]:
    target, roc, precise = held.target, [], []
    shares = np.bincount(held.y, held.weights, target.outputs) / held.weights.sum()
    losses = np.bincount(held.y, target.row_losses(held.y, held.predictions), target.outputs)
    labels = sorted(np.argsort(-losses, kind="stable")[:_MAX_CURVES].tolist())
    for label in labels if target.positive is None else [target.positive]:
        if 0 < shares[label] < 1 - 1e-12:
            pair = held.predictions[:, label], held.y == label
            alarms, recall, precision = prediction_errors.roc_and_precision(*pair, held.weights)
            roc.append(Line(alarms, recall, str(target.classes[label])))
            precise.append(Line(recall, precision, str(target.classes[label])))
    roc.append(Line.across(_UNIT, label="guessing"))
    which = "Each class against the rest."
    if target.positive is not None:
        which = "Each point is one threshold on the probability."
        precise.append(Line.across(_UNIT, shares[target.positive], "guessing"))
    elif target.outputs > _MAX_CURVES:
        which = f"The {_MAX_CURVES} classes with the most loss, each against the rest."
    found = "share of the class found (recall)"
    yield Plot("ROC curve", "share of other rows flagged", found, roc, f"{which} Top left is best.")
    axes = found, "share of flags that are right (precision)"
    yield Plot("Precision and recall", *axes, precise, f"{which} Top right is best.", y_span=(0, 1))


def _confusion(held: HeldOutSample, confusion: Ints) -> Plot:
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    mistakes = confusion.sum(axis=0) + confusion.sum(axis=1) - 2 * confusion.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MAX_CLASSES])
    caption = "Counts of rows. Those on the diagonal were right."
    if len(shown) < len(confusion):
        caption += f" Only the {len(shown)} classes in the most mistakes are shown."
    labels, cells = [str(held.target.classes[label]) for label in shown], np.ix_(shown, shown)
    heat = Heat(confusion[cells], labels, labels, "share of the actual class", shares[cells])
    return Plot("Confusion", "predicted class", "actual class", [heat], caption)
