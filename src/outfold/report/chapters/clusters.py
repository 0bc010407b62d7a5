"""Cluster profiles and plots, and the evidence for the number of clusters."""

from dataclasses import replace

import numpy as np
import pandas as pd

from outfold.analysis.mining.clustering import search
from outfold.analysis.mining.clustering.profiles import ColumnContrast
from outfold.analysis.mining.clustering.run import Clustering
from outfold.analysis.mining.inputs import UsableColumns
from outfold.core.rounding import number, p_text, percent
from outfold.report.blocks import Block, Chapter, Grid, Heat, Line, Plot, Points

METHODS = {
    "kmeans": "k-means",
    "kmedians": "k-medians",
    "mixture": "a Gaussian mixture",
    "som": "a self-organising map",
}
_MAX_TOLD, _MAX_COLUMNS = 6, 15  # clusters in the verdict, and columns in the heat map
_MAX_RATIO = 2  # higher density ratios would flatten the plot where it matters


def cluster_chapters(found: Clustering, columns: UsableColumns) -> list[Chapter]:
    return [_profiles(found, columns), _evidence(found)]


def _profiles(found: Clustering, columns: UsableColumns) -> Chapter:
    chosen, sizes = found.chosen, np.bincount(found.clusters)[1:]
    rows = [
        (n, size, size / sizes.sum(), _description(found, n)) for n, size in enumerate(sizes, 1)
    ]
    table = pd.DataFrame(rows, columns=["cluster", "rows", "share", "description"])
    blocks: list[Block] = []
    if found.k > 1:
        caption = "Each figure is the cluster's median or share, against that of the other rows."
        if len(found.sample) < len(found.clusters):
            caption += f" Those figures are from the {len(found.sample):,} rows that were fitted."
        shown = table.assign(share=table["share"].map(percent))
        blocks.append(Grid("What sets each cluster apart", shown, caption))
    blocks.append(_projection(found))
    if found.profiles:
        blocks.append(_contrasts(found))
    if found.grid:
        blocks.append(_grid(*found.grid))
    measures = {"stability": chosen.stability} if chosen else {}
    summary = {"k": found.k, "method": chosen and chosen.method, **measures}
    summary |= {"real": bool(chosen and chosen.holds), "groups": table.to_dict("records")}
    used = found.assigner.columns
    unused = {name: "free text or no variety" for name in columns.frame if name not in used}
    labels = pd.DataFrame({"row": np.arange(1, len(found.clusters) + 1), "cluster": found.clusters})
    verdict = []
    if chosen:
        verdict = [
            f"Cluster {row.cluster} ({row.rows:,} rows): {row.description}."
            for row in table.head(_MAX_TOLD).itertuples()
        ]
        if found.k > _MAX_TOLD:
            verdict.append(f"The report describes all {found.k} clusters.")
    return Chapter(
        "patterns",
        "Clusters",
        blocks,
        (*found.findings, *columns.findings),
        verdict,
        summary={
            "clusters": summary,
            "features": {"used": used, "dropped": columns.dropped | unused},
        },
        metrics={"clusters": found.k, **measures},
        tags={"outfold.method": chosen.method} if chosen else {},
        tables={"portraits": table},
        files={"clusters.csv": labels},
    )


def _description(found: Clustering, cluster: int) -> str:
    notable = [t for t in found.profiles if t.cluster == cluster and t.notable]
    if found.k == 1:
        return "every row"
    return "; ".join(map(_phrase, notable[:3])) or "no single column stands out"


def _phrase(contrast: ColumnContrast) -> str:
    if contrast.level is not None:
        level = _value(contrast.level)
        return (
            f"{contrast.column} is {level} ({contrast.inside:.0%} against {contrast.outside:.0%})"
        )
    words = ("early", "late") if isinstance(contrast.inside, pd.Timestamp) else ("low", "high")
    # A year or a coordinate differs only in its later digits.
    digits = next(
        (n for n in range(3, 9) if _value(contrast.inside, n) != _value(contrast.outside, n)), 3
    )
    figures = f"{_value(contrast.inside, digits)} against {_value(contrast.outside, digits)}"
    return f"{words[int(contrast.strength > 0)]} {contrast.column} ({figures})"


def _value(value: object, digits: int = 3) -> str:
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}" if digits == 3 else f"{value:%Y-%m-%d %H:%M}"
    return number(value, digits) if isinstance(value, float) else str(value)


