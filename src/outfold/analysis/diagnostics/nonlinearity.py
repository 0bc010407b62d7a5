"""Nonlinearity: curves in the GLM's residuals, before and after a transformation."""

from dataclasses import dataclass, field, replace

import numpy as np

from outfold.analysis.diagnostics.design_matrix import DesignMatrix
from outfold.analysis.diagnostics.glm_fit import GlmFit, deviance_explained
from outfold.analysis.diagnostics.residual_curves import (
    LEVEL,
    MIN_SHARE,
    ResidualCurve,
    find_curves,
)
from outfold.analysis.diagnostics.transformations import TransformationResult, try_transformation
from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.core.problem import Problem
from outfold.core.rounding import figure, p_text

_MAX_CURVES = 30  # bounds the time, and the correction for multiple tests
_MIN_MINORITY = 50  # a sample with fewer rows off the median target cannot be fitted


@dataclass(frozen=True)
class Specification:
    """One version of the GLM, and the curves left in its residuals."""

    name: str
    # The share of the variance, or of the deviance, that it explains on its own scale.
    explained: float
    curves: tuple[ResidualCurve, ...]
    # What each transformed column has become, such as "log(age + 1)". The target may be one.
    transformed: dict[str, str] = field(default_factory=dict)

    @property
    def worst(self) -> ResidualCurve | None:
        real = [curve for curve in self.curves if curve.significant]
        # A feature says more about the remedy than the fitted values do.
        return max(real, key=lambda c: c.share * (1 if c.column else 0.5), default=None)


@dataclass(frozen=True)
class Nonlinearity:
    # The plain model and, if a transformation helps, the transformed one.
    specifications: tuple[Specification, ...]
    # What was tried, in words, and how it went.
    proposal: str
    tried: TransformationResult | None
    finding: Finding


def curve_size(curve: ResidualCurve) -> str:
    return f"{curve.share:.2%} of their variance (p = {p_text(curve.p_value)})".replace("= <", "< ")


def check_nonlinearity(
    problem: Problem,
    design: DesignMatrix,
    fit: GlmFit,
    units: Ints | None,
    outlying: Ints,
    max_rows: int,
    seed: int,
) -> Nonlinearity:
    """Tests a sample of rows, and says so if a curve disappears without the `outlying` ones."""

    def among(rows: Ints) -> Nonlinearity:
        groups = None if units is None else units[rows]
        return _check(problem.take(rows), design.take(rows), fit, groups, seed)

    y = problem.y
    sample = np.sort(np.random.default_rng(seed).permutation(len(y))[:max_rows])
    if np.count_nonzero(y[sample] != np.median(y[sample])) < _MIN_MINORITY:
        sample = np.arange(len(y))
    found, clean = among(sample), sample[~outlying[sample]]
    suspect = found.finding.raised and len(found.specifications) == 1 and fit.gaussian
    room = design.X.shape[1] + 4 <= len(clean) < len(sample) and np.ptp(y[clean]) > 0
    if suspect and room and not among(clean).finding.raised:
        advice = "The curve disappears without the outliers, so check those first."
        message = f"{found.finding.message} {advice}"
        return replace(found, finding=replace(found.finding, message=message))
    return found


