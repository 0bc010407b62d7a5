"""Computed features as typed columns of the main table."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from outfold.core.disclosure import MIN_ROWS
from outfold.core.settings.data import ColumnType
from outfold.data.related.aggregates import BAGS, compute
from outfold.data.related.database import Database
from outfold.data.related.definitions import Feature, Link, RelatedFeatures
from outfold.data.related.joins import Joined
from outfold.data.schema import ColumnFormat
from outfold.data.table import Table

_DTYPES = {"number": "float64", "datetime": "datetime64[us]", "text": "str", "category": "str"}


def with_features(
    table: Table, database: Database, related: RelatedFeatures, joined: Mapping[str, Joined]
) -> Table:
    """The table with the features of these joins. They replace any of the same name."""
    columns, formats = {}, {}
    for name, each in joined.items():
        features = [feature for feature in related.features if feature.table == name]
        values = compute(database, each, features, related.ticks) if features else {}
        for feature in features:
            kind = _type_of(feature, related.links[name])
            column = values.pop(feature.name).astype(_DTYPES[kind])
            columns[feature.name] = column = (
                column.astype("category") if kind == "category" else column
            )
            formats[feature.name] = ColumnFormat(kind, levels=_common_levels(column), related=name)
    own = table.frame.drop(columns=list(columns), errors="ignore")
    frame = pd.concat([own, pd.DataFrame(columns, own.index, copy=False)], axis=1)
    schema = table.schema.select(own.columns)
    return replace(table, frame=frame, schema=replace(schema, columns=schema.columns | formats))


def without_columns(table: Table, names: list[str]) -> Table:
    if not names:
        return table
    frame = table.frame.drop(columns=names)
    return replace(table, frame=frame, schema=table.schema.select(frame.columns))


def _type_of(feature: Feature, link: Link) -> ColumnType:
    if feature.statistic not in ("value", "latest"):
        return "text" if feature.statistic in BAGS else "number"
    kind = link.schema.types[str(feature.column)]
    is_text = kind == "text" and feature.statistic == "value"
    return kind if is_text or kind in ("number", "datetime") else "category"


def _common_levels(column: pd.Series) -> tuple[str, ...]:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return ()
    counts = column.value_counts()
    return tuple(counts.index[counts >= MIN_ROWS])
