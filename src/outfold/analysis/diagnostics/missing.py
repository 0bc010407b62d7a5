"""Where the gaps are, and whether being missing depends on other columns or on the target."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from outfold.analysis.diagnostics.design import Design, outcome_columns
from outfold.analysis.diagnostics.fits import whitener_of
from outfold.core.arrays import Floats
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.problem import Problem

_MAX_TESTED = 20
_MAX_ROWS = 20_000
_MIN_GAPS = 10
_LEVEL = 0.01


@dataclass(frozen=True)
class Link:
    """How well something predicts that a cell is missing."""

    share: float
    p_value: float

    @property
    def real(self) -> bool:
        return self.p_value < _LEVEL and self.share >= 0.005


@dataclass(frozen=True)
class Mechanism:
    column: str
    to_columns: Link
    strongest: str
    # Beyond what the other columns say.
    to_target: Link


@dataclass(frozen=True)
class Missing:
    # The share of rows that lack each incomplete column, the largest first.
    shares: dict[str, float]
    complete: float
    # The commonest sets of columns that are missing together, and their rows in a sample.
    patterns: dict[tuple[str, ...], int]
    mechanisms: tuple[Mechanism, ...]

    @property
    def findings(self) -> tuple[Finding, ...]:
        if not self.shares:
            return ()
        if not self.mechanisms:
            reason = f"No column has {_MIN_GAPS} gaps and as many values, which a test needs."
            return tuple(
                Finding(code, "not_run", reason) for code in ("missing_pattern", "informative_gaps")
            )
        linked = [one for one in self.mechanisms if one.to_columns.real]
        pattern = Finding("missing_pattern", "passed", "The gaps are unrelated to other columns.")
        if linked:
            first = max(linked, key=lambda one: one.to_columns.share)
            message = (
                f"The gaps in {listing(one.column for one in linked)} depend on other columns "
                f"({first.column!r} on {first.strongest!r}, for one). Dropping incomplete rows "
                "would bias the table; they are kept, and imputed."
            )
            columns = tuple(one.column for one in linked)
            # Worth knowing, but it asks nothing of the reader.
            pattern = Finding("missing_pattern", "passed", message, columns)
        telling = tuple(one.column for one in self.mechanisms if one.to_target.real)
        if not telling:
            message = "The gaps say nothing of the target beyond what the other columns do."
            return pattern, Finding("informative_gaps", "passed", message)
        message = (
            f"A gap in {listing(telling)} says something of the target, and models will use that. "
            "Make sure that these cells will be missing for the same reasons in new rows."
        )
        return pattern, Finding("informative_gaps", "warned", message, telling)


def study_gaps(problem: Problem, design: Design) -> Missing:
    gaps = problem.features.isna()
    shares = gaps.mean().sort_values(ascending=False, kind="stable")
    shares = shares[shares > 0]
    if shares.empty:
        return Missing({}, 1.0, {}, ())
    complete = 1 - gaps.any(axis=1).mean()
    sample = slice(None, None, 1 + len(problem) // _MAX_ROWS)
    gaps = gaps[shares.index].iloc[sample]
    counts = gaps.sum()
    tested = counts.index[counts.between(_MIN_GAPS, len(gaps) - _MIN_GAPS)][:_MAX_TESTED]
    mechanisms: tuple[Mechanism, ...] = ()
    if len(tested):
        mechanisms = _mechanisms(
            gaps[tested], design.take(sample), outcome_columns(problem)[sample]
        )
    return Missing(shares.to_dict(), complete, _patterns(gaps), mechanisms)


def _patterns(gaps: pd.DataFrame) -> dict[tuple[str, ...], int]:
    matrix = gaps.to_numpy()
    keys = pd.Series([row.tobytes() for row in np.packbits(matrix, axis=1)])
    codes = keys.factorize()[0]
    counts, first = np.bincount(codes), np.unique(codes, return_index=True)[1]
    return {
        tuple(gaps.columns[matrix[first[code]]]): int(counts[code])
        for code in np.argsort(-counts, kind="stable")[:10]
    }


def _mechanisms(gaps: pd.DataFrame, design: Design, outcome: Floats) -> tuple[Mechanism, ...]:
    """F tests of each gap indicator on the observed values of other columns, then on the target."""
    # Imputed cells were drawn with the target's help, so they are set to the mean instead.
    seen = np.where(design.gaps, 0, design.X[:, 1:])
    seen = np.where(design.gaps, 0, seen - seen.sum(0) / np.maximum((~design.gaps).sum(0), 1))
    block = np.column_stack([seen, outcome, gaps.to_numpy(float)])
    block -= block.mean(axis=0)
    gram, rows, width = block.T @ block, len(block), seen.shape[1]
    target = list(range(width, width + outcome.shape[1]))

    def left(at: int, used: list[int]) -> float:
        whitened = gram[at, used] @ whitener_of(gram[np.ix_(used, used)])
        return max(gram[at, at] - whitened @ whitened, 1e-9)

    def link(before: float, after: float, added: int, freedom: int) -> Link:
        if not added or freedom < 1:
            return Link(0.0, 1.0)
        ratio = max(before - after, 0) / added / (after / freedom)
        share = max(1 - after / freedom / (before / (freedom + added)), 0)
        return Link(share, min(gaps.shape[1] * fdtrc(added, freedom, ratio), 1.0))

    mechanisms = []
    for at, name in enumerate(gaps.columns, start=width + len(target)):
        others = [k for k, term in enumerate(design.terms) if term.column != name]
        given, freedom = left(at, others), rows - len(others) - 1
        likeness = np.abs(gram[at, others]) / np.sqrt(np.diag(gram)[others] + 1e-12)
        mechanisms.append(
            Mechanism(
                name,
                link(gram[at, at], given, len(others), freedom),
                design.terms[others[likeness.argmax()]].column if others else "",
                link(given, left(at, others + target), len(target), freedom - len(target)),
            )
        )
    return tuple(mechanisms)
