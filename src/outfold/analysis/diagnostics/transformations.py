"""Box-Cox powers of the target and logarithms of features: proposed by BIC, cross-validated."""

from dataclasses import dataclass

import numpy as np

from outfold.analysis.diagnostics.design_matrix import DesignMatrix, assign_folds
from outfold.analysis.diagnostics.glm_fit import GlmFit
from outfold.core.arrays import Floats, Ints
from outfold.core.stats import skewness
from outfold.learn.models.target_transform import NumberCoding

_POWERS = (1.0, 0.5, 0.0)  # none, the square root and the logarithm: those that a reader can use
_MAX_LOGS = 10  # bounds the greedy search
FOLDS = 5
# Held-out log likelihood for each row. For a linear model it is about 1% off the errors.
_MIN_GAIN = 0.01


@dataclass(frozen=True)
class Transformation:
    power: float
    # The logged values that replace columns of the design matrix, by column.
    logs: dict[int, Floats]

    def matrix(self, X: Floats) -> Floats:
        X = X.copy()
        for column, values in self.logs.items():
            X[:, column] = values
        return X

    def target(self, y: Floats) -> Floats:
        return self._coding.encode(y)

    def undo(self, linear: Floats, residuals: Floats) -> Floats:
        """The mean on the target's own scale, smeared over these residuals to avoid bias."""
        if self.power == 1:
            return linear
        return self._coding.smeared(residuals).decode(linear[:, None])[:, 0]

    @property
    def _coding(self) -> NumberCoding:
        return NumberCoding(self.power, 0.0, 1.0, 300.0 if self.power == 0 else np.inf)


@dataclass(frozen=True)
class TransformationResult:
    """A proposal, judged by proposing afresh in each fold."""

    transformation: Transformation
    # Held-out log likelihood gained for each row, on the target's own scale.
    gain: float
    # Held-out RMSE on that scale, log loss or deviance.
    before: float
    after: float

    @property
    def helps(self) -> bool:
        return self.gain >= _MIN_GAIN and self.after < self.before


def try_transformation(
    design: DesignMatrix, y: Floats, weights: Floats, fit: GlmFit, units: Ints, seed: int
) -> TransformationResult | None:
    """None if nothing is worth trying."""
    X, logs = design.X, _loggable(design)
    powers = _POWERS if fit.gaussian and y.min() > 0 else _POWERS[:1]
    proposal = _propose(X, y, weights, fit, logs, powers)
    if proposal.power == 1 and not proposal.logs:
        return None
    folds = assign_folds(units, FOLDS, np.random.default_rng(seed))
    losses, errors = np.zeros((2, 2, len(y)))
    for fold in range(FOLDS):
        test = folds == fold
        training = weights * ~test
        plain = fit.again(X, y, training, fit.coefficients)
        chosen = _propose(X, y, training, plain, logs, powers)
        changed = fit.again(chosen.matrix(X), chosen.target(y), training)
        for side, (transform, fitted) in enumerate(
            [(Transformation(1.0, {}), plain), (chosen, changed)]
        ):
            losses[side, test], errors[side, test] = _held_out(transform, fitted, y, test, training)
    before, after = (fit.as_score(each, weights) for each in errors)
    gain = np.average(losses[0] - losses[1], weights=weights)
    if fit.log_link:
        gain /= 2 * fit.dispersion
    return TransformationResult(proposal, gain, before, after)


def _loggable(design: DesignMatrix) -> dict[int, Floats]:
    """The logarithms of the most skewed columns that have no negative value."""
    logs, skews = {}, {}
    for column, term in enumerate(design.terms, start=1):
        if term.base is not None:
            continue
        values = design.unscaled(column - 1)
        values[np.abs(values) < 1e-12 * term.scale] = 0
        if values.min() >= 0 and values.max() > 3 * values.min() and len(np.unique(values)) > 4:
            logs[column] = np.log(values + (0 if values.min() else values[values > 0].min()))
            skews[column] = skewness(values)
    return {column: logs[column] for column in sorted(logs, key=lambda c: -skews[c])[:_MAX_LOGS]}


def _propose(
    X: Floats,
    y: Floats,
    weights: Floats,
    fit: GlmFit,
    logs: dict[int, Floats],
    powers: tuple[float, ...],
) -> Transformation:
    """For each power, add logarithms while the penalised likelihood rises; take the best."""
    count, width = np.count_nonzero(weights), X.shape[1]
    penalty = np.log(count) + 2
    if not fit.gaussian:
        # Near such a fit, changes in deviance are those of its weighted least squares.
        responses = [(fit.linear * fit.roots + fit.residuals) / np.sqrt(fit.dispersion)]
    else:
        targets = [Transformation(power, {}).target(y) for power in powers]
        responses = [(target - target.mean()) * fit.roots for target in targets]
    block = np.column_stack([np.column_stack([X, *logs.values()]) * fit.roots[:, None], *responses])
    gram = block.T @ block
    gram += np.diag(1e-10 * np.diag(gram) + 1e-100)
    place = {column: width + at for at, column in enumerate(logs)}

    def cost(at: int, logged: list[int]) -> float:
        used = [place[column] if column in logged else column for column in range(width)]
        response, power = width + len(logs) + at, powers[at]
        cross = gram[used, response]
        left = gram[response, response] - cross @ np.linalg.solve(gram[np.ix_(used, used)], cross)
        if fit.gaussian:
            left = count * np.log(max(left, 1e-300)) - 2 * _log_slope(y, power)[weights > 0].sum()
        return left + penalty * (len(logged) + (power != 1))

    best = []
    for at, power in enumerate(powers):
        logged: list[int] = []
        least = cost(at, logged)
        for column in logs:
            if (trial := cost(at, [*logged, column])) < least:
                least, logged = trial, [*logged, column]
        best.append((least, power, logged))
    _, power, logged = min(best)
    return Transformation(power, {column: logs[column] for column in logged})


def _held_out(
    transform: Transformation, fit: GlmFit, y: Floats, test: Ints, training: Floats
) -> tuple[Floats, Floats]:
    """Each held-out row's negative log likelihood, and its squared error or other loss."""
    if not fit.gaussian:
        losses = fit.held_out_losses(y[test], fit.linear[test], y)
        return losses, losses
    target = transform.target(y)
    # A term that the training rows barely measure can throw a held-out row anywhere.
    linear = fit.linear.clip(target.min(), target.max())
    misses = target - linear
    variance = max(np.average(misses**2, weights=training), 1e-300)
    # A t density on 8 degrees of freedom, so that one wild row cannot decide the comparison.
    losses = 0.5 * np.log(variance) + 4.5 * np.log1p(misses[test] ** 2 / (6 * variance))
    errors = (y[test] - transform.undo(linear[test], misses[~test])) ** 2
    return losses - _log_slope(y[test], transform.power), errors


def _log_slope(y: Floats, power: float) -> Floats:
    """The Jacobian, which makes likelihoods on different scales comparable."""
    return np.zeros(len(y)) if power == 1 else (power - 1) * np.log(y) + np.log(power or 1.0)
