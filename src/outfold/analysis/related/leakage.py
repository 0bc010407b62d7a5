"""Related tables that give the target away.

Such a table leaks through many features at once, and each hides the others from the search for
single columns. So that search is run again, with a table's best feature standing for all of it.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from outfold.analysis.leakage.detection import LeakageResult, detect_leakage
from outfold.analysis.probe import stratified_sample, with_features
from outfold.analysis.single_feature_score import single_feature_scores
from outfold.core.findings import Finding
from outfold.core.problem import Problem
from outfold.core.settings.related import RelatedTable
from outfold.data.names import fold
from outfold.data.related.building import Candidates
from outfold.learn.resampling.folds import Folds

# No feature that explains less of the target alone is ever a suspect.
_WORTH_A_LOOK = 0.4


def known_beforehand(candidates: Candidates, blocks: Mapping[str, RelatedTable]) -> list[str]:
    """The features of earlier targets and of kept columns. A kept key keeps its whole table."""
    known = []
    for feature in candidates.related.features:
        kept = (*blocks[feature.table].keep, *candidates.facts[feature.table].history)
        read = (feature.column or "", *candidates.related.links[feature.table].right_on)
        if not {*map(fold, kept)}.isdisjoint(map(fold, read)):
            known.append(feature.name)
    return known


def with_leaking_tables(
    leaks: LeakageResult,
    problem: Problem,
    folds: Folds,
    candidates: Candidates,
    keep: Collection[str],
    seed: int,
) -> LeakageResult:
    """`leaks` is what the search for single columns made of this problem."""
    table_of = candidates.table.schema.derived
    names = [name for name in problem.features if name in table_of and name not in keep]
    shares = single_feature_scores(with_features(stratified_sample(problem, seed)[1], names))
    best = {table_of[name]: name for name in reversed(shares.index[shares > _WORTH_A_LOOK])}
    rest = [name for name in problem.features if name in keep or table_of.get(name) not in best]
    found = [each for each in candidates.findings if each.code == "leak"]
    for table, name in best.items():
        # The constant stands for having no other column.
        alone = replace(problem, features=problem.features[[*rest, name]].assign(**{"": 0.0}))
        judged = detect_leakage(alone, folds, keep, seed)
        if name in judged.suspects or name not in judged.problem.features:
            found.append(_finding(table, name, shares[name]))
    others = (each for each in leaks.findings if not found or each.code != "leak" or each.raised)
    return replace(leaks, findings=(*found, *others))


def _finding(table: str, feature: str, share: float) -> Finding:
    message = (
        f"The related table {table!r} gives the target away: {feature!r} alone explains "
        f"{share:.0%} of its variance. If its rows are written after the outcome, give it a time "
        "or a longer delay, or leave it out. If they are known before, name its key in its keep. "
        "Until then the model is not registered."
    )
    return Finding("leak", "warned", message, (feature,), value=float(share))