def _check(
    problem: Problem, design: DesignMatrix, start: GlmFit, units: Ints | None, seed: int
) -> Nonlinearity:
    y, weights, name = problem.y, problem.weights, problem.target.name
    fit = start.again(design.X, y, weights, start.coefficients)
    continuous = [at for at, term in enumerate(design.terms) if term.continuous]
    features = {design.terms[at].column: design.unscaled(at) for at in continuous[:_MAX_CURVES]}
    curves = find_curves(design.X, fit, features, units)
    versions = [Specification("untransformed", deviance_explained(y, weights, fit), curves)]
    parts = np.arange(len(y)) if units is None else units
    tried = try_transformation(design, y, weights, fit, parts, seed)
    logged, forms = {}, {}
    misses = np.abs(fit.residuals)
    how_far = ""
    if tried:
        transform = tried.transformation
        logged = {design.terms[at - 1].column: values for at, values in transform.logs.items()}
        if transform.power != 1:
            forms[name] = f"{'sqrt' if transform.power else 'log'}({name})"
        for at, values in transform.logs.items():
            term = design.terms[at - 1]
            forms[term.column] = _log_name(term.name, design.unscaled(at - 1), values)
    proposal = ", ".join(forms.values())
    if tried and tried.helps:
        X, target = transform.matrix(design.X), transform.target(y)
        again = fit.again(X, target, weights)
        curves = find_curves(X, again, {k: logged.get(k, v) for k, v in features.items()}, units)
        explained = deviance_explained(target, weights, again)
        versions.append(Specification(f"with {proposal}", explained, curves, forms))
        misses = np.abs(again.residuals)
        if transform.power != 1:
            at = int(misses.argmax())
            off = y[at] / max(transform.undo(again.linear[[at]], np.zeros(1))[0], 1e-300) - 1
            if abs(off) < 100:
                how_far = f" Row {problem.rows[at]} is furthest from the fit, {abs(off):.0%} off."
    furthest = problem.rows[np.argsort(-misses, kind="stable")[:5]]
    finding = _finding(versions, tried, fit, tuple(logged), how_far, furthest)
    return Nonlinearity(tuple(versions), proposal, tried, finding)


def _log_name(name: str, values: Floats, logs: Floats) -> str:
    """A column with zeros was shifted before its logarithm was taken."""
    least = np.exp(logs.min())
    return f"log({name} + {figure(least)})" if values.min() < least / 2 else f"log({name})"


def _finding(
    versions: list[Specification],
    tried: TransformationResult | None,
    fit: GlmFit,
    logged: tuple[str, ...],
    how_far: str,
    furthest: Ints,
) -> Finding:
    def bend(curve: ResidualCurve, version: Specification) -> str:
        along = version.transformed.get(curve.column or "", curve.column) or "the fitted values"
        return f"follow a curve along {along}, which explains {curve_size(curve)}."

    first, last = versions[0].worst, versions[-1].worst
    if len(versions) == 1 and first is None:
        if not (slight := [curve for curve in versions[0].curves if curve.p_value < LEVEL]):
            message = f"The GLM's residuals show no curve at the {LEVEL} level."
            return Finding("nonlinearity", "passed", message)
        largest = max(slight, key=lambda curve: curve.share)
        message = (
            f"The GLM's residuals {bend(largest, versions[0])} That is significant, but under the "
            f"{MIN_SHARE:.0%} that is worth a warning."
        )
        return Finding("nonlinearity", "passed", message, value=float(largest.share), note=True)
    model = "a logistic" if fit.logistic else "a log-linear" if fit.log_link else "a linear"
    # A curve that remains after the transformation is reported once, after it.
    told = first if len(versions) == 1 or last is None else None
    message = f"The residuals of {model} model {bend(told, versions[0])} " if told else ""
    if tried and len(versions) > 1:
        message += (
            f"{model.capitalize()} model fits better {versions[1].name}: its cross-validated "
            f"{fit.loss_name} is {figure(tried.after, 4)}, against {figure(tried.before, 4)} "
            "untransformed. "
        )
        if last:
            message += f"Yet its residuals {bend(last, versions[1])}{how_far}"
        else:
            message += "Its residuals show no curve that is worth a warning."
    else:
        message += "So the GLM's coefficients are only a rough guide."
    message += f" The largest residuals are in rows {', '.join(map(str, furthest))}."
    curved = [curve.column for one in versions for curve in one.curves if curve.significant]
    curve = last or first
    return Finding(
        "nonlinearity",
        "warned",
        message,
        tuple(dict.fromkeys([*filter(None, curved), *logged]))[:10],
        tuple(furthest.tolist()),
        float(curve.share) if curve else None,
    )
