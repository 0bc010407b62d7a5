"""Missingness: its patterns, and F tests of whether it depends on other columns or the target."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from outfold.analysis.diagnostics.design_matrix import DesignMatrix, outcome_columns
from outfold.analysis.diagnostics.glm_fit import whitener_of
from outfold.core.arrays import Floats
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.problem import Problem

_MAX_TESTED, _MAX_ROWS = 20, 20_000  # columns and rows; they bound the time
_MIN_CELLS = 10  # a test needs this many missing cells, and as many observed
# An association must be significant, and explain enough variance to matter in a large table.
LEVEL, MIN_SHARE = 0.01, 0.005


@dataclass(frozen=True)
class Association:
    """How well something predicts that a cell is missing."""

    share: float
    p_value: float

    @property
    def significant(self) -> bool:
        return self.p_value < LEVEL and self.share >= MIN_SHARE


@dataclass(frozen=True)
class Mechanism:
    column: str
    to_columns: Association
    strongest: str
    # Beyond what the other columns say.
    to_target: Association


@dataclass(frozen=True)
class Missingness:
    # The share of rows that lack each incomplete column, the largest first.
    shares: dict[str, float]
    complete: float
    # The commonest sets of columns that are missing together, and their rows in a sample.
    patterns: dict[tuple[str, ...], int]
    mechanisms: tuple[Mechanism, ...]
    # The size of that sample.
    rows: int = 0

    @property
    def findings(self) -> tuple[Finding, ...]:
        if not self.shares:
            return ()
        if not self.mechanisms:
            reason = f"No column has {_MIN_CELLS} missing and as many observed values to test."
            return tuple(
                Finding(code, "not_run", reason) for code in ("missing_pattern", "informative_gaps")
            )
        linked = [one for one in self.mechanisms if one.to_columns.significant]
        pattern = self._unrelated("missing_pattern", "other columns", "to_columns")
        if linked:
            first = max(linked, key=lambda one: one.to_columns.share)
            message = (
                f"Values of {listing(one.column for one in linked)} are not missing completely at "
                f"random: whether {first.column!r} is missing depends most on {first.strongest!r}. "
                "Dropping incomplete rows would bias the results, so they are kept and imputed."
            )
            columns = tuple(one.column for one in linked)
            # Worth knowing, but it asks nothing of the reader.
            pattern = Finding("missing_pattern", "passed", message, columns, note=True)
        informative = tuple(one.column for one in self.mechanisms if one.to_target.significant)
        if not informative:
            return pattern, self._unrelated("informative_gaps", "the target", "to_target")
        message = (
            f"Missingness is informative: a missing value in {listing(informative)} helps to "
            "predict the target, and models will use that. Make sure that values will be missing "
            "for the same reasons in new rows."
        )
        return pattern, Finding("informative_gaps", "warned", message, informative)

    def _unrelated(self, code: str, cause: str, link: str) -> Finding:
        tested = f"{len(self.mechanisms)} of {len(self.shares):,} incomplete columns were tested"
        slight = [one.column for one in self.mechanisms if getattr(one, link).p_value < LEVEL]
        message = f"Missingness does not depend on {cause} at the {LEVEL} level ({tested})."
        if slight:
            message = (
                f"Missingness in {listing(slight)} depends on {cause} significantly, but under "
                f"{MIN_SHARE:.1%} of its variance is explained ({tested})."
            )
        return Finding(code, "passed", message, note=bool(slight))


def analyse_missingness(problem: Problem, design: DesignMatrix) -> Missingness:
    missing = problem.features.isna()
    shares = missing.mean().sort_values(ascending=False, kind="stable")
    shares = shares[shares > 0]
    if shares.empty:
        return Missingness({}, 1.0, {}, ())
    complete = 1 - missing.any(axis=1).mean()
    sample = slice(None, None, 1 + len(problem) // _MAX_ROWS)
    missing = missing[shares.index].iloc[sample]
    counts = missing.sum()
    tested = counts.index[counts.between(_MIN_CELLS, len(missing) - _MIN_CELLS)][:_MAX_TESTED]
    mechanisms: tuple[Mechanism, ...] = ()
    if len(tested):
        mechanisms = _mechanisms(
            missing[tested], design.take(sample), outcome_columns(problem)[sample]
        )
    return Missingness(shares.to_dict(), complete, _patterns(missing), mechanisms, len(missing))


def _patterns(missing: pd.DataFrame) -> dict[tuple[str, ...], int]:
    matrix = missing.to_numpy()
    keys = pd.Series([row.tobytes() for row in np.packbits(matrix, axis=1)])
    codes = keys.factorize()[0]
    counts, first = np.bincount(codes), np.unique(codes, return_index=True)[1]
    return {
        tuple(missing.columns[matrix[first[code]]]): int(counts[code])
        for code in np.argsort(-counts, kind="stable")[:10]
    }


def _mechanisms(
    missing: pd.DataFrame, design: DesignMatrix, outcome: Floats
) -> tuple[Mechanism, ...]:
    """F tests of each missing indicator on the other columns' observed values, then the target."""
    # Imputed cells were drawn with the target's help, so they are set to the mean instead.
    seen = np.where(design.missing, 0, design.X[:, 1:])
    seen = np.where(design.missing, 0, seen - seen.sum(0) / np.maximum((~design.missing).sum(0), 1))
    block = np.column_stack([seen, outcome, missing.to_numpy(float)])
    block -= block.mean(axis=0)
    gram, rows, width = block.T @ block, len(block), seen.shape[1]
    target = list(range(width, width + outcome.shape[1]))

    def left(at: int, used: list[int]) -> float:
        whitened = gram[at, used] @ whitener_of(gram[np.ix_(used, used)])
        return max(gram[at, at] - whitened @ whitened, 1e-9)

    def f_test(before: float, after: float, added: int, freedom: int) -> Association:
        if not added or freedom < 1:
            return Association(0.0, 1.0)
        ratio = max(before - after, 0) / added / (after / freedom)
        share = max(1 - after / freedom / (before / (freedom + added)), 0)
        return Association(share, min(missing.shape[1] * fdtrc(added, freedom, ratio), 1.0))

    mechanisms = []
    for at, name in enumerate(missing.columns, start=width + len(target)):
        others = [k for k, term in enumerate(design.terms) if term.column != name]
        given, freedom = left(at, others), rows - len(others) - 1
        likeness = np.abs(gram[at, others]) / np.sqrt(np.diag(gram)[others] + 1e-12)
        mechanisms.append(
            Mechanism(
                name,
                f_test(gram[at, at], given, len(others), freedom),
                design.terms[others[likeness.argmax()]].column if others else "",
                f_test(given, left(at, others + target), len(target), freedom - len(target)),
            )
        )
    return tuple(mechanisms)
