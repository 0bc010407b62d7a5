"""Delayed labels: those that come after their batch, joined to the predictions made then."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from outfold.analysis.monitoring.concept_drift import LabelTests, run_label_tests
from outfold.analysis.monitoring.expected_score import ScoredBatch
from outfold.analysis.monitoring.labels import COMPOSITE_KEY, MAX_UNCLEAR, NO_ID, Labels, key_name
from outfold.analysis.monitoring.models import reference_of
from outfold.analysis.monitoring.realised_loss import Measurement
from outfold.analysis.monitoring.verdict import (
    Monitoring,
    alpha_of_labels,
    verdict_finding,
    verdict_with_labels,
)
from outfold.analysis.monitoring.verdict_text import Verdict, labels_text, verdict_text
from outfold.analysis.predictor import MAIN, SAME_PERIOD, ServedPredictor
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError
from outfold.core.findings import Finding
from outfold.core.metrics import Score
from outfold.core.settings.analysis import VerdictSettings
from outfold.core.storage import storable

# So many labels that fit one batch alone show that a table is about that batch.
_MIN_DECISIVE = 5
# With this share of their predictions unchanged, rows are the same ones, sent again or mended.
_UNCHANGED = 0.8
MAX_DETAILED = 3  # a table may label a year of batches, and only the worst are described
# From the mildest to the worst.
_VERDICTS = ("none", "harmless", "unknown", "harmful")


@storable("stored_batch")
@dataclass(frozen=True)
class StoredBatch:
    scored: ScoredBatch
    # Digests of the rows' identifiers.
    ids: Ints
    # NaN until a row's label comes.
    y: Floats
    number: int
    # The verdict that needs no labels.
    verdict: Verdict
    # How many times its labels have been tested.
    instalments: int
    # The part whose reference it was held to. Earlier versions had two, and stored only the flag.
    same_period: bool = False
    part: str = MAIN

    @classmethod
    def of(cls, found: Monitoring, ids: Ints) -> Self:
        """`ids` are those of all the rows that `monitor_batch` was given."""
        tested, verdict = int(found.label_tests is not None), found.unlabelled_verdict
        known = found.scored, ids[found.rows], found.y
        return cls(*known, found.batch_number, verdict, tested, part=found.part)

    @property
    def labels(self) -> Labels:
        return Labels(self.ids, self.y).take(self.ids != NO_ID)


@dataclass(frozen=True)
class Relabelled:
    name: str
    label_tests: LabelTests | None
    verdict: Verdict
    training: Score
    # Where the labels came from.
    source: str
    # The batch with its labels, if they are other than it had.
    changed: StoredBatch | None = None

    @property
    def finding(self) -> Finding:
        evidence = f"Its labels so far give no {self.training.metric}."
        if self.label_tests:
            evidence = labels_text(self.verdict, self.label_tests, self.training, self.source)
        return verdict_finding(self.verdict, f"{self.name}: {verdict_text(self.verdict, evidence)}")


@dataclass(frozen=True)
class DelayedLabels:
    """What a table of labels showed of earlier batches, the oldest first."""

    batches: Sequence[Relabelled] = ()
    # How well the labels could be joined.
    joining: Sequence[Finding] = ()

    @property
    def ranked(self) -> list[Relabelled]:
        """The worst verdict first, and among equals the latest batch."""
        return sorted(self.batches, key=lambda each: _VERDICTS.index(each.verdict))[::-1]

    @property
    def detailed(self) -> list[tuple[str, LabelTests]]:
        return [(b.name, b.label_tests) for b in self.ranked[:MAX_DETAILED] if b.label_tests]

    @property
    def verdict_findings(self) -> list[Finding]:
        return [*self.joining, *(each.finding for each in self.ranked if each.finding.raised)]

    @property
    def findings(self) -> list[Finding]:
        return self.verdict_findings + [f for _, tests in self.detailed for f in tests.findings]


def joined_finding(joined: int, given: int) -> Finding:
    message = f"{joined:,} of {given:,} labels were joined to stored predictions."
    if joined < given:
        message += " The others are blank or fit no single row, or their rows were not sampled."
    return Finding("late_labels", "passed" if joined == given else "warned", message, value=joined)


def unjoined_finding(table: str, columns: tuple[str, ...]) -> Finding:
    message = f"No {key_name(columns)} in {table} is a known row's, so its labels were not used."
    return Finding("late_labels", "warned", message, columns)


def assign_to_batches(
    labels: Labels, batches: Sequence[StoredBatch], unique_ids: bool = False
) -> list[Labels]:
    """The labels of each batch, the oldest first. A row that was sent twice is the later one's.

    Without `unique_ids`, an identifier may be a customer's, who comes every month.
    """
    if not batches:
        return []
    index = pd.Index(labels.ids)
    frames = (
        pd.DataFrame({"label": index.get_indexer(b.ids), "prediction": b.scored.predictions[:, 0]})
        for b in batches
    )
    matches = pd.concat(
        frame[frame["label"] >= 0].assign(batch=at) for at, frame in enumerate(frames)
    )
    matches = matches.reset_index(drop=True)
    if not unique_ids:
        matches = _unambiguous(matches)
    matches = matches.drop_duplicates("label", keep="last")
    return [
        labels.take(matches["label"][matches["batch"] == at].to_numpy())
        for at in range(len(batches))
    ]


def changed_labels(
    batches: Sequence[StoredBatch], shares: Sequence[Labels], with_latest: bool
) -> list[Labels]:
    """Empty for a batch whose labels are as before, unless it is the latest that has any."""
    changes = []
    for batch, labels in zip(reversed(batches), reversed(shares), strict=True):
        given = labels.of(batch.ids)
        changed = (~np.isnan(given) & (given != batch.y)).any()
        changes.append(labels if changed or with_latest else labels.without(labels.ids))
        with_latest = with_latest and not len(labels) and bool(np.isnan(batch.y).all())
    return changes[::-1]


def relabel(
    predictor: ServedPredictor,
    name: str,
    batch: StoredBatch,
    labels: Labels,
    settings: VerdictSettings,
    source: str,
    earlier: Sequence[Measurement] = (),
) -> Relabelled | None:
    """The batch tested on all its labels so far; None if none of these is its own."""
    given = labels.of(batch.ids)
    if np.isnan(given).all():
        return None
    y = np.where(np.isnan(given), batch.y, given)
    if changed := not np.array_equal(y, batch.y, equal_nan=True):
        batch = replace(batch, y=y, instalments=batch.instalments + 1)
    level = alpha_of_labels(settings.false_alarms, batch.number, batch.instalments)
    reference, target = reference_of(predictor, SAME_PERIOD if batch.same_period else batch.part)
    tests = run_label_tests(reference, target, batch.scored, y, settings, level, earlier=earlier)
    verdict = verdict_with_labels(batch.verdict, tests, len(y))
    return Relabelled(name, tests, verdict, reference.score, source, batch if changed else None)


def _unambiguous(matches: pd.DataFrame) -> pd.DataFrame:
    """Of each label's possible batches: those that the other labels point to, or a row's copies."""
    sole = matches["batch"][~matches["label"].duplicated(keep=False)].value_counts()
    meant = matches["batch"].map(sole) >= _MIN_DECISIVE
    matches = matches[meant | ~meant.groupby(matches["label"]).transform("any")]
    shared = matches["label"].duplicated(keep=False)
    predictions = matches[shared].groupby("label")["prediction"]
    if not shared.any() or np.isclose(predictions.min(), predictions.max()).mean() >= _UNCHANGED:
        return matches
    if predictions.ngroups > MAX_UNCLEAR * matches["label"].nunique():
        raise InputError(
            f"{predictions.ngroups:,} of these identifiers are in more than one monitored batch, "
            "so their labels could belong to either. Name the batch: outfold monitor MODEL BATCH "
            f"--labels FILE --id COLUMN. {COMPOSITE_KEY}"
        )
    return matches[~shared]
