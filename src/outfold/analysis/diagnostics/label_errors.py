"""Label errors: labels against which the out-of-fold probabilities give long odds."""

from dataclasses import dataclass, replace

import numpy as np

from outfold.analysis.diagnostics.flagged_rows import FlaggedRow, finding_of
from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.core.problem import Problem

MIN_ODDS = 9.0  # another class must be this many times as likely as the label
_MIN_CLASS_ROWS = 5  # a smaller class cannot be learnt, so all its labels would look wrong
_MAX_IN_FINDING, _MAX_IN_TABLE = 50, 1_000  # rows; more would not be read


@dataclass(frozen=True)
class LabelErrors:
    # For each row with a held-out prediction, the posterior odds against its label.
    odds: Floats
    # The worst of the rows over the limit, and how many there are in all.
    flags: tuple[FlaggedRow, ...]
    count: int
    # The error rate in the most confident fifth of rows, which bounds the rate of label noise.
    noise_bound: float

    @property
    def finding(self) -> Finding:
        if not self.flags:
            message = (
                f"In no row do the features make another class {MIN_ODDS:g} times as likely as the "
                "label, out of fold."
            )
            return Finding("mislabel", "passed", message)
        advice = "A correct label can be improbable too, so check the most improbable first."
        finding = finding_of("mislabel", self.flags, "Possible label errors", advice, self.count)
        return replace(finding, rows=finding.rows[:_MAX_IN_FINDING])


def find_label_errors(problem: Problem, positions: Ints, probabilities: Floats) -> LabelErrors:
    y, classes = problem.y[positions], problem.target.classes
    given = probabilities[np.arange(len(y)), y].clip(1e-9, 1 - 1e-9)
    odds = (1 - given) / given
    likeliest = probabilities.argmax(axis=1)
    sizes = np.bincount(problem.y, minlength=len(classes))
    # Any rare label is unlikely, so the features must speak against it too.
    prior_odds = (len(problem) - sizes[y]) / sizes[y]
    rival = probabilities.max(axis=1) / given
    learnable = sizes[y] >= _MIN_CLASS_ROWS
    suspect = np.flatnonzero((rival >= MIN_ODDS) & (odds >= 2 * prior_odds) & learnable)
    flags = tuple(
        FlaggedRow(
            positions[at],
            problem.rows[positions[at]],
            "out-of-fold odds",
            odds[at],
            f"the label {str(classes[y[at]])!r} has odds of {odds[at]:,.0f} to 1 against it, and "
            f"{str(classes[likeliest[at]])!r} is likelier",
            (problem.target.name,),
        )
        for at in suspect[np.argsort(-odds[suspect], kind="stable")[:_MAX_IN_TABLE]]
    )
    surest = np.argsort(-probabilities.max(axis=1))[: max(len(y) // 5, 1)]
    return LabelErrors(odds, flags, len(suspect), np.mean(likeliest[surest] != y[surest]))
