"""The second model of a table that follows time, which fills in the table's own period."""

from dataclasses import asdict

from outfold.core.errors import listing
from outfold.core.metrics import Score
from outfold.core.rounding import metric_label, number
from outfold.learn.resampling.period import Period
from outfold.report.blocks import Chapter


def same_period_chapter(period: Period, score: Score) -> Chapter:
    verdict = (
        f"A row from within the training period, going by {listing(period.columns)}, gets a second "
        f"model: expect {metric_label(score.metric)} {number(score.value)} there "
        f"({number(score.low)} to {number(score.high)})."
    )
    why = (
        "The best way to predict later rows is seldom the best way to fill in rows among known "
        "ones, so that was searched for too, on random folds. The rest of this report is about "
        "the model for later rows."
    )
    return Chapter(
        "models",
        "Rows from the same period",
        [verdict, why],
        verdict=[verdict],
        aside=True,
        summary={"same_period": {"columns": period.columns, "score": asdict(score)}},
    )
