"""Clusters in words and on a map, and the evidence for how many there are."""

from dataclasses import replace

import numpy as np
import pandas as pd

from outfold.analysis.mining.clustering.portraits import Trait
from outfold.analysis.mining.clustering.run import Clustering
from outfold.analysis.mining.clustering.search import (
    MAX_VALLEY,
    MIN_STABILITY,
    SIGNIFICANCE,
    WORST_SIGNIFICANCE,
    ClusteringResult,
)
from outfold.analysis.mining.inputs import Columns
from outfold.report.blocks import Block, Chapter, Grid, Heat, Line, Plot, Points
from outfold.report.wording import number, percent

_METHODS = {
    "kmeans": "k-means",
    "kmedians": "k-medians",
    "mixture": "a Gaussian mixture",
    "som": "a self-organising map",
}
# A trait weaker than this is not worth a mention.
_NOTABLE = 0.3


def cluster_chapters(found: Clustering, columns: Columns) -> list[Chapter]:
    used = found.assigner.columns
    unused = {name: "free text or no variety" for name in columns.frame if name not in used}
    chapter = _portraits(found)
    chapter = replace(
        chapter,
        findings=(*chapter.findings, *columns.findings),
        summary={
            **chapter.summary,
            "features": {"used": used, "dropped": columns.dropped | unused},
        },
    )
    return [chapter, _evidence(found)]


def _portraits(found: Clustering) -> Chapter:
    chosen, sizes = found.chosen, np.bincount(found.clusters)[1:]
    table = pd.DataFrame(
        {
            "cluster": np.arange(1, found.k + 1),
            "rows": sizes,
            "share": sizes / sizes.sum(),
            "description": [_description(found, n) for n in range(1, found.k + 1)],
        }
    )
    blocks: list[Block] = []
    if found.k > 1:
        caption = "Each figure is the cluster's median or share, against that of the other rows."
        shown = table.assign(share=table["share"].map(percent))
        blocks.append(Grid("What sets each cluster apart", shown, caption))
    blocks.append(_map(found))
    if found.traits:
        blocks.append(_contrasts(found))
    if found.grid:
        blocks.append(_grid(*found.grid))
    measures = {"stability": chosen.stability} if chosen else {}
    summary = {"k": found.k, "method": chosen and chosen.method, **measures}
    summary |= {"real": bool(chosen and chosen.holds), "groups": table.to_dict("records")}
    rows = pd.DataFrame({"row": np.arange(1, len(found.clusters) + 1), "cluster": found.clusters})
    verdict = []
    if chosen:
        verdict = [f"{found.k} clusters, by {_METHODS[chosen.method]}."] + [
            f"Cluster {row.cluster} ({row.rows:,} rows): {row.description}."
            for row in table.head(6).itertuples()
        ]
    return Chapter(
        "patterns",
        "Clusters",
        blocks,
        found.findings,
        verdict,
        summary={"clusters": summary},
        metrics={"clusters": found.k, **measures},
        tags={"outfold.method": chosen.method} if chosen else {},
        tables={"portraits": table},
        files={"clusters.csv": rows},
    )


def _description(found: Clustering, cluster: int) -> str:
    notable = [t for t in found.traits if t.cluster == cluster and abs(t.strength) >= _NOTABLE]
    if found.k == 1:
        return "every row"
    return "; ".join(map(_phrase, notable[:3])) or "no single column stands out"


def _phrase(trait: Trait) -> str:
    if trait.level is not None:
        level = _value(trait.level)
        return f"{trait.column} is {level} ({trait.inside:.0%} against {trait.outside:.0%})"
    words = ("early", "late") if isinstance(trait.inside, pd.Timestamp) else ("low", "high")
    # A year or a coordinate differs only in its later digits.
    digits = next(
        (n for n in range(3, 9) if _value(trait.inside, n) != _value(trait.outside, n)), 3
    )
    figures = f"{_value(trait.inside, digits)} against {_value(trait.outside, digits)}"
    return f"{words[int(trait.strength > 0)]} {trait.column} ({figures})"


