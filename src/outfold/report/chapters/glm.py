"""A GLM: its effect sizes, residual curves, influential rows and tests of assumptions."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from outfold.analysis.diagnostics.coefficients import Coefficients
from outfold.analysis.diagnostics.flagged_rows import positions_of
from outfold.analysis.diagnostics.glm import GlmSummary
from outfold.analysis.diagnostics.nonlinearity import Nonlinearity
from outfold.analysis.diagnostics.residual_curves import ResidualCurve
from outfold.analysis.diagnostics.transformations import FOLDS
from outfold.core.errors import listing
from outfold.core.rounding import figure, number
from outfold.report.blocks import Bars, Block, Chapter, Grid, Line, Mark, Plot, Points
from outfold.report.chapters.flagged_rows import scatter

_INTERVALS = {
    "likelihood": "from the likelihood",
    "robust": "robust to unequal variance",
    "cluster": "robust to dependence within groups or blocks",
    "bootstrap": "from a bootstrap",
}
_EFFECTS = ["effect", "effect low", "effect high"]
_RATIOS = ["rate ratio", "ratio low", "ratio high"]


def explained_by(glm: GlmSummary) -> str:
    kind, spread = ("logistic", "deviance") if glm.logistic else ("linear", "variance")
    if glm.log_link:
        kind, spread = "log-linear", glm.log_link.label
    return (
        f"A plain {kind} model of {glm.subject}, fitted to {len(glm.rows):,} rows, "
        f"explains {glm.explained:.1%} of the {spread}."
    )


def glm_chapter(glm: GlmSummary) -> Chapter:
    opening = (
        f"{explained_by(glm)} This GLM serves to describe the table, and its effects are "
        "associations, not causes."
    )
    for reason in dict.fromkeys(glm.left_out.values()):
        names = [name for name, why in glm.left_out.items() if why == reason]
        opening += f" Left out ({reason}): {listing(names)}."
    table, criteria = _coefficient_table(glm), glm.criteria
    blocks = [opening, *_effects(glm, table), *_residual_plots(glm.nonlinearity), *_influence(glm)]
    checks = [(one.test, one.effect, one.statistic, one.p_value) for one in glm.checks]
    blocks += [Grid.of("Assumptions", ["test", "size", "statistic", "p"], checks), _criteria(glm)]
    metrics = {"reference_explained": glm.explained, "reference_aic": criteria.aic}
    metrics |= {"reference_bic": criteria.bic, "reference_bits": criteria.bits}
    title, tables = f"GLM of {glm.subject}", {"coefficients": table}
    return Chapter("diagnostics", title, blocks, metrics=metrics, tables=tables)


def _coefficient_table(glm: GlmSummary) -> pd.DataFrame:
    found = glm.coefficients
    scales = np.array([term.scale for term in found.terms])
    frame = pd.DataFrame(
        {
            "term": [term.name for term in found.terms],
            "step": [
                f"+{number(term.scale)}" if term.base is None else f"against {term.base}"
                for term in found.terms
            ],
            "effect": found.effects,
            "effect low": found.low,
            "effect high": found.high,
            "coefficient": found.effects / scales,
            "low": found.low / scales,
            "high": found.high / scales,
            "p": found.p_values,
            "variance inflation": glm.inflation,
        }
    )
    if glm.log_link:
        # A ratio is read for one unit, or a power of ten where the spread is far from 1.
        is_level = [term.base is not None for term in found.terms]
        steps = np.where(is_level, 1, 10 ** np.trunc(np.log10(scales)))
        frame["step"] = frame["step"].where(is_level, [f"+{figure(step)}" for step in steps])
        with np.errstate(over="ignore"):
            frame[_EFFECTS] = np.exp(frame[_EFFECTS].mul(steps / scales, axis=0))
        frame = frame.rename(columns=dict(zip(_EFFECTS, _RATIOS, strict=True)))
    if found.imputations:
        frame["% of variance from gaps"] = (100 * found.lost).round()
    # The end of the interval nearest to zero, so that a wild guess does not head the table.
    assured = np.nan_to_num(np.maximum(found.low, -found.high), nan=-np.inf)
    return frame.take(np.argsort(-assured, kind="stable")).reset_index(drop=True)


def _effects(glm: GlmSummary, table: pd.DataFrame) -> list[Block]:
    top = table.dropna(subset="low").head(15)
    title = "Rate ratios" if glm.log_link else "Coefficients"
    grid = Grid(title, table, _how_estimated(glm.coefficients, bool(glm.log_link)))
    if top.empty:
        return [grid]
    effect, low, high = top[_RATIOS if glm.log_link else _EFFECTS].to_numpy().T
    bars = Bars(list(top["term"]), effect, low=low, high=high, dots=True)
    marks: list[Mark] = [bars, Line.across(np.full(1, 1.0 if glm.log_link else 0.0))]
    if glm.log_link:
        caption = "For a number's step in the table, or for a level against the commonest."
        return [Plot("Clearest rate ratios", f"Ratio of {glm.subject}", "", marks, caption), grid]
    caption = "For one standard deviation of a number, or for a level against the commonest."
    unit = "the log odds" if glm.logistic else glm.subject
    return [Plot("Largest effects", f"Change in {unit}", "", marks, caption), grid]


def _how_estimated(found: Coefficients, ratios: bool) -> str:
    text = (
        f"{'A ratio' if ratios else 'An effect'} is for the step shown, and a coefficient for one "
        f"unit. The 95% intervals are {_INTERVALS[found.kind]}, on {found.rows:,} rows"
        f"{', and allow for overdispersion' if ratios else ''}."
    )
    if found.imputations:
        text += f" They pool {found.imputations} imputations by Rubin's rules."
    if found.split:
        text += " The columns were chosen on other rows than these, so the intervals still hold."
    if np.isnan(found.low).any():
        cause = "a level has only zeros" if ratios else "a term separates the classes"
        text += f" None is given where rows or groups are too few, or {cause}."
    baseline = number(np.exp(found.baseline) if ratios else found.baseline)
    return text + f" With every column at its median or commonest level: {baseline}."


def _residual_plots(result: Nonlinearity) -> list[Block]:
    blocks: list[Block] = []
    for one in result.specifications:
        # Along the fitted values, and along the most curved feature if its curve is significant.
        shown = [one.curves[0], *(curve for curve in one.curves[1:2] if curve.significant)]
        blocks += [_curve_plot(curve, one.name) for curve in shown]
    if tried := result.tried:
        blocks.append(
            f"Tried {result.proposal}, proposed afresh in each of {FOLDS} folds. The held-out log "
            f"likelihood changes by {tried.gain:+.3f} a row, so it "
            f"{'helps' if tried.helps else 'is not worth it'}. The held-out error, on the "
            f"target's own scale, goes from {number(tried.before)} to {number(tried.after)}. "
            "A transformation that was chosen from these rows gets no intervals from them."
        )
    return blocks


def _curve_plot(curve: ResidualCurve, name: str) -> Plot:
    low, high = curve.smooth - curve.margin, curve.smooth + curve.margin
    smooth = Line(curve.grid, curve.smooth, "smooth", low, high)
    marks: list[Mark] = [Points(curve.x, curve.residuals), Line.across(curve.grid, 0), smooth]
    caption = (
        f"The curve holds {curve.share:.1%} of the residual variance "
        f"(p = {number(curve.p_value, 2)}): {'real' if curve.significant else 'nothing to act on'}."
    )
    title = f"Residuals along {curve.column or 'the fit'}, {name}"
    return Plot(title, curve.column or "Fitted value", "Residual", marks, caption)


def _influence(glm: GlmSummary) -> list[Block]:
    result, rows = glm.influential, glm.rows
    found = result.influence
    influential, harmless = positions_of(result.flags), positions_of(result.harmless)
    singled = rows, "influential", influential, harmless
    cooks = scatter(rows, found.cooks, *singled)
    lever = scatter(found.leverage, found.studentised, *singled)
    blocks: list[Block] = [
        Plot(
            "Cook's distance", "Row", "Cook's distance", [*cooks, Line.across(rows, result.limit)]
        ),
        Plot("Leverage and residuals", "Leverage", "Studentised residual", lever),
    ]
    if not (glm.logistic or glm.log_link):
        ranks = np.unique(np.linspace(0, len(rows) - 1, 1_000).astype(int))
        normal = ndtri((ranks + 0.5) / len(rows))
        marks: list[Mark] = [Points(normal, np.sort(found.studentised)[ranks]), Line.across(normal)]
        blocks.append(Plot("Normal plot", "Normal quantile", "Studentised residual", marks))
    top, terms = result.leading, glm.coefficients.terms
    moved = np.abs(result.dfbetas).argmax(axis=1)
    kinds = [np.isin(top, influential), np.isin(top, harmless)]
    measures = {
        "row": rows[top],
        "Cook's distance": found.cooks[top],
        "leverage": found.leverage[top],
        "studentised residual": found.studentised[top],
        "DFFITS": found.dffits[top],
        "largest DFBETAS": result.dfbetas[np.arange(len(top)), moved],
        "of": [terms[at].name for at in moved],
        "verdict": np.select(kinds, ["influential", "harmless"], "ordinary"),
    }
    blocks.append(Grid("Largest Cook's distances", pd.DataFrame(measures)))
    if refit := result.refit:
        scales = np.array([term.scale for term in terms])
        change = {
            "term": [term.name for term in terms],
            "all rows": glm.effects / scales,
            "without the flagged": refit.coefficients[1:] / scales,
            "change in standard errors": refit.shifts[1:],
        }
        order = np.argsort(-np.abs(refit.shifts[1:]), kind="stable")
        caption = (
            f"Without {refit.removed:,} outlying or influential rows, the leave-one-out "
            f"{glm.loss_name} on the other rows goes from "
            f"{number(refit.score_with)} to {number(refit.score_without)}."
        )
        frame = pd.DataFrame(change).take(order).reset_index(drop=True)
        blocks.append(Grid("Coefficients without the flagged rows", frame, caption))
    return blocks


def _criteria(glm: GlmSummary) -> Grid:
    models = {"GLM": glm.criteria, "no features": glm.null_criteria}
    return Grid.of(
        "Information criteria",
        ["model", "coefficients", "log likelihood", "AIC", "BIC", "description (bits)"],
        [(k, v.parameters, v.log_likelihood, v.aic, v.bic, v.bits) for k, v in models.items()],
        "For AIC, BIC and description, lower is better."
        + " All are from the quasi-likelihood, at the GLM's dispersion." * bool(glm.log_link),
    )
