"""Labels that a model which never saw them finds hard to believe."""

from dataclasses import dataclass, replace

import numpy as np

from outfold.analysis.diagnostics.flags import Flag, finding_of
from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.core.problem import Problem

MIN_ODDS = 9.0
_LISTED = 50
_MAX_RANKED = 1_000


@dataclass(frozen=True)
class Doubts:
    # For each row with a held-out prediction, the posterior odds against its label.
    positions: Ints
    odds: Floats
    # The most doubtful of the rows over the limit, and how many there are in all.
    flags: tuple[Flag, ...]
    count: int
    # How often the label differs in the fifth of rows of which the model is surest.
    ceiling: float

    def finding(self, rows: Ints) -> Finding:
        if not self.flags:
            message = f"No label has odds of {MIN_ODDS:g} to 1 against it, beyond being rare."
            return Finding("mislabel", "passed", message)
        advice = "A correct label can be surprising too, so check them in order."
        finding = finding_of("mislabel", self.flags, rows, "Doubtful labels", advice, self.count)
        return replace(finding, rows=finding.rows[:_LISTED])


def doubt_labels(problem: Problem, positions: Ints, probabilities: Floats) -> Doubts:
    y, classes = problem.y[positions], problem.target.classes
    given = probabilities[np.arange(len(y)), y].clip(1e-9, 1 - 1e-9)
    odds = (1 - given) / given
    likeliest = probabilities.argmax(axis=1)
    sizes = np.bincount(problem.y, minlength=len(classes))
    # Any rare label is unlikely, so the features must speak against it too.
    prior_odds = (len(problem) - sizes[y]) / sizes[y]
    rival = probabilities.max(axis=1) / given
    doubted = np.flatnonzero((rival >= MIN_ODDS) & (odds >= 2 * prior_odds) & (sizes[y] >= 5))
    flags = tuple(
        Flag(
            positions[at],
            "out-of-fold odds",
            odds[at],
            f"the label {str(classes[y[at]])!r} has odds of {odds[at]:,.0f} to 1 against it, and "
            f"{str(classes[likeliest[at]])!r} is likelier",
            (problem.target.name,),
        )
        for at in doubted[np.argsort(-odds[doubted], kind="stable")[:_MAX_RANKED]]
    )
    surest = np.argsort(-probabilities.max(axis=1))[: max(len(y) // 5, 1)]
    return Doubts(positions, odds, flags, len(doubted), np.mean(likeliest[surest] != y[surest]))
