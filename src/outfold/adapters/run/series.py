"""What can be refused of a forecast before any server starts."""

from outfold.adapters.run.inputs import InMemoryInputs
from outfold.core.settings.data import ReadSettings
from outfold.core.settings.forecasting import SeriesSettings
from outfold.core.settings.runs import ForecastSettings
from outfold.data.reading import read_table
from outfold.data.sources.address import is_url


def check_series(settings: ForecastSettings, held: InMemoryInputs) -> None:
    """A database is left to the flow, which tries again when the connection drops."""
    from outfold.learn.forecasting.future import with_future
    from outfold.learn.forecasting.models.portfolio import choose_models
    from outfold.learn.forecasting.table import build_series

    choose_models(settings.models)
    if is_url(data := settings.data):
        return
    table = held.tables[data] = read_table(held.frames.get(data, data), settings.part(ReadSettings))
    series = build_series(table, settings.part(SeriesSettings))
    if (future := settings.future) and not is_url(future):
        source = held.frames.get(future, future)
        with_future(series, read_table(source, settings.future_reading, table.schema))
