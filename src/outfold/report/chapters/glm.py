"""A GLM: its effect sizes, residual curves, influential rows and tests of assumptions."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from outfold.analysis.diagnostics import assumptions, residual_curves
from outfold.analysis.diagnostics.coefficients import Coefficients
from outfold.analysis.diagnostics.flagged_rows import positions_of
from outfold.analysis.diagnostics.glm import GlmSummary
from outfold.analysis.diagnostics.nonlinearity import Specification, curve_size
from outfold.analysis.diagnostics.residual_curves import ResidualCurve
from outfold.analysis.diagnostics.transformations import FOLDS, TransformationResult
from outfold.core.errors import listing
from outfold.core.rounding import figure, number, p_text
from outfold.data.notes import counted
from outfold.report.blocks import Bars, Block, Chapter, Grid, Line, Mark, Plot, Points
from outfold.report.chapters.flagged_rows import scatter

_INTERVALS = {
    "likelihood": "based on the likelihood",
    "robust": "heteroscedasticity-robust",
    "cluster": "cluster-robust",
    "bootstrap": "from a bootstrap",
}
_EFFECTS = ["effect", "effect low", "effect high"]
_RATIOS = ["rate ratio", "ratio low", "ratio high"]
_HEADINGS = {
    **dict.fromkeys(("effect low", "ratio low"), "95% from"),
    **dict.fromkeys(("effect high", "ratio high"), "95% to"),
    "low": "coefficient from",
    "high": "coefficient to",
    "variance inflation": "VIF",
    "% of variance from gaps": "% missing information",
}
_MAX_BARS = 15  # what one plot can show


def explained_by(glm: GlmSummary) -> str:
    kind, spread = ("logistic", "deviance") if glm.logistic else ("linear", "variance")
    if glm.log_link:
        kind, spread = "log-linear", glm.log_link.label
    return (
        f"A {kind} model of {glm.subject}, fitted to {len(glm.rows):,} rows, "
        f"explains {glm.explained:.1%} of the {spread}."
    )


def glm_chapter(glm: GlmSummary) -> Chapter:
    opening = (
        f"{explained_by(glm)} This generalised linear model (GLM) is fitted only to describe the "
        "table. Its effects are associations, not causes."
    )
    for reason in dict.fromkeys(glm.left_out.values()):
        names = [name for name, why in glm.left_out.items() if why == reason]
        opening += f" Left out ({reason}): {listing(names)}."
    table, criteria = _coefficient_table(glm), glm.criteria
    blocks = [opening, *_effects(glm, table), *_residual_plots(glm), *_influence(glm)]
    blocks += [_assumptions(glm), _criteria(glm)]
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
    top = table.dropna(subset="low").head(_MAX_BARS)
    shown = table.assign(p=table["p"].map(p_text, na_action="ignore")).rename(columns=_HEADINGS)
    title = "Rate ratios" if glm.log_link else "Coefficients"
    grid = Grid(title, shown, _how_estimated(glm.coefficients, bool(glm.log_link)))
    if top.empty:
        return [grid]
    effect, low, high = top[_RATIOS if glm.log_link else _EFFECTS].to_numpy().T
    bars = Bars(list(top["term"]), effect, low=low, high=high, dots=True)
    marks: list[Mark] = [bars, Line.across(np.full(1, 1.0 if glm.log_link else 0.0))]
    which = " With 95% intervals."
    if len(top) < len(table):
        none = "1" if glm.log_link else "0"
        which = f" The {len(top)} of {len(table)} whose 95% interval is furthest from {none}."
    if glm.log_link:
        caption = "For a number's step in the table, or for a level against the commonest." + which
        return [Plot("Clearest rate ratios", f"Ratio of {glm.subject}", "", marks, caption), grid]
    caption = "For one standard deviation of a number, or a level against the commonest." + which
    unit = "the log odds" if glm.logistic else glm.subject
    return [Plot("Clearest effects", f"Change in {unit}", "", marks, caption), grid]


def _how_estimated(found: Coefficients, ratios: bool) -> str:
    text = (
        f"{'A ratio' if ratios else 'An effect'} is for the step shown, and a coefficient for one "
        f"unit. The 95% intervals are {_INTERVALS[found.kind]}, on {found.rows:,} rows"
        f"{', and allow for overdispersion' if ratios else ''}. VIF is the variance inflation "
        "factor."
    )
    if found.imputations:
        text += f" They pool {found.imputations} imputations by Rubin's rules."
    if found.split:
        text += " Columns were selected on other rows (sample splitting), so the intervals hold."
    if np.isnan(found.low).any():
        cause = "a level has only zeros" if ratios else "a term separates the classes"
        text += f" None is given where rows or groups are too few, or {cause}."
    baseline = number(np.exp(found.baseline) if ratios else found.baseline)
    text += " The intercept, with every column at its median or commonest level, is "
    return f"{text}{baseline}."


def _residual_plots(glm: GlmSummary) -> list[Block]:
    result, blocks = glm.nonlinearity, list[Block]()
    for one in result.specifications:
        # Along the fitted values, and along the most curved feature if its curve is significant.
        shown = [one.curves[0], *(curve for curve in one.curves[1:2] if curve.significant)]
        blocks += [_curve_plot(curve, one, glm) for curve in shown]
    if result.tried:
        blocks.append(_transformation_text(result.tried, result.proposal, glm.loss_name))
    return blocks


def _transformation_text(tried: TransformationResult, proposal: str, loss: str) -> str:
    if tried.helps:
        outcome = "So it fits better."
    elif tried.after < tried.before:
        outcome = "That is too little to be worth it."
    else:
        outcome = f"The {loss} is no lower, so it is not worth it."
    return (
        f"BIC suggests {proposal}. In {FOLDS}-fold cross-validation, with the transformation "
        f"selected again in each fold, the {loss} on the target's own scale goes from "
        f"{figure(tried.before, 4)} to {figure(tried.after, 4)}, and the log likelihood changes by "
        f"{tried.gain:+.3f} a row. {outcome} The coefficients shown are the untransformed model's, "
        "since selecting a transformation on the same rows would invalidate their intervals."
    )


def _curve_plot(curve: ResidualCurve, version: Specification, glm: GlmSummary) -> Plot:
    low, high = curve.smooth - curve.margin, curve.smooth + curve.margin
    smooth = Line(curve.grid, curve.smooth, "spline, 95% band", low, high)
    marks: list[Mark] = [Points(curve.x, curve.residuals), Line.across(curve.grid, 0), smooth]
    reading = f"significant at the {residual_curves.LEVEL} level"
    if curve.p_value >= residual_curves.LEVEL:
        reading = f"not {reading}"
    elif not curve.significant:
        reading += ", but slight"
    model = f"model {version.name}" if version.transformed else "untransformed model"
    caption = f"Residuals of the {model}. A curve explains {curve_size(curve)}, which is {reading}."
    if len(curve.x) < len(glm.rows):
        caption += f" The test used a sample of {len(curve.x):,} of the {len(glm.rows):,} rows."
    response = version.transformed.get(glm.subject, glm.subject)
    fitted, residual = f"Fitted {response}", f"Residual of {response}"
    if glm.logistic or glm.log_link:
        fitted, residual = f"Fitted log {'odds' if glm.logistic else 'mean'}", "Pearson residual"
    along = version.transformed.get(curve.column or "", curve.column)
    title = f"Residuals against {along or 'fitted values'}"
    title += ", after transforming" * bool(version.transformed)
    return Plot(title, along or fitted, residual, marks, caption)


def _assumptions(glm: GlmSummary) -> Grid:
    rows = [
        (one.test, one.effect, one.statistic, "" if np.isnan(one.p_value) else p_text(one.p_value))
        for one in glm.checks
    ]
    caption = f"A warning takes both a p below {assumptions.LEVEL} and a departure that is large."
    if not (glm.logistic or glm.log_link):
        caption += " Normality is not warned of, as the intervals need it only in small tables."
    return Grid.of("Tests of assumptions", ["test", "departure", "statistic", "p"], rows, caption)


def _influence(glm: GlmSummary) -> list[Block]:
    result, rows = glm.influential, glm.rows
    found = result.influence
    influential, harmless = positions_of(result.flags), positions_of(result.harmless)
    singled = rows, ("influential", influential), ("large Cook's distance, but harmless", harmless)
    cut_off = Line.across(rows, result.limit, f"cut-off, {figure(result.limit)}")
    cooks: list[Mark] = [*scatter(rows, found.cooks, *singled), cut_off]
    lever = scatter(found.leverage, found.studentised, *singled)
    masked = (found.cooks[influential] <= result.limit).any()
    caption = "A ring below the cut-off is a row whose influence other outliers mask." * int(masked)
    blocks: list[Block] = [
        Plot("Cook's distance", "Row", "Cook's distance", cooks, caption),
        Plot("Residuals against leverage", "Leverage", "Studentised residual", lever),
    ]
    if not (glm.logistic or glm.log_link):
        ranks = np.unique(np.linspace(0, len(rows) - 1, 1_000).astype(int))
        normal = ndtri((ranks + 0.5) / len(rows))
        marks: list[Mark] = [Points(normal, np.sort(found.studentised)[ranks]), Line.across(normal)]
        blocks.append(Plot("Normal Q-Q plot", "Normal quantile", "Studentised residual", marks))
    blocks.append(_leading_rows(glm))
    if refit := result.refit:
        terms = glm.coefficients.terms
        scales = np.array([term.scale for term in terms])
        change = {
            "term": [term.name for term in terms],
            "change in coefficient": (refit.coefficients[1:] - glm.effects) / scales,
            "in standard errors": refit.shifts[1:],
        }
        order = np.argsort(-np.abs(refit.shifts[1:]), kind="stable")
        caption = (
            f"Without {counted(refit.removed, 'row')} listed as outlying or influential, the "
            f"leave-one-out {glm.loss_name} on the other rows goes from "
            f"{figure(refit.score_with, 4)} to {figure(refit.score_without, 4)}."
        )
        frame = pd.DataFrame(change).take(order).reset_index(drop=True)
        blocks.append(Grid("Refitting without the flagged rows", frame, caption))
    return blocks


def _leading_rows(glm: GlmSummary) -> Grid:
    result, terms = glm.influential, glm.coefficients.terms
    found, top, moved = result.influence, result.leading, np.abs(result.dfbetas).argmax(axis=1)
    kinds = {
        "outlier": result.outlying[top],
        "influential": np.isin(top, positions_of(result.flags)),
        "harmless": np.isin(top, positions_of(result.harmless)),
    }
    distances = {"Cook's distance": found.cooks[top]}
    if unmasked := result.unmasked is not found.cooks:
        distances["unmasked influence"] = result.unmasked[top]
    measures = {
        "row": glm.rows[top].astype(str),
        "flagged as": [", ".join(k for k in kinds if kinds[k][at]) for at in range(len(top))],
        **{name: [number(value, 4) for value in values] for name, values in distances.items()},
        "leverage": found.leverage[top],
        "studentised residual": found.studentised[top],
        "DFFITS": found.dffits[top],
        "largest DFBETAS": result.dfbetas[np.arange(len(top)), moved],
        "for the term": [terms[at].name for at in moved],
    }
    caption = f"A row is influential above {figure(result.limit)}. An outlier need not be."
    if unmasked:
        caption = (
            "Outliers can mask one another, so unmasked influence is Cook's measure in a fit "
            "without any other outlier. A row is influential if that is above "
            f"{figure(result.limit)} (1 for a good leverage point), and it is an outlier or its "
            f"Cook's distance is above {figure(result.limit)} too."
        )
    return Grid("The most influential rows", pd.DataFrame(measures), caption)


def _criteria(glm: GlmSummary) -> Grid:
    models = {"GLM": glm.criteria, "no features": glm.null_criteria}
    return Grid.of(
        "Information criteria",
        ["model", "coefficients", "log likelihood", "AIC", "BIC", "description length (bits)"],
        [(k, v.parameters, v.log_likelihood, v.aic, v.bic, v.bits) for k, v in models.items()],
        "For AIC, BIC and description length, lower is better."
        + " All are from the quasi-likelihood, at the GLM's dispersion." * bool(glm.log_link),
    )
