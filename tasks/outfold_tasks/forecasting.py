"""The steps of a forecast."""

from outfold.adapters.run import progress
from outfold.adapters.run.current import current_run
from outfold.adapters.tracking import forecasts
from outfold.adapters.tracking.store import TrackingError
from outfold.analysis.forecasting import track_record
from outfold.core.findings import Finding
from outfold.core.settings.forecasting import PortfolioSettings, SeriesSettings
from outfold.data.table import Table
from outfold.learn.forecasting.backtests import Backtests, run_backtests
from outfold.learn.forecasting.future import with_future
from outfold.learn.forecasting.models.portfolio import choose_models
from outfold.learn.forecasting.run import Forecast, make_forecast
from outfold.learn.forecasting.table import SeriesTable, build_series
from outfold.learn.pool import Pool
from outfold.report.blocks import Chapter
from outfold.report.chapters.forecast import track_record_chapter
from outfold_tasks.stage import stage

_BACKTESTING = "Backtesting the models"


@stage("Finding the series and their frequency")
def find_series(table: Table, future: Table | None, settings: SeriesSettings) -> SeriesTable:
    series = build_series(table, settings)
    return series if future is None else with_future(series, future)


@stage(_BACKTESTING)
def backtest(series: SeriesTable, settings: PortfolioSettings, pool: Pool) -> Backtests:
    def tell(model: str) -> None:
        progress.watcher().advanced(_BACKTESTING, f"{model} done")

    return run_backtests(series.panel, choose_models(settings.models), pool, settings.seed, tell)


@stage("Combining them, and calibrating the intervals")
def combine_forecasts(series: SeriesTable, backtests: Backtests, level: float) -> Forecast:
    return make_forecast(series, backtests, level)


@stage("Scoring earlier forecasts")
def score_earlier(forecast: Forecast) -> Chapter:
    """Also keeps this run's forecast, for later runs to score."""
    run, series = current_run(), forecast.series
    question = track_record.question(series)
    forecasts.write_forecast(track_record.issued(forecast), run.extras)

    def found_in(experiment: str | None) -> list[track_record.Outcome]:
        return track_record.score_earlier(series, forecasts.read_forecasts(question, experiment))

    try:
        # An experiment that is named after the file changes with the file's name.
        outcomes = found_in(run.record.experiment) or (
            [] if run.settings.experiment else found_in(None)
        )
        finding = track_record.track_record_finding(outcomes)
    except TrackingError as error:
        outcomes, finding = [], Finding("forecast_error", "not_run", str(error))
    return track_record_chapter(outcomes, finding, {forecasts.QUESTION_TAG: question})
