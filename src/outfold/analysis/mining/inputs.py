"""What a table gives to a flow that has no target: its usable columns, or its baskets."""

from dataclasses import dataclass, replace

import pandas as pd

from outfold.analysis.mining.association.baskets import Baskets, from_columns, from_purchases
from outfold.core.errors import InputError
from outfold.core.findings import Finding
from outfold.core.settings.analysis import DEFAULT_BINS, BasketSettings
from outfold.core.settings.data import ColumnSettings
from outfold.data.table import Table
from outfold.data.targets import informative_features
from outfold.data.uninformative_columns import left_out_findings


@dataclass(frozen=True)
class UsableColumns:
    frame: pd.DataFrame
    dropped: dict[str, str]

    @property
    def findings(self) -> tuple[Finding, ...]:
        return left_out_findings(self.dropped)


def columns_of(table: Table, settings: ColumnSettings) -> UsableColumns:
    return UsableColumns(*informative_features(table, settings))


def baskets_of(table: Table, settings: BasketSettings) -> Baskets:
    if settings.item is None:
        columns = columns_of(table, settings)
        baskets = from_columns(columns.frame, settings.bins or DEFAULT_BINS)
        return replace(baskets, findings=(*columns.findings, *baskets.findings))
    item = table.find(settings.item, "--item")
    basket = table.find(settings.basket, "--basket") if settings.basket else None
    if item == basket:
        raise InputError(f"--basket and --item both name {item!r}. Give two different columns.")
    # The cells as given, so that 007 and 7 stay two items and long numbers keep every digit.
    owners = table.raw(basket) if basket else None
    return from_purchases(owners, table.raw(item), settings.item_separator)
