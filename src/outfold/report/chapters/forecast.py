"""A forecast: its series, its score and models, its pictures, and how earlier ones turned out."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from outfold.analysis.forecasting.checks import backtest_findings, series_findings
from outfold.analysis.forecasting.track_record import Outcome
from outfold.core.arrays import Floats
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.rounding import number, percent
from outfold.data.notes import counted
from outfold.learn.forecasting.run import Forecast
from outfold.learn.forecasting.seasons import mean_of
from outfold.learn.forecasting.table import SeriesTable
from outfold.report.blocks import Bars, Block, Chapter, Grid, Line, Plot

# How many of the largest and of the worst series are drawn, and how many are listed.
_DRAWN, _LISTED = 3, 10
# A picture shows the history of this many horizons or seasons, and at least this many periods.
_SHOWN_CYCLES, _SHOWN_PERIODS = 4, 40
# An interval whose ends are further apart than this factor is no estimate.
_WIDEST = 30


def forecast_chapters(forecast: Forecast) -> list[Chapter]:
    return [
        _forecast_chapter(forecast),
        _score_chapter(forecast),
        _models_chapter(forecast),
        _series_chapter(forecast.series),
    ]


def track_record_chapter(
    outcomes: Sequence[Outcome], finding: Finding, tags: dict[str, str]
) -> Chapter:
    header = ["After", "Values", "MASE", "Expected", "Allowed", "Seasonal naive", "Covered"]
    rows = [
        (
            o.origin,
            o.values,
            o.mase,
            o.expected.value,
            o.allowed,
            o.naive_mase,
            percent(o.coverage),
        )
        for o in outcomes
    ]
    caption = (
        "Expected and allowed are by each one's own backtests, for the steps that have come. Less "
        "is allowed where the seasonal naive forecast found those periods easy."
    )
    grid = Grid.of("Earlier forecasts, the latest first", header, rows, caption)
    return Chapter(
        "errors",
        "Earlier forecasts",
        [grid] if outcomes else [],
        [finding],
        [finding.message] if outcomes else [],
        {"earlier_forecasts": [asdict(each) for each in outcomes]},
        {"realised_score": outcomes[0].mase, "realised_coverage": outcomes[0].coverage}
        if outcomes
        else {},
        tags,
        {"earlier_forecasts": grid.frame},
    )


def _forecast_chapter(forecast: Forecast) -> Chapter:
    series, panel = forecast.series, forecast.series.panel
    count, by_series = len(panel.values), _by_series(forecast)
    sizes = mean_of(np.abs(panel.filled[:, -max(panel.season, panel.horizon) :]))
    largest = np.argsort(-sizes, kind="stable")[:_DRAWN]
    ranked = np.argsort(-by_series["mase"].to_numpy(), kind="stable")
    blocks: list[Block] = [_total_plot(forecast)] if panel.current.sum() > 1 else []
    drawn = {"largest": largest, "least accurate": ranked[:_DRAWN]}
    for each in dict.fromkeys([*largest, *ranked[:_DRAWN]]):
        why = " and the ".join(label for label, chosen in drawn.items() if each in chosen)
        blocks.append(_series_plot(forecast, each, f" (among the {why})" * (count > _DRAWN)))
    if count > 1:
        table = by_series.iloc[ranked[:_LISTED]]
        table = table.set_axis(["Series", "Values", "MASE", "Seasonal naive"], axis=1)
        blocks.append(Grid("The series with the worst backtests", table))
    last, early = panel.ends.max(), (~panel.current).sum()
    verdict = (
        f"Forecast {counted(panel.horizon, panel.frequency.name)} of {series.target!r}"
        + (f" for each of {count:,} series" if count > 1 else "")
        + f", from {series.time_at(last + 1)}"
        + ("." if panel.current.all() else f", or sooner for {early:,} that ended early.")
    )
    files, tables = {"forecast.csv": forecast.frame()}, {"series": by_series}
    return Chapter(
        "forecast", "History and forecast", blocks, verdict=[verdict], tables=tables, files=files
    )


def _by_series(forecast: Forecast) -> pd.DataFrame:
    series, values = forecast.series, forecast.series.panel.values
    return pd.DataFrame(
        {
            "series": series.names,
            "values": (~np.isnan(values)).sum(axis=1),
            "mase": mean_of(mean_of(forecast.losses), axis=0),
            "baseline": mean_of(mean_of(forecast.baseline_losses), axis=0),
        }
    )


def _total_plot(forecast: Forecast) -> Plot:
    panel = forecast.series.panel
    forecasts = np.nansum(forecast.combination.forecasts[:, panel.current], axis=1)
    title = f"Total of {panel.current.sum():,} series"
    caption = "Missing periods are filled in. Intervals do not add up, so the total has none."
    return _plot(forecast, title, panel.ends.max(), panel.total(), forecasts, (None, None), caption)


def _series_plot(forecast: Forecast, series: int, why: str) -> Plot:
    panel, intervals = forecast.series.panel, forecast.intervals
    return _plot(
        forecast,
        forecast.series.names[series] + why,
        panel.ends[series],
        panel.values[series, panel.starts[series] :],
        forecast.combination.forecasts[:, series],
        (intervals.low[series], intervals.high[series]),
        f"With its {percent(intervals.level)} prediction interval. Where backtests overlap, the "
        "one with the latest origin is drawn.",
    )


def _plot(
    forecast: Forecast,
    title: str,
    end: float,
    history: Floats,
    forecasts: Floats,
    bounds: tuple[Floats | None, Floats | None],
    caption: str,
) -> Plot:
    series, panel, horizon = forecast.series, forecast.series.panel, forecasts.shape[1]
    history = history[-max(_SHOWN_CYCLES * max(horizon, panel.season), _SHOWN_PERIODS) :]
    periods = np.arange(1 - len(history), horizon + 1)
    times, tested = panel.frequency.clock(end + periods), np.full(len(history), np.nan)
    for origin, back in zip(forecast.scored, forecast.offsets, strict=True):
        steps = periods[: len(history)] + back - 1
        reached = (steps >= 0) & (steps < horizon)
        tested[reached] = forecasts[origin, steps[reached]]
    lines = [
        Line(times[:-horizon], history, "history"),
        Line(times[-horizon:], forecasts[-1], "forecast", *bounds),
        Line(times[:-horizon], tested, "backtests"),
    ]
    return Plot(title, series.time, series.target, lines, caption)


def _score_chapter(forecast: Forecast) -> Chapter:
    score, intervals, tested = forecast.scores["mase"], forecast.intervals, len(forecast.scored)
    backtests = counted(tested, "rolling-origin backtest")
    verdict = (
        f"Expect MASE {number(score.value)} (95% interval {number(score.low)} to "
        f"{number(score.high)}; lower is better), by {backtests}."
    )
    if not score.high <= _WIDEST * score.low:
        verdict = f"MASE was {number(score.value)} in {backtests}, too few or uneven to rely on."
    verdict += f" The seasonal naive forecast gives {number(score.baseline)}."
    if totals := forecast.totals:
        verdict += (
            f" The backtests' errors came to {percent(totals.wape)} of the actual total (WAPE), "
            f"and their own total was {percent(abs(totals.bias))} too "
            f"{'low' if totals.bias < 0 else 'high'}."
        )
    grid = Grid.of(
        "Scores in the backtests",
        ["Metric", "Score", "95% from", "95% to", "Seasonal naive"],
        [(s.metric.upper(), s.value, s.low, s.high, s.baseline) for s in forecast.scores.values()],
        "MASE is the mean absolute error, in units of the seasonal naive forecast's error within "
        "each series' history, or of the change from one period to the next in a series of under "
        "two seasons. Every backtest fits and weighs the models on what was known at its "
        "origin. The interval is for the score of this one forecast.",
    )
    steps, by_step = np.arange(1, len(intervals.coverage) + 1), []
    for label, losses in (
        ("forecast", forecast.losses),
        ("seasonal naive", forecast.baseline_losses),
    ):
        by_step.append(Line(steps, mean_of(mean_of(losses, axis=0), axis=0), label))
    covered = [
        Line(steps, intervals.coverage, "covered"),
        Line.across(steps, intervals.level, "nominal level"),
    ]
    plots = [
        Plot("Error by step", "Steps ahead", "MASE", by_step),
        Plot(
            "Coverage of the intervals", "Steps ahead", "Share of values", covered, y_span=(0.5, 1)
        ),
    ]
    scores = {name: asdict(each) for name, each in forecast.scores.items()}
    coverage = float(mean_of(intervals.coverage))
    summary = {
        "score": scores["mase"],
        "scores": {k: {n: v for n, v in s.items() if n != "metric"} for k, s in scores.items()},
        "split": {"kind": "time", "column": forecast.series.time, "backtests": tested},
        "interval": {"level": intervals.level, "coverage": coverage},
        "totals": asdict(totals) if totals else None,
    }
    metrics = {"score": score.value, "score_low": score.low, "score_high": score.high}
    metrics |= {"baseline": score.baseline, "coverage": coverage}
    metrics |= {"wape": totals.wape, "bias": totals.bias} if totals else {}
    scored = np.isfinite(score.value)
    return Chapter(
        "models",
        "Score",
        [grid, *plots] if scored else [],
        backtest_findings(forecast),
        [verdict] if scored else [],
        summary,
        metrics | {name: each.value for name, each in forecast.scores.items()},
        {"metric": score.metric},
        {"scores": pd.DataFrame(scores.values())},
    )


def _models_chapter(forecast: Forecast) -> Chapter:
    table, value = forecast.leaderboard, forecast.scores["mase"].value
    caption = "The forecast is the weighted mean of the models, fitted to the whole history."
    shown = table.round({"weight": 3, "seconds": 1}).rename(columns={"value": "MASE"})
    blocks: list[Block] = [Grid("Leaderboard", shown, caption)]
    if np.isfinite(value):
        bars = Bars(list(table["model"]), table["value"].to_numpy(), dots=True)
        combined = Line.across(np.array([value]), label="their combination")
        caption = (
            "A single model can look better, as the best is picked with hindsight. The "
            "combination's weights use only what was known at each origin."
        )
        blocks.insert(0, Plot("Each model in the backtests", "MASE", "", [bars, combined], caption))
    summary = {"leaderboard": table.to_dict("records")}
    return Chapter("models", "Candidates", blocks, summary=summary, tables={"leaderboard": table})


def _series_chapter(series: SeriesTable) -> Chapter:
    panel, unit = series.panel, series.panel.frequency.name
    covariates = panel.until(0)[0].covariates
    kinds = {
        "fixed": [c.name for c in covariates if c.fixed],
        "past": [c.name for c in covariates if not (c.fixed or c.known_ahead)],
        "known_ahead": [c.name for c in covariates if c.known_ahead and not c.fixed],
    }
    used = [each.name for each in covariates]
    constant = {each.name: "constant" for each in panel.covariates if each.name not in used}
    seasons = " and ".join(f"{season:,}" for season in panel.seasons)
    text = f"{len(panel.values):,} series by {unit}, "
    text += f"with a season of {seasons} {unit}s." if seasons else "with no season."
    if panel.values.shape[1] < panel.season:
        text += " The history is shorter, so the seasonal naive forecast repeats the last value."
    for kind, names in kinds.items():
        text += f" {kind.replace('_', ' ').capitalize()} covariates: {listing(names)}." * bool(
            names
        )
    summary = {
        "task": "forecast",
        "target": series.target,
        "series": len(panel.values),
        "frequency": unit,
        "seasons": panel.seasons,
        "horizon": panel.horizon,
        "features": {"used": used, "dropped": series.dropped | constant, **kinds},
    }
    return Chapter("data", "The series", [text], series_findings(series), [text], summary)
