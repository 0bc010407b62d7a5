"""The settings of reading a table as series, and of forecasting them."""

from pydantic import Field

from outfold.core.settings.base import SeedSettings, Settings


class SeriesSettings(Settings):
    target: str = Field(description="the column of numbers to forecast")
    time: str = Field(description="the column of dates, years or numbered periods")
    horizon: int = Field(ge=1, description="how many periods to forecast after each series' last")
    series: tuple[str, ...] = Field(
        default=(), description="a column that tells the series apart, such as shop or product"
    )
    drop: tuple[str, ...] = Field(default=(), description="a column not to use as a covariate")
    season: int | None = Field(
        default=None, ge=1, description="the periods in a season, or 1 for none (default: found)"
    )
    fill_zero: bool | None = Field(
        default=None,
        description="take a period without a row as zero, rather than as unknown (default: for "
        "counts that are often 1 but never 0)",
    )


class PortfolioSettings(SeedSettings):
    interval: float = Field(
        default=0.9, gt=0, lt=1, description="the share of values that low and high are to cover"
    )
    models: tuple[str, ...] = Field(
        default=(), description="the models to combine, such as ets,theta,boosting (default: all)"
    )