def _projection(found: Clustering) -> Plot:
    owners, (x, y) = found.clusters[found.sample], found.projection.T
    marks = [
        Points(x[owners == n], y[owners == n], f"cluster {n}" if found.k > 1 else "")
        for n in np.unique(owners)
    ]
    caption = (
        f"These two axes show {found.shown_variance:.0%} of the variance, so groups that overlap "
        "here may lie apart in the rest."
    )
    axes = "first principal component", "second principal component"
    return Plot("Principal components", *axes, marks, caption)


def _contrasts(found: Clustering) -> Plot:
    strengths = pd.DataFrame(found.profiles).set_index(["column", "cluster"]).strength.unstack()
    strengths = strengths.loc[strengths.abs().max(axis=1).nlargest(_MAX_COLUMNS).index].fillna(0)
    heat = Heat(strengths.to_numpy(), list(strengths.index), [str(n) for n in strengths.columns])
    caption = (
        "For a number, Cliff's delta: 1 if every member lies above every other "
        "row, and -1 if below. For a category, how much larger a share of the cluster than of the "
        "other rows has its most typical level."
    )
    return Plot("The columns that differ most", "cluster", "", [heat], caption)


def _grid(hits: np.ndarray, clusters: np.ndarray) -> Plot:
    names = [str(n + 1) for n in range(len(hits))]
    heat = Heat(clusters, names, names, shades=hits)
    caption = "Neighbouring cells hold similar rows. Each shows its cluster; darker has more rows."
    return Plot("The self-organising map", "", "", [heat], caption)


def _evidence(found: Clustering) -> Chapter:
    rows = [
        (t.k, t.method, t.stability, t.density_ratio, t.p_value, t.worst_p_value, t.holds)
        for t in found.trials
    ]
    header = ["k", "method", "stability", "valley", "median p", "worst p", "holds"]
    table = pd.DataFrame(rows, columns=header).sort_values(["k", "method"], ignore_index=True)
    sample = (
        f"The search used {len(found.sample):,} of the {len(found.clusters):,} rows: it samples a "
        "large table, and leaves out outliers and duplicates. "
    )
    blocks: list[Block] = [
        f"{sample if len(found.sample) < len(found.clusters) else ''}A partition is accepted if it "
        "is both stable and separated. Unless --k is given, the accepted partition with the most "
        "clusters is chosen.",
        "Stability (Hennig's subsampling): random halves of the rows are clustered again. The "
        "stability is the Jaccard similarity of the worst-matched cluster, as the median over the "
        f"halves. It must be at least {search.MIN_STABILITY}.",
        "Separation: held-out rows are projected on the line between two clusters. The density "
        "ratio is the lowest density between them, divided by the density at the centre of the "
        "sparser one. It is 1 for uniform noise and 0 for an empty gap. Every pair must have a "
        f"ratio of at most {search.MAX_DENSITY_RATIO}, and significantly below 1 (p at most "
        f"{search.WORST_SIGNIFICANCE}). The median pair's must be significantly below "
        f"{search.MAX_DENSITY_RATIO} (p at most {search.SIGNIFICANCE}).",
    ]
    shown = table.rename(columns={"valley": "density ratio", "holds": "accepted"})
    if table.k.nunique() > 1:
        least, most = search.MIN_STABILITY, search.MAX_DENSITY_RATIO
        dips = _curves(shown, "density ratio", "Separation", most, "highest accepted")
        caption = f"For the least separated pair. A ratio above {_MAX_RATIO} is drawn there."
        blocks.append(_curves(shown, "stability", "Stability", least, "lowest accepted"))
        blocks.append(replace(dips, caption=caption))
    p_values = shown[["median p", "worst p"]].map(p_text, na_action="ignore")
    caption = (
        "The density ratio is that of the least separated pair. It is blank, with its p-values, "
        "where no half of the rows reproduced the clusters, so that it could not be measured."
    )
    names = {"median p": f"p, median pair below {search.MAX_DENSITY_RATIO}"}
    names["worst p"] = "p, worst pair below 1"
    shown = shown.assign(**p_values).rename(columns=names)
    blocks.append(Grid("Every partition tried", shown, caption))
    return Chapter("patterns", "How many clusters", blocks, tables={"divisions": table})


def _curves(table: pd.DataFrame, measure: str, title: str, level: float, name: str) -> Plot:
    lines = [
        Line(own.k.to_numpy(), own[measure].clip(upper=_MAX_RATIO).to_numpy(), method, dots=True)
        for method in METHODS
        if len(own := table[table.method == method])
    ]
    return Plot(title, "clusters", measure, [*lines, Line.across(table.k.to_numpy(), level, name)])
