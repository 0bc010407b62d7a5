"""The score for rows that are not of the headline's case."""

from dataclasses import asdict

from outfold.analysis.assessment.route_plans import RoutePlan
from outfold.analysis.predictor import PART_ROWS
from outfold.core.errors import listing
from outfold.core.metrics import Score
from outfold.core.rounding import metric_label, number
from outfold.learn.resampling.entities import Entities
from outfold.learn.resampling.period import Period
from outfold.report.blocks import Chapter
from outfold.report.chapters.folds import scored_on


def route_chapter(route: RoutePlan, score: Score) -> Chapter:
    later = "later " if route.folds.time_column else ""
    verdict = (
        f"For {later}rows {' and '.join(map(_phrase, route.conditions))}, expect "
        f"{metric_label(score.metric)} {number(score.value)} ({number(score.low)} to "
        f"{number(score.high)})."
    )
    model = "The same model predicts them" if route.problem is None else "They get their own model"
    how = (
        f"{model}, with intervals and a drift reference for their case. The score comes from "
        f"{scored_on(route.folds)}. The rest of this report is not about such rows."
    )
    return Chapter(
        "models",
        PART_ROWS[route.name].capitalize(),
        [verdict, how],
        verdict=[verdict],
        aside=True,
        summary={route.name: {"columns": route.columns, "score": asdict(score)}},
        metrics={f"{route.name}_score": score.value},
    )


def _phrase(condition: Period | Entities) -> str:
    if isinstance(condition, Period):
        return f"from within the training period (by {listing(condition.columns)})"
    return f"of a {'known' if condition.known else 'new'} {condition.column!r}"
