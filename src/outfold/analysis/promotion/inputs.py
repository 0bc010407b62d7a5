"""What has come for one turn of a life cycle: a batch, late labels, and the archive behind them."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from outfold.analysis.monitoring.row_digests import content_digest
from outfold.analysis.production.watching import holds_only_labels
from outfold.analysis.promotion.merging import MergedTable, merge_tables
from outfold.core.errors import InputError
from outfold.core.settings.production import LifecycleSettings
from outfold.data.names import find_column
from outfold.data.schema import Schema
from outfold.data.table import Table
from outfold.serving.model import Model

# A change in one of these is no reason to handle the same rows again.
_INCIDENTAL = {"out", "experiment", "cores", "dask", "due_after", "data", "archive", "labels"}
_INCIDENTAL |= {"query", "archive_query", "labels_query"}


@dataclass(frozen=True)
class LifecycleInputs:
    archive: Table | None
    # With the labels that the other tables hold for it. None if only labels came.
    batch: Table | None
    labels: Table | None
    # None if there are only labels, and no rows for them to join.
    merged: MergedTable | None
    target: str
    id_column: str | None
    # Digests: of the batch without its labels, of the settings, and of everything.
    batch_key: str
    settings_key: str
    key: str

    @property
    def tables(self) -> list[Table]:
        return [table for table in (self.batch, self.labels, self.archive) if table is not None]

    @property
    def is_labelled(self) -> bool:
        """Whether a challenger has most of the batch's labels to learn from."""
        labels = None if self.batch is None else self.batch.frame.get(self.target)
        return labels is not None and labels.notna().mean() >= 0.5

    @property
    def late_labels(self) -> Table | None:
        """The table that may hold labels for earlier batches."""
        if self.labels is None and self.merged and self.merged.keyed:
            return self.archive
        return self.labels


def lifecycle_inputs(
    tables: Mapping[str, Table], settings: LifecycleSettings, champion: Model | None
) -> LifecycleInputs:
    """`tables` are by the name of the setting that gave each."""
    data, archive, labels = tables["data"], tables.get("archive"), tables.get("labels")
    target = _target_name(settings, tables, champion)
    id_column = data.find(settings.id, "--id") if settings.id else None
    if champion and archive is not None:
        archive.require(champion.columns)
    batch: Table | None = data
    bare = archive is not None and set(data.frame) == {id_column, target}
    if bare or (champion and holds_only_labels(champion, data, id_column)):
        if id_column is None or labels is not None:
            raise InputError(
                f"{data.name} holds labels but none of the model's columns. To take it as late "
                "labels, name the column that joins them with id, and leave out labels."
            )
        batch, labels = None, data

    merged = None
    if archive is not None or batch is not None:
        given = (
            *settings.drop,
            *settings.keep,
            *settings.also,
            *settings.structure,
            settings.weight,
        )
        columns = {name for table in (archive, batch) if table is not None for name in table.frame}
        named = [find_column(name, columns, "A setting") for name in given if name]
        merged = merge_tables(archive, batch, labels, target, id_column, named)
        batch = None if batch is None else _labelled(batch, merged, target)
    own_key = content_digest(data, without=target)[:16]
    settings_key = _digest(settings.model_dump_json(exclude=_INCIDENTAL, exclude_defaults=True))
    key = _digest(f"{settings_key}{[content_digest(table) for table in tables.values()]}")
    return LifecycleInputs(
        archive, batch, labels, merged, target, id_column, own_key, settings_key, key
    )


def widened(schema: Schema | None, table: Table) -> Schema:
    """With the formats of the table's further columns. A blank column has none to give."""
    filled = {
        name: form for name, form in table.schema.columns.items() if table.frame[name].count()
    }
    return replace(table.schema, columns=filled | (schema.columns if schema else {}))


def _target_name(
    settings: LifecycleSettings, tables: Mapping[str, Table], champion: Model | None
) -> str:
    names = {name: None for table in tables.values() for name in table.frame}
    names |= dict.fromkeys(champion.schema.columns if champion else ())
    target = find_column(settings.target, names, "--target")
    if champion and (champion.target is None or champion.target.name != target):
        raise InputError(
            f"The champion of {settings.register_as!r} does not predict {target!r}. Give register "
            "another name, to start a life cycle for this target."
        )
    return target


def _labelled(batch: Table, merged: MergedTable, target: str) -> Table:
    labels = merged.table.frame[target][merged.in_batch]
    if not labels.count():
        return batch
    formats = batch.schema.columns | {target: merged.table.schema.columns[target]}
    frame = batch.frame.assign(**{target: labels.array})
    return replace(batch, frame=frame, schema=replace(batch.schema, columns=formats))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
