"""A table of time series, and how the model compares with the naive forecast."""

from outfold.analysis.assessment.naive_baseline import NaiveBaseline
from outfold.report.blocks import Chapter


def series_chapter(naive: NaiveBaseline) -> Chapter:
    series, finding = naive.series, naive.finding
    method = (
        "The naive forecast is made from each fold's training rows and scored on the same later "
        "rows as the model, so both look equally far ahead."
    )
    summary = {
        "time": series.time,
        "columns": series.columns,
        "count": series.count,
        "frequency": series.unit,
        "season": naive.season,
        "naive": naive.scores,
    }
    # A raised finding is on the first screen already.
    verdict = [] if finding.raised else [finding.message]
    return Chapter(
        "models", "Time series", [method], [finding], verdict, {"series": summary}, aside=True
    )
