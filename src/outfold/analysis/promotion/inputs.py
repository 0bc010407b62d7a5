"""The inputs of one run of a life cycle: a batch, delayed labels, and the archive."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO

import numpy as np

from outfold.analysis.drift.sampling import Sample
from outfold.analysis.monitoring.models import holds_only_labels
from outfold.analysis.monitoring.row_digests import content_digest
from outfold.analysis.predictor import MAIN, ServedPredictor
from outfold.analysis.promotion.archive import Archive
from outfold.analysis.promotion.merging import MergedTable, merge_tables
from outfold.core.arrays import Ints
from outfold.core.errors import InputError
from outfold.core.settings.analysis import LifecycleInputSettings
from outfold.data.names import find_column
from outfold.data.table import Table


@dataclass(frozen=True)
class LifecycleInputs:
    archive: Archive | None
    # With the labels that the other tables hold for it. None if only labels came.
    batch: Table | None
    labels: Table | None
    # None if there are only labels, and no rows for them to join.
    merged: MergedTable | None
    target: str
    id_columns: tuple[str, ...]
    # Digests: of the batch without its labels, and of all tables with the settings.
    batch_key: str
    key: str

    @property
    def tables(self) -> list[Table | Sample]:
        every = self.batch, self.labels, self.archive.outline if self.archive else None
        return [table for table in every if table is not None]

    @property
    def is_labelled(self) -> bool:
        """Whether a challenger has most of the batch's labels to learn from."""
        labels = None if self.batch is None else self.batch.frame.get(self.target)
        return labels is not None and labels.notna().mean() >= 0.5

    @property
    def may_label_earlier_batches(self) -> bool:
        in_archive = self.archive and self.merged and self.merged.keyed
        return bool(self.id_columns) and (self.labels is not None or bool(in_archive))

    def delayed_labels(self, ids: Ints) -> Table:
        """A table with whatever labels there are for the rows of earlier batches, by their ids."""
        if self.labels is not None:
            return self.labels
        assert self.archive
        return self.archive.labels_of(ids, self.id_columns, self.target)


def lifecycle_inputs(
    archive: Archive | None,
    data: Table,
    labels: Table | None,
    scratch: IO[bytes],
    settings: LifecycleInputSettings,
    champion: ServedPredictor | None,
    needed: tuple[str, ...] = (),
) -> LifecycleInputs:
    """The champion reads `needed`. The merged rows are kept in `scratch`."""
    header = archive.header if archive else None
    tables = [table for table in (header, data, labels) if table is not None]
    digests = [content_digest(table) for table in (data, labels) if table is not None]
    target = _target_name(settings, tables, champion)
    ids = data.find_ids(settings.id)
    if champion and archive:
        archive.header.require(needed)
    batch: Table | None = data
    bare = archive is not None and set(data.frame) == {*ids, target}
    # Where every feature is from related tables, a batch is no more than keys and labels.
    complete = needed and set(needed) <= set(data.frame)
    if not complete and (bare or (champion and holds_only_labels(champion, data, ids))):
        if not ids or labels is not None:
            raise InputError(
                f"{data.name} holds labels but none of the model's columns. To take it as delayed "
                "labels, name the column that joins them with id, and leave out labels."
            )
        batch, labels = None, data

    merged = None
    if archive is not None or batch is not None:
        columns = {name for table in (header, batch) if table is not None for name in table.frame}
        named = [find_column(name, columns, "A setting") for name in settings.named_columns]
        merged = merge_tables(archive, batch, labels, scratch, target, ids, named)
        known = merged.column(target, np.arange(merged.batch_start, len(merged)))
        if batch is not None and known.count():
            formats = batch.schema.columns | {target: merged.header.schema.columns[target]}
            frame = batch.frame.assign(**{target: known.array})
            batch = replace(batch, frame=frame, schema=replace(batch.schema, columns=formats))
    own_key = content_digest(data, without=target)[:16]
    everything = f"{settings.digest}{[archive.digest, *digests] if archive else digests}"
    key = hashlib.sha256(everything.encode()).hexdigest()[:16]
    return LifecycleInputs(archive, batch, labels, merged, target, ids, own_key, key)


def _target_name(
    settings: LifecycleInputSettings, tables: Sequence[Table], champion: ServedPredictor | None
) -> str:
    own = [champion.parts[MAIN].target.name, *champion.columns] if champion else []
    names = dict.fromkeys([*(name for table in tables for name in table.frame), *own])
    target = find_column(settings.target, names, "--target")
    if own and own[0] != target:
        raise InputError(
            f"The champion of {settings.register_as!r} does not predict {target!r}. Give register "
            "another name, to start a life cycle for this target."
        )
    return target