def _value(value: object, digits: int = 3) -> str:
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}" if digits == 3 else f"{value:%Y-%m-%d %H:%M}"
    return number(value, digits) if isinstance(value, float) else str(value)


def _map(found: Clustering) -> Plot:
    owners, (x, y) = found.clusters[found.sample], found.flat.T
    marks = [
        Points(x[owners == n], y[owners == n], f"cluster {n}" if found.k > 1 else "")
        for n in np.unique(owners)
    ]
    caption = (
        f"These two axes show {found.shown_variance:.0%} of the variation, so groups that overlap "
        "here may lie apart in the rest."
    )
    return Plot(
        "A map of the rows", "first principal axis", "second principal axis", marks, caption
    )


def _contrasts(found: Clustering) -> Plot:
    strengths = pd.DataFrame(found.traits).pivot(
        index="column", columns="cluster", values="strength"
    )
    strengths = strengths.loc[strengths.abs().max(axis=1).nlargest(15).index].fillna(0)
    heat = Heat(strengths.to_numpy(), list(strengths.index), [str(n) for n in strengths.columns])
    caption = (
        "1 means that every member lies above every other row, and -1 below. For a category it "
        "is how much more common the cluster's most typical level is."
    )
    return Plot("The columns that differ most", "cluster", "", [heat], caption)


def _grid(hits: np.ndarray, clusters: np.ndarray) -> Plot:
    names = [str(n + 1) for n in range(len(hits))]
    heat = Heat(clusters, names, names, shades=hits)
    caption = "Neighbouring cells hold similar rows. Each shows its cluster, shaded by its rows."
    return Plot("The self-organising map", "", "", [heat], caption)


def _evidence(found: Clustering) -> Chapter:
    table = pd.DataFrame(
        [
            (t.k, t.method, t.stability, t.valley, t.p_value, t.worst_p_value, t.holds)
            for t in found.trials
        ],
        columns=["k", "method", "stability", "valley", "median p", "worst p", "holds"],
    ).sort_values(["k", "method"], ignore_index=True)
    sample = f"The search used {len(found.sample):,} of the {len(found.clusters):,} rows. "
    blocks: list[Block] = [
        f"{sample if len(found.sample) < len(found.clusters) else ''}A division holds if it passes "
        "two tests. Stability: half of the rows finds every cluster again, with an overlap of at "
        f"least {MIN_STABILITY}. Separation: between every two clusters, held-out rows thin out "
        f"to at most {MAX_VALLEY} of the thinner one's density. Even the worst pair must beat the "
        f"null reference, uniform noise (p at most {WORST_SIGNIFICANCE}), and the median pair must "
        f"be significantly below {MAX_VALLEY} (p at most {SIGNIFICANCE}). Unless k is given, the "
        "finest division that holds is chosen."
    ]
    if table.k.nunique() > 1:
        blocks += [
            _curves(found.trials, "stability", "Stability", MIN_STABILITY, "least accepted"),
            _curves(found.trials, "valley", "The shallowest valley", 1, "uniform noise"),
        ]
    blocks.append(Grid("Every division tried", table, "Valleys are blank where no half agreed."))
    return Chapter("patterns", "How many clusters", blocks, tables={"divisions": table})


def _curves(
    trials: tuple[ClusteringResult, ...], measure: str, title: str, level: float, name: str
) -> Plot:
    lines = []
    for method in _METHODS:
        if own := [(t.k, min(getattr(t, measure), 2)) for t in trials if t.method == method]:
            counts, values = np.transpose(own)
            lines.append(Line(counts, values, method, dots=True))
    ends = np.array([min(t.k for t in trials), max(t.k for t in trials)])
    return Plot(
        title, "clusters", measure, [*lines, Line(ends, np.full(2, level), name, guide=True)]
    )
