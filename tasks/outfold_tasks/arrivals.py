"""The task that reads what has come for a life cycle."""

import hashlib
from dataclasses import dataclass, replace

from outfold.errors import InputError
from outfold.model.delivered import Model
from outfold.production.gathering import Gathered, gather
from outfold.production.rows import content_digest
from outfold.runtime.inputs import read_source
from outfold.settings.production import LifecycleSettings
from outfold.tables.names import find_column
from outfold.tables.schema import Schema
from outfold.tables.table import Table
from outfold_tasks.monitoring import holds_only_labels
from outfold_tasks.stage import stage

# A change in one of these is no reason to handle the same rows again.
_INCIDENTAL = {"out", "experiment", "cores", "dask", "due_after", "data", "archive", "labels"}
_INCIDENTAL |= {"query", "archive_query", "labels_query"}


@dataclass(frozen=True)
class Arrival:
    archive: Table | None
    # With the labels that the other tables hold for it. None if only labels came.
    batch: Table | None
    labels: Table | None
    # None if there are only labels, and no rows for them to join.
    gathered: Gathered | None
    target: str
    id_column: str | None
    # Digests: of the batch without its labels, of the settings, and of everything.
    batch_key: str
    settings_key: str
    key: str

    @property
    def tables(self) -> list[Table]:
        return [table for table in (self.batch, self.labels, self.archive) if table is not None]


@stage("Reading the batch and the archive", retry=True)
def read_arrival(settings: LifecycleSettings, champion: Model | None) -> Arrival:
    """Every table is read as the champion's own was or, for a first model, as the archive is."""
    schema, tables = champion.schema if champion else None, {}
    queries = {"archive": settings.archive_query, "labels": settings.labels_query}
    for role in ("archive", "data", "labels"):
        if source := getattr(settings, role):
            reading = settings.model_copy(update={"query": queries.get(role, settings.query)})
            tables[role] = read_source(source, reading, schema)
            schema = _widened(schema, tables[role])
    assert schema
    archive, batch, labels = tables.get("archive"), tables.get("data"), tables.get("labels")
    assert batch is not None
    target = _target_name(settings, schema, champion)
    id_column = batch.find(settings.id, "--id") if settings.id else None
    digests = [content_digest(table) for table in tables.values()]
    own_key = content_digest(batch, without=target)[:16]
    if champion and archive is not None:
        archive.require(champion.columns)
    if champion and holds_only_labels(champion, batch, settings):
        if id_column is None or labels is not None:
            raise InputError(
                f"{batch.name} holds labels but none of the model's columns. To take it as late "
                "labels, name the column that joins them with id, and leave out labels."
            )
        batch, labels = None, batch

    gathered = None
    if archive is not None or batch is not None:
        given = (*settings.drop, *settings.keep, *settings.structure, settings.weight)
        columns = {name for table in (archive, batch) if table is not None for name in table.frame}
        named = [find_column(name, columns, "A setting") for name in given if name]
        gathered = gather(archive, batch, labels, target, id_column, named)
        batch = None if batch is None else _labelled(batch, gathered, target)
    settings_key = _digest(settings.model_dump_json(exclude=_INCIDENTAL, exclude_defaults=True))
    key = _digest(f"{settings_key}{digests}")
    return Arrival(archive, batch, labels, gathered, target, id_column, own_key, settings_key, key)


def _widened(schema: Schema | None, table: Table) -> Schema:
    """With the formats of the table's further columns. A blank column has none to give."""
    filled = {
        name: form for name, form in table.schema.columns.items() if table.frame[name].count()
    }
    return replace(table.schema, columns=filled | (schema.columns if schema else {}))


def _target_name(settings: LifecycleSettings, schema: Schema, champion: Model | None) -> str:
    target = find_column(settings.target, schema.columns, "--target")
    if champion and (champion.target is None or champion.target.name != target):
        raise InputError(
            f"The champion of {settings.register_as!r} does not predict {target!r}. Give register "
            "another name, to start a life cycle for this target."
        )
    return target


def _labelled(batch: Table, gathered: Gathered, target: str) -> Table:
    labels = gathered.table.frame[target][gathered.in_batch]
    if not labels.count():
        return batch
    formats = batch.schema.columns | {target: gathered.table.schema.columns[target]}
    frame = batch.frame.assign(**{target: labels.array})
    return replace(batch, frame=frame, schema=replace(batch.schema, columns=formats))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
