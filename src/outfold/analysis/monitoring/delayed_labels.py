"""Labels that come after their batch, joined by identifier to the predictions made then."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from outfold.analysis.drift.reference import Reference
from outfold.analysis.monitoring.concept_drift import LabelTests, run_label_tests
from outfold.analysis.monitoring.expected_score import ScoredBatch
from outfold.analysis.monitoring.verdict import (
    Monitoring,
    Verdict,
    alpha_of_labels,
    verdict_with_labels,
)
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError
from outfold.core.metrics import Score
from outfold.core.problem import Target
from outfold.core.settings.drift import HarmSettings
from outfold.core.storage import storable

# Up to this share of the labels may be unclear. Those are left out, and more are refused.
MAX_UNCLEAR = 0.05
# The digest of a blank identifier.
NO_ID = 0
# So many labels that fit one batch alone show that a table is about that batch.
_MIN_TELLING = 5
# With this share of their predictions unchanged, rows are the same ones, sent again or mended.
_UNCHANGED = 0.8


@dataclass(frozen=True)
class Labels:
    ids: Ints
    y: Floats

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, chosen: Ints) -> "Labels":
        return Labels(self.ids[chosen], self.y[chosen])

    def without(self, ids: Ints) -> "Labels":
        return self.take(~np.isin(self.ids, ids))

    def of(self, ids: Ints) -> Floats:
        """The label of each of these rows, or NaN."""
        return np.append(self.y.astype(float), np.nan)[pd.Index(self.ids).get_indexer(ids)]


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
    same_period: bool = False

    @classmethod
    def of(cls, found: Monitoring, ids: Ints) -> Self:
        """`ids` are those of all the rows that `monitor_batch` was given."""
        tested = int(found.outcome is not None)
        return cls(
            found.scored,
            ids[found.rows],
            found.y,
            found.number,
            found.unlabelled_verdict,
            tested,
            found.same_period,
        )

    @property
    def labels(self) -> Labels:
        return Labels(self.ids, self.y).take(self.ids != NO_ID)


@dataclass(frozen=True)
class Relabelled:
    batch: StoredBatch
    outcome: LabelTests | None
    verdict: Verdict
    training: Score


def id_digests(cells: pd.Series) -> Ints:
    """The same for 17, 17.0 and "17", whichever way each file happened to hold it."""
    text = cells.astype("string").str.strip().str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    text = text.to_numpy(dtype=object, na_value="")
    return pd.util.hash_array(text, categorize=False) * (text != "")


def repeated(ids: Ints) -> Ints:
    """Which rows share their identifier with another."""
    return pd.Index(ids).duplicated(keep=False) & (ids != NO_ID)


def keyed_labels(cells: pd.Series, y: Floats) -> Labels:
    """An identifier with two different labels gets neither."""
    pairs = pd.DataFrame({"id": id_digests(cells), "y": y, "cell": cells.to_numpy()})
    pairs = pairs[pairs["id"] != NO_ID].drop_duplicates(["id", "y"])
    clash = repeated(pairs["id"].to_numpy())
    if clash.sum() > MAX_UNCLEAR * len(pairs):
        raise InputError(
            f"The labels give {cells.name!r} {str(pairs['cell'][clash].iloc[0])!r} two different "
            "values, and many others likewise. Keep one label for each row."
        )
    return Labels(pairs["id"].to_numpy(), pairs["y"].to_numpy()).take(~clash)


def assign_to_batches(
    labels: Labels, batches: Sequence[StoredBatch], for_good: bool = False
) -> list[Labels]:
    """The labels of each batch, the oldest first. A row that was sent twice is the later one's.

    Unless an identifier names one row `for_good`, it may be a customer's, who comes every month.
    """
    if not batches:
        return []
    index = pd.Index(labels.ids)
    homes = pd.concat(
        pd.DataFrame(
            {
                "label": index.get_indexer(each.ids),
                "batch": at,
                "said": each.scored.predictions[:, 0],
            }
        ).query("label >= 0")
        for at, each in enumerate(batches)
    ).reset_index(drop=True)
    if not for_good:
        homes = _unambiguous(homes)
    homes = homes.drop_duplicates("label", keep="last")
    return [
        labels.take(homes["label"][homes["batch"] == at].to_numpy()) for at in range(len(batches))
    ]


def changed_labels(
    batches: Sequence[StoredBatch], shares: Sequence[Labels], with_latest: bool
) -> list[Labels]:
    """Empty for a batch whose labels are as before, unless it is the latest that has any."""
    news = []
    for batch, labels in zip(reversed(batches), reversed(shares), strict=True):
        given = labels.of(batch.ids)
        changed = (~np.isnan(given) & (given != batch.y)).any()
        news.append(labels if changed or with_latest else labels.without(labels.ids))
        with_latest = with_latest and not len(labels) and bool(np.isnan(batch.y).all())
    return news[::-1]


def relabel(
    reference: Reference, target: Target, batch: StoredBatch, labels: Labels, settings: HarmSettings
) -> Relabelled | None:
    """The batch judged on all its labels so far; None if none of these is its own."""
    given = labels.of(batch.ids)
    if np.isnan(given).all():
        return None
    y = np.where(np.isnan(given), batch.y, given)
    if not np.array_equal(y, batch.y, equal_nan=True):
        batch = replace(batch, y=y, instalments=batch.instalments + 1)
    level = alpha_of_labels(settings.false_alarms, batch.number, batch.instalments)
    outcome = run_label_tests(reference, target, batch.scored, y, settings, level)
    verdict = verdict_with_labels(batch.verdict, outcome, len(y))
    return Relabelled(batch, outcome, verdict, reference.score)


def _unambiguous(homes: pd.DataFrame) -> pd.DataFrame:
    """Of each label's possible batches: those that the other labels point to, or a row's copies."""
    sole = homes["batch"][~homes["label"].duplicated(keep=False)].value_counts()
    meant = homes["batch"].map(sole) >= _MIN_TELLING
    homes = homes[meant | ~meant.groupby(homes["label"]).transform("any")]
    shared = homes["label"].duplicated(keep=False)
    said = homes[shared].groupby("label")["said"]
    if not shared.any() or np.isclose(said.min(), said.max()).mean() >= _UNCHANGED:
        return homes
    if said.ngroups > MAX_UNCLEAR * homes["label"].nunique():
        raise InputError(
            f"{said.ngroups:,} of these identifiers are in more than one monitored batch, so "
            "their labels could belong to either. Name the batch: outfold monitor MODEL BATCH "
            "--labels FILE --id COLUMN."
        )
    return homes[~shared]
