"""From typed columns to clusters, their profiles, and findings on whether they are real."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.analysis.mining.clustering.assigner import ClusterAssigner
from outfold.analysis.mining.clustering.profiles import (
    ColumnContrast,
    cluster_profiles,
    principal_components,
)
from outfold.analysis.mining.clustering.prototypes import Prototypes
from outfold.analysis.mining.clustering.search import MIN_CLUSTER_ROWS, ClusteringResult, search
from outfold.analysis.mining.clustering.space import EncodedRows, fit_space
from outfold.core.arrays import Floats, Ints
from outfold.core.disclosure import MIN_ROWS
from outfold.core.errors import InputError, listing
from outfold.core.findings import Finding
from outfold.core.settings.analysis import DEFAULT_MAX_K, ClusterSearchSettings
from outfold.core.stats import sample_positions
from outfold.data.notes import counted
from outfold.learn.threads import one_thread

_MAX_ROWS = 4000  # bounds the search, which refits every method many times


@dataclass(frozen=True)
class Clustering:
    assigner: ClusterAssigner
    # For each row, from 1.
    clusters: Ints
    chosen: ClusteringResult | None
    trials: tuple[ClusteringResult, ...]
    profiles: tuple[ColumnContrast, ...]
    # The rows that the search used, and where they lie on their first two principal axes.
    sample: Ints
    projection: Floats
    shown_variance: float
    # For a self-organising map: the rows in each cell of its grid, and each cell's cluster.
    grid: tuple[Ints, Ints] | None
    findings: tuple[Finding, ...]

    @property
    def k(self) -> int:
        return int(self.clusters.max())


def find_clusters(frame: pd.DataFrame, settings: ClusterSearchSettings) -> Clustering:
    sample = _sample(frame, settings.seed)
    space, points = fit_space(frame.take(sample), settings.seed)
    outliers, searched = sample[_isolated_rows(points)], len(sample)
    if len(left_out := outliers[: len(sample) // 20]):
        sample = np.setdiff1d(sample, left_out)
        space, points = fit_space(frame.take(sample), settings.seed)
    _require_enough(points, settings.k)
    # The fits are so small that threads would cost more than they save.
    with one_thread():
        chosen, trials = search(points, settings)

    count = chosen.k if chosen else 1
    assigner = ClusterAssigner(space, chosen.model if chosen else None, np.arange(count))
    found = assigner.assign(frame)
    numbers = np.argsort(-np.bincount(found, minlength=count), kind="stable").argsort() + 1
    clusters = numbers[found]
    findings = [_cluster_finding(chosen, trials, settings, clusters)]
    if len(outliers):
        findings.append(_outlier_finding(outliers, len(left_out), searched, len(frame)))
    findings += _data_findings(frame, space.columns)
    if (smallest := np.unique(clusters[sample], return_counts=True)[1].min()) < MIN_ROWS:
        message = (
            f"The model folder holds each cluster's centre, and one cluster has only {smallest} of "
            "the rows. Share the folder only with those who may see the data, or give a lower --k."
        )
        findings.append(Finding("holds_rows", "warned", message))
    return Clustering(
        replace(assigner, numbers=numbers),
        clusters,
        chosen,
        tuple(trials),
        tuple(cluster_profiles(frame.take(sample), clusters[sample], space)),
        sample,
        *principal_components(points),
        _grid(chosen.model, points, numbers) if chosen and chosen.method == "som" else None,
        tuple(findings),
    )


def _sample(frame: pd.DataFrame, seed: int) -> Ints:
    sample = sample_positions(len(frame), _MAX_ROWS, seed)
    rows = frame.take(sample)
    # Rows that agree on several fine measurements are copies, and would vouch for each other.
    values = rows.select_dtypes("number").nunique().nlargest(3)
    if values[values > 20].prod() > 5 * len(rows):
        return sample[~rows.duplicated().to_numpy()]
    return sample


def _isolated_rows(points: EncodedRows) -> Ints:
    """Rows far from any handful of others, the farthest first. They would use up clusters."""
    from sklearn.neighbors import NearestNeighbors

    if len(points) < 40 or not points.numbers.shape[1]:
        return np.arange(0)
    index = NearestNeighbors(n_neighbors=MIN_CLUSTER_ROWS - 1).fit(points.numbers)
    reach = index.kneighbors()[0][:, -1]
    farthest = np.argsort(-reach)
    return farthest[reach[farthest] > max(1, 4 * np.quantile(reach, 0.75))]


def _require_enough(points: EncodedRows, k: int | None) -> None:
    if not points.values.shape[1]:
        raise InputError(
            "No column can be clustered. It takes a number, date or category that varies."
        )
    if k is None and len(points) < 2 * MIN_CLUSTER_ROWS:
        raise InputError(
            f"{len(points)} rows are too few to tell whether there are clusters. Bring at least "
            f"{2 * MIN_CLUSTER_ROWS}, or give --k."
        )
    if k and k > (distinct := len(np.unique(points.values, axis=0))):
        raise InputError(f"{distinct:,} distinct rows cannot make {k} clusters. Give a lower --k.")


def _grid(model: object, points: EncodedRows, numbers: Ints) -> tuple[Ints, Ints]:
    assert isinstance(model, Prototypes)
    hits = np.bincount(model.nearest(points.values), minlength=len(model.centres))
    side = round(len(hits) ** 0.5)
    return hits.reshape(side, side), numbers[model.clusters].reshape(side, side)


def _cluster_finding(
    chosen: ClusteringResult | None,
    trials: list[ClusteringResult],
    settings: ClusterSearchSettings,
    clusters: Ints,
) -> Finding:
    most = max(trial.k for trial in trials)
    if chosen is None:
        message = (
            f"No clusters were found: no partition into 2 to {most} is both stable under "
            "resampling and better separated than uniform noise. Every row is in cluster 1. To "
            "divide the rows all the same, give --k."
        )
        return Finding("no_clusters", "warned", message)
    faults = []
    if clusters.max() < chosen.k:
        faults.append(f"only {clusters.max()} of them hold any rows")
    if not chosen.stable:
        faults.append("clustering random halves of the rows does not reproduce them")
    elif not chosen.separated:
        faults.append("the density does not dip significantly between at least two of them")
    if faults:
        message = (
            f"The {chosen.k} clusters asked for are a way to divide the rows, not groups shown "
            f"to exist: {', and '.join(faults)}. Leave out --k to have their number chosen."
        )
        return Finding("weak_clusters", "warned", message, value=chosen.stability)
    if not settings.k and chosen.k == most == (settings.max_k or DEFAULT_MAX_K):
        message = f"No more than {most} clusters were tried, and there may be more. Raise --max-k."
        return Finding("more_clusters", "warned", message, value=most)
    message = f"The {chosen.k} clusters are stable, and the density dips between every two of them."
    return Finding("no_clusters", "passed", message, value=chosen.stability)


def _outlier_finding(outliers: Ints, left_out: int, searched: int, total: int) -> Finding:
    among = f" of the {searched:,} that were searched" if searched < total else ""
    which = f"The farthest {left_out:,}" if left_out < len(outliers) else "They"
    message = (
        f"Outliers, far from all other rows: {counted(len(outliers), 'row')}{among}. {which} were "
        "left out of the fit, and then put in the nearest cluster. Check them for errors."
    )
    return Finding("outlier", "warned", message, rows=tuple((outliers + 1).tolist()))


def _data_findings(frame: pd.DataFrame, used: tuple[str, ...]) -> list[Finding]:
    findings = []
    if unused := [name for name in frame if name not in used]:
        message = (
            "Free text, and columns that hardly vary or have only rare levels, took no part: "
            f"{listing(unused)}."
        )
        findings.append(Finding("unused_columns", "warned", message, tuple(unused)))
    missing = frame[list(used)].isna()
    if incomplete := tuple(missing.columns[missing.any()]):
        message = (
            f"Missing values: {missing.sum().sum():,}. Numbers were imputed from similar rows, and "
            "a missing category favours no cluster."
        )
        findings.append(Finding("imputed", "passed", message, incomplete))
    if len(empty := np.flatnonzero(missing.all(axis=1))):
        message = f"Rows with no value to cluster on: {len(empty):,}. Their cluster is a guess."
        rows = tuple((empty[:100] + 1).tolist())
        findings.append(Finding("blank_rows", "warned", message, rows=rows))
    return findings
