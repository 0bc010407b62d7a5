"""What a batch's labels showed."""

from collections.abc import Mapping

import numpy as np

from outfold.analysis.monitoring.concept_drift import ClassShares, LabelTests
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.metrics import Score
from outfold.core.problem import Target
from outfold.report.blocks import Bars, Block, Chapter, Plot
from outfold.report.wording import metric_label, number, percent


def outcome_chapter(
    outcome: LabelTests, target: Target, title: str = "What the labels show"
) -> Chapter:
    label = metric_label(outcome.realised.metric)
    blocks: list[Block] = [
        f"{outcome.rows:,} rows have labels. Their {label} is {score_text(outcome.realised)}, "
        f"where {score_text(outcome.expected)} was expected of them."
    ]
    findings = [_relation(outcome, target)]
    if (shares := outcome.shares) is not None:
        shown = np.argsort(-np.abs(shares.realised - shares.training), kind="stable")[:10]
        names = [str(target.classes[at]) for at in shown]
        sides = {
            "in training": shares.training,
            "predicted": shares.predicted,
            "realised": shares.realised,
        }
        bars = [Bars(names, 100 * values[shown], side) for side, values in sides.items()]
        blocks.append(Plot("Class shares", "% of rows", "", bars))
        findings.append(_shares(shares, target))
    return Chapter("drift", title, blocks, findings, metrics=outcome_metrics(outcome))


def outcome_metrics(outcome: LabelTests) -> dict[str, float]:
    counts = {"labelled_rows": outcome.rows, "realised_rise": outcome.rise}
    return score_metrics("realised", outcome.realised) | counts


def score_metrics(name: str, score: Score) -> dict[str, float]:
    return {f"{name}_score": score.value, f"{name}_low": score.low, f"{name}_high": score.high}


def score_text(score: Score) -> str:
    return f"{number(score.value)} ({number(score.low)} to {number(score.high)})"


def score_plot(scores: Mapping[str, Score]) -> Plot:
    value, low, high = np.array([[s.value, s.low, s.high] for s in scores.values()]).T
    label = metric_label(next(iter(scores.values())).metric)
    bars = Bars(list(scores), value, low=low, high=high, dots=True)
    return Plot("The score", label, "", [bars], "With 95% intervals.")


def _relation(outcome: LabelTests, target: Target) -> Finding:
    relation = outcome.relation
    if not relation.changed:
        message = "The errors are like those on similar training rows: the relation still holds."
        return Finding("concept_drift", "passed", message, value=relation.surplus)
    way = "above" if relation.surplus > 0 else "below"
    signs = [f"the loss is {percent(abs(relation.surplus))} {way} that of similar training rows"]
    if relation.bias and not target.classes:
        way = "low" if relation.bias > 0 else "high"
        signs.append(f"predictions are too {way} by {number(abs(relation.bias))} on average")
    elif relation.bias:
        signs.append(f"a class's probability is off by {abs(relation.bias):.2f} on average")
    if relation.columns:
        signs.append(f"the errors now move with {listing(relation.columns)}")
    message = (
        f"The way that {target.name!r} follows from the features has changed: {'; '.join(signs)}. "
        "Train again on recent rows."
    )
    return Finding("concept_drift", "warned", message, relation.columns, value=relation.surplus)


def _shares(shares: ClassShares, target: Target) -> Finding:
    if not shares.changed:
        return Finding("label_shift", "passed", "The class shares are as they were in training.")
    gaps = np.abs(shares.realised - shares.training)
    at = int(gaps.argmax()) if target.positive is None else target.positive
    message = (
        f"The share of {str(target.classes[at])!r} went from {percent(shares.training[at])} to "
        f"{percent(shares.realised[at])}; the model predicted {percent(shares.predicted[at])}."
    )
    return Finding("label_shift", "warned", message, (target.name,), value=float(gaps[at]))
