"""A decision list: if-then rules, of which the first that applies decides.

It is learnt by sequential covering, with a beam search for each rule.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from outfold.core.arrays import Floats, Ints
from outfold.core.storage import storable
from outfold.learn.models.binning import fit_bins
from outfold.learn.models.family import ModelFamily, TrainingData
from outfold.learn.models.linear_model import LinearModel, ridge_path

_LENGTHS = (1, 2, 3, 5, 8, 12)  # rules at each stage; a longer list is no longer easy to read
_BEAM = 4  # the partial rules that the search extends
# A missing value fails every test but "is missing" and "is not".
_TESTS: dict[str, Callable[[Floats, float], Ints]] = {
    "<=": np.less_equal,
    ">": np.greater,
    "is": np.equal,
    "is not": np.not_equal,
    "is missing": lambda values, _: np.isnan(values),
}

# A column, a test and the value that it compares with.
Condition = tuple[int, str, float]


@storable("discriminant_scores")
@dataclass(frozen=True)
class Discriminant:
    """Linear scores of the numeric columns, which follow them as further columns."""

    columns: Ints
    centre: Floats
    scores: LinearModel

    def extend(self, x: Floats) -> Floats:
        scores = self.scores.predict(np.nan_to_num(x[:, self.columns] - self.centre))
        # A cut is some row's own score, and rounding must not move that row across it.
        return np.hstack([x, scores.round(8)])


@storable("rule_list")
@dataclass(frozen=True)
class RuleList:
    rules: tuple[tuple[Condition, ...], ...]
    # One row for each rule, and a last for the rows that none covers.
    predictions: Floats
    discriminant: Discriminant | None = None

    def deciding(self, x: Floats) -> Ints:
        """The position of the first rule that applies to each row."""
        x = self.discriminant.extend(x) if self.discriminant else x
        applies = [*(_covers(rule, x) for rule in self.rules), np.ones(len(x), bool)]
        return np.argmax(applies, axis=0)

    def predict(self, x: Floats) -> Floats:
        return self.predictions[self.deciding(x)]


def _covers(rule: tuple[Condition, ...], x: Floats) -> Ints:
    return np.all([_TESTS[test](x[:, column], value) for column, test, value in rule], axis=0)


def fit_rules(
    rows: TrainingData, conditions: int = 3, discriminant: bool = False
) -> Iterator[RuleList]:
    scores = _discriminant(rows) if discriminant else None
    search = _BeamSearch(replace(rows, x=scores.extend(rows.x)) if scores else rows)
    rules, predictions = list[tuple[Condition, ...]](), []
    left, exhausted = np.arange(len(rows.y)), False
    for length in _LENGTHS:
        while len(rules) < length and not exhausted:
            rule = search.best_rule(left, conditions)
            if not (exhausted := not rule):
                covered = _covers(rule, search.x[left])
                rules.append(rule)
                predictions.append(search.prediction(left[covered]))
                left = left[~covered]
        yield RuleList(tuple(rules), np.array([*predictions, search.prediction(left)]), scores)


def _discriminant(rows: TrainingData) -> Discriminant | None:
    """Least squares on the classes' indicators spans Fisher's discriminant directions."""
    varies = np.fmax.reduce(rows.x, axis=0) > np.fmin.reduce(rows.x, axis=0)
    columns = np.setdiff1d(np.flatnonzero(varies), rows.categorical)
    if not len(columns):
        return None
    numbers = rows.x[:, columns]
    centre, spread = np.nanmean(numbers, axis=0), np.nanstd(numbers, axis=0)
    standard = np.nan_to_num((numbers - centre) / spread)
    slopes = [
        next(ridge_path(standard, replace(rows, y=y, classes=0), [1.0 + len(columns) / 4])).slopes
        for y in rows.y_matrix.T[int(rows.classes == 2) :]
    ]
    scores = LinearModel(np.hstack(slopes) / spread[:, None], np.zeros(len(slopes)), 0)
    return Discriminant(columns, centre, scores)


class _BeamSearch:
    """Scores every possible next condition at once, from sums over the states of each column."""

    def __init__(self, rows: TrainingData) -> None:
        self.x, self.mean = rows.x, rows.mean
        self.y, self.weights = rows.y_matrix, rows.weights
        self.sums = np.column_stack([rows.weights, self.y * rows.weights[:, None]])
        self.least = max(2, len(rows.y) // 200)
        bins = fit_bins(rows.x, rows.categorical, 48)
        starts = np.cumsum([0, *bins.sizes])
        states = (bins.states(rows.x) + starts[:-1]).ravel()
        ends = np.arange(len(rows.y) + 1) * rows.x.shape[1]
        self.states = sparse.csr_array(
            (np.ones(len(states)), states, ends), (len(ends) - 1, starts[-1])
        )

        # Each condition holds in one run of states, or ("is not") in all rows but those.
        self.conditions, runs = list[Condition](), []
        for column, cuts in enumerate(bins.cuts):
            missing, end = starts[column], starts[column + 1]
            options = [("is missing", 0.0, missing, missing + 1)]
            if column in rows.categorical:
                for code in range(len(cuts) + 1):
                    state = missing + 1 + code
                    options += [(test, code, state, state + 1) for test in ("is", "is not")]
            else:
                for state, cut in enumerate(cuts.tolist(), start=missing + 2):
                    options += [("<=", cut, missing + 1, state), (">", cut, state, end)]
            self.conditions += [(column, test, value) for test, value, _, _ in options]
            runs += [option[2:] for option in options]
        self.runs = np.array(runs).T
        self.negated = np.array([test == "is not" for _, test, _ in self.conditions])

    def prediction(self, rows: Ints) -> Floats:
        """With one row's worth of the overall mean, so that no rule is ever certain."""
        sums = self.sums[rows].sum(axis=0)
        return (sums[1:] + self.mean) / (sums[0] + 1)

    def best_rule(self, left: Ints, conditions: int) -> tuple[Condition, ...]:
        """The rule whose rows differ most from the others left, or none if none gains enough."""
        spread = self._spread(left)
        # What a condition can gain by luck, having been picked from so many.
        penalty = spread * np.log(len(self.conditions)) / max(self.y.shape[1] - 1, 1)
        total = self.sums[left].sum(axis=0)
        beam: list[tuple[float, tuple[Condition, ...], Ints]] = [(0.0, (), left)]
        finalists = []
        for _ in range(conditions):
            grown = []
            for worth, rule, covered in beam:
                gains = self._gains(covered, total) - penalty * (len(rule) + 1)
                for position in self._best_of_each_kind(gains, worth + 1e-9):
                    longer = (*rule, self.conditions[position])
                    column, test, value = longer[-1]
                    kept = covered[_TESTS[test](self.x[covered, column], value)]
                    grown.append((gains[position], longer, kept))
            beam = sorted(grown, key=lambda entry: -entry[0])[:_BEAM]
            finalists += beam
        if not finalists or spread < 1e-12:
            return ()
        # Covered rows are settled for good, so of two rules that gain as much the purer is better.
        return max(finalists, key=lambda entry: entry[0] / (self._spread(entry[2]) + spread / 4))[1]

    def _spread(self, rows: Ints) -> float:
        shares = self.weights[rows] / (self.weights[rows].sum() + 1e-12)
        return float((shares @ (self.y[rows] - shares @ self.y[rows]) ** 2).sum())

    def _gains(self, covered: Ints, total: Floats) -> Floats:
        """The squared error saved by parting each narrower rule's rows from the rest."""
        by_state = self.states[covered].T @ self.sums[covered]
        running = np.vstack([np.zeros(len(total)), by_state.cumsum(axis=0)])
        inside = running[self.runs[1]] - running[self.runs[0]]
        inside[self.negated] = self.sums[covered].sum(axis=0) - inside[self.negated]
        size, rest = inside[:, 0], total[0] - inside[:, 0]
        excess = inside[:, 1:] - size[:, None] * total[1:] / max(total[0], 1e-12)
        gains = (excess**2).sum(axis=1) * total[0] / np.maximum(size * rest, 1e-12)
        return np.where(np.minimum(size, rest) > self.least - 1e-6, gains, -np.inf)

    def _best_of_each_kind(self, gains: Floats, floor: float) -> list[int]:
        """One cut for each column and test, or the beam would fill with neighbouring cuts."""
        best: dict[tuple[int, str], int] = {}
        for position in np.argsort(-gains, kind="stable").tolist():
            if gains[position] <= floor or len(best) == _BEAM:
                break
            best.setdefault(self.conditions[position][:2], position)
        return list(best.values())


RULES = ModelFamily(
    "rules",
    "trees",
    fit_rules,
    cost=2.0,
    candidates={"": {}, "discriminant": {"discriminant": True}},
    search_space={"conditions": (2, 4)},
    simple=True,
    max_rows=50_000,
)
