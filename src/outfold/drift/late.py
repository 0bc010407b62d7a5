"""Labels that come after their batch, joined by identifier to the predictions made then."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.arrays import Floats, Ints
from outfold.drift.estimation import ScoredBatch
from outfold.drift.labels import Outcome, judge_labels
from outfold.drift.monitoring import Verdict, level_of_labels, verdict_with_labels
from outfold.drift.reference import Reference
from outfold.errors import InputError
from outfold.problem import Target
from outfold.settings.drift import HarmSettings
from outfold.storage import storable

# Up to this share of the labels may fit several batches. Those are left out.
_MOST_AMBIGUOUS = 0.05
# The digest of a blank identifier.
_NO_ID = 0


@dataclass(frozen=True)
class Labels:
    ids: Ints
    y: Floats

    def of(self, ids: Ints) -> Floats:
        """The label of each of these rows, or NaN."""
        return np.append(self.y.astype(float), np.nan)[pd.Index(self.ids).get_indexer(ids)]


@storable
@dataclass(frozen=True)
class StoredBatch:
    scored: ScoredBatch
    # Digests of the rows' identifiers.
    ids: Ints
    # NaN until a row's label comes.
    y: Floats
    look: int
    # The verdict that needs no labels.
    verdict: Verdict
    # How many times its labels have been tested.
    instalments: int

    @property
    def labels(self) -> Labels:
        return Labels(self.ids[self.ids != _NO_ID], self.y[self.ids != _NO_ID])


@dataclass(frozen=True)
class Relabelled:
    batch: StoredBatch
    outcome: Outcome | None
    verdict: Verdict


def id_digests(cells: pd.Series) -> Ints:
    """The same for 17, 17.0 and "17", whichever way each file happened to hold it."""
    text = cells.astype("string").str.strip().str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    text = text.to_numpy(dtype=object, na_value="")
    return pd.util.hash_array(text, categorize=False) * (text != "")


def repeats(ids: Ints) -> bool:
    return bool(pd.Index(ids[ids != _NO_ID]).has_duplicates)


def keyed_labels(cells: pd.Series, y: Floats) -> Labels:
    pairs = pd.DataFrame({"id": id_digests(cells), "y": y, "cell": cells.to_numpy()})
    pairs = pairs[pairs["id"] != _NO_ID].drop_duplicates(["id", "y"])
    if (clash := pairs["id"].duplicated()).any():
        raise InputError(
            f"The labels give {cells.name!r} {str(pairs['cell'][clash].iloc[0])!r} two different "
            "values. Keep one label for each row."
        )
    return Labels(pairs["id"].to_numpy(), pairs["y"].to_numpy())


def unambiguous(labels: Labels, batches: Sequence[StoredBatch]) -> Labels:
    """The labels that belong to exactly one of the batches."""
    homes = np.zeros(len(labels.ids), dtype=int)
    index = pd.Index(labels.ids)
    for batch in batches:
        found = index.get_indexer(batch.ids)
        homes[found[found >= 0]] += 1
    if not homes.any():
        raise InputError(
            "None of these labels' identifiers is in a batch that this model has monitored. Give "
            "the batch itself: outfold monitor MODEL BATCH --labels FILE --id COLUMN."
        )
    if np.sum(homes > 1) > _MOST_AMBIGUOUS * np.sum(homes > 0):
        raise InputError(
            f"{np.sum(homes > 1):,} of these identifiers are in more than one monitored batch, so "
            "their labels could belong to either. Name the batch: outfold monitor MODEL BATCH "
            "--labels FILE --id COLUMN."
        )
    return Labels(labels.ids[homes == 1], labels.y[homes == 1])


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
    level = level_of_labels(settings.false_alarms, batch.look, batch.instalments)
    outcome = judge_labels(reference, target, batch.scored, y, settings, level)
    return Relabelled(batch, outcome, verdict_with_labels(batch.verdict, outcome, len(y)))
