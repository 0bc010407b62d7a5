"""Specify, estimate, check, repeat: does the reference model have the right shape?"""

from dataclasses import dataclass

import numpy as np

from outfold.analysis.diagnostics.curves import Curve, find_curves
from outfold.analysis.diagnostics.design import Design
from outfold.analysis.diagnostics.fits import Fit, fit_model
from outfold.analysis.diagnostics.flags import figure
from outfold.analysis.diagnostics.transformations import TransformationResult, try_transformation
from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.core.problem import Problem

_MAX_CURVES = 30


@dataclass(frozen=True)
class Round:
    """One specification, and the curves left in its residuals."""

    name: str
    # The share of the variance, or of the deviance, that it explains on its own scale.
    explained: float
    curves: tuple[Curve, ...]

    @property
    def worst(self) -> Curve | None:
        real = [curve for curve in self.curves if curve.real]
        # A feature says more about the remedy than the fitted values do.
        return max(real, key=lambda c: c.share * (1 if c.column else 0.5), default=None)


@dataclass(frozen=True)
class Form:
    # The plain model and, if a transformation helps, the transformed one.
    rounds: tuple[Round, ...]
    # What was tried, in words, and how it went.
    proposal: str
    trial: TransformationResult | None
    finding: Finding


def check_form(
    problem: Problem, design: Design, y: Floats, fit: Fit, units: Ints | None, seed: int
) -> Form:
    weights, name = problem.weights, problem.target.name
    continuous = [at for at, term in enumerate(design.terms, start=1) if term.continuous]
    features = {
        (term := design.terms[at - 1]).column: design.X[:, at] * term.scale + term.centre
        for at in continuous[:_MAX_CURVES]
    }
    curves = find_curves(design.X, fit, features, units)
    rounds = [Round("as given", explained(y, weights, fit), curves)]
    parts = np.arange(len(y)) if units is None else units
    trial = try_transformation(design, y, weights, fit, parts, seed)
    proposal, logged = "", {}
    misses = np.abs(fit.residuals)
    how_far = ""
    if trial:
        form = trial.transformation
        logged = {design.terms[at - 1].column: values for at, values in form.logs.items()}
        powered = {1.0: [], 0.5: [f"sqrt({name})"], 0.0: [f"log({name})"]}[form.power]
        proposal = ", ".join(powered + [f"log({column})" for column in logged])
    if trial and trial.helps:
        X, target = form.matrix(design.X), form.target(y)
        again = fit_model(X, target, weights, fit.logistic)
        curves = find_curves(X, again, {k: logged.get(k, v) for k, v in features.items()}, units)
        rounds.append(Round(f"with {proposal}", explained(target, weights, again), curves))
        misses = np.abs(again.residuals)
        if form.power != 1:
            at = misses.argmax()
            off = y[at] / max(form.undo(again.linear[[at]], np.zeros(1))[0], 1e-300) - 1
            if abs(off) < 100:
                how_far = f" Row {problem.rows[at]} is furthest from it, {abs(off):.0%} off."
    furthest = problem.rows[np.argsort(-misses, kind="stable")[:5]]
    finding = _finding(rounds, trial, fit.logistic, tuple(logged), how_far, furthest)
    return Form(tuple(rounds), proposal, trial, finding)


def explained(y: Floats, weights: Floats, fit: Fit) -> float:
    null = fit_model(np.ones((len(y), 1)), y, weights, fit.logistic)
    return 1 - fit.deviance / null.deviance


def _finding(
    rounds: list[Round],
    trial: TransformationResult | None,
    logistic: bool,
    logged: tuple[str, ...],
    how_far: str,
    furthest: Ints,
) -> Finding:
    def bend(curve: Curve) -> str:
        return (
            f"follow a real curve along {curve.column or 'the fitted values'}, which holds "
            f"{curve.share:.0%} of their variance (p = {max(curve.p_value, 1e-300):.1g})."
        )

    first, last = rounds[0].worst, rounds[-1].worst
    if len(rounds) == 1 and first is None:
        return Finding("nonlinearity", "passed", "The reference model's residuals show no curve.")
    model = "a logistic" if logistic else "a linear"
    # A curve that outlives the transformation is told once, after it.
    told = first if len(rounds) == 1 or last is None else None
    message = f"The residuals of {model} model {bend(told)} " if told else ""
    if trial and len(rounds) > 1:
        message += (
            f"{model.capitalize()} model fits better {rounds[1].name}: it explains "
            f"{rounds[1].explained:.2%}, and its held-out {'log loss' if logistic else 'RMSE'} is "
            f"{figure(trial.after)} against {figure(trial.before)}. "
            + (f"Yet its residuals {bend(last)}{how_far}" if last else "No curve is left.")
        )
    else:
        message += "So the reference model's coefficients are only a rough guide."
    curved = [curve.column for one in rounds for curve in one.curves if curve.real and curve.column]
    curve = last or first
    return Finding(
        "nonlinearity",
        "warned",
        message,
        tuple(dict.fromkeys([*curved, *logged]))[:10],
        tuple(furthest.tolist()),
        float(curve.share) if curve else None,
    )
