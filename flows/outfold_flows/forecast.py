"""From a table of series to their forecasts, with a score from rolling-origin backtests."""

from outfold.adapters.result import Result
from outfold.adapters.run.workers import workers
from outfold.core.settings.data import ReadSettings
from outfold.core.settings.forecasting import PortfolioSettings, SeriesSettings
from outfold.core.settings.runs import ForecastSettings, PoolSettings
from outfold.report.chapters.answers import forecast_answer
from outfold.report.chapters.data import data_chapter
from outfold.report.chapters.forecast import forecast_chapters
from outfold_flows.tracked import tracked_flow
from outfold_tasks.forecasting import backtest, combine_forecasts, find_series, score_earlier
from outfold_tasks.publishing import publish
from outfold_tasks.reading import read, read_future


@tracked_flow
def forecast(settings: ForecastSettings) -> Result:
    """Forecast each series, and score the earlier forecasts that the table now covers."""
    table, future = read(settings.data, settings.part(ReadSettings)), None
    if settings.future:
        future = read_future(settings.future, settings.future_reading, table.schema)
    series = find_series(table, future, settings.part(SeriesSettings))
    with workers(settings.part(PoolSettings)) as pool:
        backtests = backtest(series, settings.part(PortfolioSettings), pool)
        made = combine_forecasts(series, backtests, settings.interval)
        data = data_chapter(table, hidden=series.dropped)
        chapters = [*forecast_chapters(made), score_earlier(made), data]
        answer = forecast_answer(chapters, made, table, settings.fail_on)
        return publish([answer, *chapters], [table] if future is None else [table, future])
