"""The labels that a life cycle's tables hold for batches that its champion judged before."""

from dataclasses import replace

import numpy as np

from outfold.drift.late import Labels, Relabelled, id_digests, keyed_labels, relabel
from outfold.findings import Finding
from outfold.model.delivered import Model
from outfold.report.blocks import Chapter
from outfold.report.chapters.history import late_chapters
from outfold.report.chapters.outcome import outcome_metrics
from outfold.settings.drift import HarmSettings
from outfold.tables.targets import code_labels
from outfold.tracking.history import History, log_labels, read_stored
from outfold_tasks.arrivals import Arrival
from outfold_tasks.stage import stage


@stage("Taking the labels of earlier batches", retry=True)
def label_earlier_batches(
    champion: Model, arrival: Arrival, history: History | None, settings: HarmSettings
) -> list[Chapter]:
    """Judges the batches whose labels changed, and always the latest that has any.

    A row that was sent twice, as in a batch that was mended, belongs to the later one.
    """
    batch, source, column = arrival.batch, arrival.labels, arrival.id_column
    if source is None and arrival.gathered and arrival.gathered.keyed:
        source = arrival.archive
    if source is None or history is None or column is None:
        return []
    assert champion.reference and champion.target
    positions, y = code_labels(source, champion.target)
    labels = keyed_labels(source.raw(column).take(positions), y)
    given, is_latest = len(labels.ids), True
    if batch is not None:
        labels = _without(labels, id_digests(batch.raw(column)))
        is_latest = not len(code_labels(batch, champion.target)[0])

    judged: list[tuple[str, Relabelled]] = []
    keyed = [each for each in history.batches if each.id_column == column]
    for past in sorted(keyed, key=lambda each: -each.look):
        stored = read_stored(past)
        own = labels.of(stored.ids)
        known = ~np.isnan(own)
        if (own[known] != stored.y[known]).any() or (is_latest and known.any()):
            now = relabel(champion.reference, champion.target, stored, labels, settings)
            assert now
            metrics = outcome_metrics(now.outcome) if now.outcome else {}
            log_labels(past, metrics, now.verdict, now.batch)
            judged.insert(0, (past.name, now))
        is_latest = is_latest and not known.any() and bool(np.isnan(stored.y).all())
        labels = _without(labels, stored.ids)

    if judged:
        count = sum(int(np.count_nonzero(~np.isnan(now.batch.y))) for _, now in judged)
        chapters = late_chapters(judged, count, count, champion.reference.score, champion.target)
        # Beside a batch, earlier ones must not set the run's own verdict or figures.
        aside = [replace(each, summary={}, metrics={}, tags={}) for each in chapters]
        return chapters if batch is None else aside
    joined = len(labels.ids) < given or (arrival.gathered and arrival.gathered.late.any())
    if arrival.labels is None or joined or not given:
        return []
    message = f"No {column!r} in {source.name} is that of a known row, so its labels were not used."
    finding = Finding("late_labels", "warned", message, (column,))
    return [Chapter("drift", "Late labels", findings=[finding])]


def _without(labels: Labels, ids: np.ndarray) -> Labels:
    kept = ~np.isin(labels.ids, ids)
    return Labels(labels.ids[kept], labels.y[kept])
