"""A reference model: its effect sizes, the checks of its form, and the rows that drive it."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from outfold.analysis.diagnostics.coefficients import Coefficients
from outfold.analysis.diagnostics.curves import Curve
from outfold.analysis.diagnostics.flags import positions_of
from outfold.analysis.diagnostics.form import Form
from outfold.analysis.diagnostics.reference import Reference
from outfold.core.errors import listing
from outfold.report.blocks import Bars, Block, Chapter, Grid, Line, Mark, Plot, Points
from outfold.report.chapters.odd_rows import scatter
from outfold.report.wording import number

_INTERVALS = {
    "likelihood": "from the likelihood",
    "robust": "robust to unequal variance",
    "cluster": "robust to dependence within groups or blocks",
    "bootstrap": "from a bootstrap",
}


def explained_by(reference: Reference) -> str:
    kind, spread = ("logistic", "deviance") if reference.logistic else ("linear", "variance")
    return (
        f"A plain {kind} model of {reference.subject}, fitted to {len(reference.rows):,} rows, "
        f"explains {reference.explained:.1%} of the {spread}."
    )


def reference_chapter(reference: Reference) -> Chapter:
    opening = (
        f"{explained_by(reference)} It is a yardstick for reading the table, and its effects are "
        "associations, not causes."
    )
    for reason in dict.fromkeys(reference.left_out.values()):
        names = [name for name, why in reference.left_out.items() if why == reason]
        opening += f" Left out ({reason}): {listing(names)}."
    table, criteria = _coefficient_table(reference), reference.criteria
    return Chapter(
        "diagnostics",
        f"Reference model of {reference.subject}",
        [
            opening,
            *_effects(reference, table),
            *_form(reference.form),
            *_influence(reference),
            _checks(reference),
            _criteria(reference),
        ],
        metrics={
            "reference_explained": reference.explained,
            "reference_aic": criteria.aic,
            "reference_bic": criteria.bic,
            "reference_bits": criteria.bits,
        },
        tables={"coefficients": table},
    )


def _coefficient_table(reference: Reference) -> pd.DataFrame:
    found = reference.coefficients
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
            "variance inflation": reference.inflation,
        }
    )
    if found.imputations:
        frame["% of variance from gaps"] = (100 * found.lost).round()
    # The end of the interval nearest to zero, so that a wild guess does not head the table.
    assured = np.nan_to_num(np.maximum(found.low, -found.high), nan=-np.inf)
    return frame.take(np.argsort(-assured, kind="stable")).reset_index(drop=True)


def _effects(reference: Reference, table: pd.DataFrame) -> list[Block]:
    top = table.dropna(subset="low").head(15)
    grid = Grid("Coefficients", table, _how_estimated(reference.coefficients))
    if top.empty:
        return [grid]
    effect, low, high = top[["effect", "effect low", "effect high"]].to_numpy().T
    marks: list[Mark] = [
        Bars(list(top["term"]), effect, low=low, high=high, dots=True),
        Line(np.zeros(2), np.zeros(2), guide=True),
    ]
    caption = "For one standard deviation of a number, or for a level against the commonest."
    unit = "the log odds" if reference.logistic else reference.subject
    return [Plot("Largest effects", f"Change in {unit}", "", marks, caption), grid]


def _how_estimated(found: Coefficients) -> str:
    text = (
        f"An effect is for the step shown, and a coefficient for one unit. The 95% intervals are "
        f"{_INTERVALS[found.kind]}, on {found.rows:,} rows."
    )
    if found.imputations:
        text += f" They pool {found.imputations} imputations of the gaps by Rubin's rules."
    if found.split:
        text += " The columns were chosen on other rows than these, so the intervals still hold."
    if np.isnan(found.low).any():
        text += " None is given where rows or groups are too few, or a term separates the classes."
    return text + f" With every column at its median or commonest level: {number(found.baseline)}."


def _form(form: Form) -> list[Block]:
    blocks: list[Block] = []
    for one in form.rounds:
        # Along the fitted values, and along the most curved feature if that curve is real.
        shown = [one.curves[0], *(curve for curve in one.curves[1:2] if curve.real)]
        blocks += [_curve_plot(curve, one.name) for curve in shown]
    if trial := form.trial:
        blocks.append(
            f"Tried {form.proposal}, proposed afresh in each of 5 folds. The held-out log "
            f"likelihood changes by {trial.gain:+.3f} a row, so it "
            f"{'helps' if trial.helps else 'is not worth it'}. The held-out error, on the "
            f"target's own scale, goes from {number(trial.before)} to {number(trial.after)}. "
            "A form that was chosen from these rows gets no intervals from them."
        )
    return blocks


def _curve_plot(curve: Curve, name: str) -> Plot:
    low, high = curve.smooth - curve.margin, curve.smooth + curve.margin
    marks: list[Mark] = [
        Points(curve.x, curve.residuals),
        Line(curve.grid[[0, -1]], np.zeros(2), guide=True),
        Line(curve.grid, curve.smooth, "smooth", low, high),
    ]
    caption = (
        f"The curve holds {curve.share:.1%} of the residual variance "
        f"(p = {number(curve.p_value, 2)}): {'real' if curve.real else 'nothing to act on'}."
    )
    title = f"Residuals along {curve.column or 'the fit'}, {name}"
    return Plot(title, curve.column or "Fitted value", "Residual", marks, caption)


def _influence(reference: Reference) -> list[Block]:
    drivers, rows = reference.drivers, reference.rows
    found = drivers.influence
    driving, blameless = positions_of(drivers.flags), positions_of(drivers.blameless)
    singled = rows, "influential", driving, blameless
    limit = Line(rows[[0, -1]], np.full(2, drivers.limit), guide=True)
    cooks = scatter(rows, found.cooks, *singled)
    lever = scatter(found.leverage, found.studentised, *singled)
    blocks: list[Block] = [
        Plot("Cook's distance", "Row", "Cook's distance", [*cooks, limit]),
        Plot("Leverage and residuals", "Leverage", "Studentised residual", lever),
    ]
    if not reference.logistic:
        ranks = np.unique(np.linspace(0, len(rows) - 1, 1_000).astype(int))
        normal = ndtri((ranks + 0.5) / len(rows))
        ends = normal[[0, -1]]
        marks: list[Mark] = [
            Points(normal, np.sort(found.studentised)[ranks]),
            Line(ends, ends, guide=True),
        ]
        blocks.append(Plot("Normal plot", "Normal quantile", "Studentised residual", marks))
    top, terms = drivers.leading, reference.coefficients.terms
    moved = np.abs(drivers.dfbetas).argmax(axis=1)
    measures = {
        "row": rows[top],
        "Cook's distance": found.cooks[top],
        "leverage": found.leverage[top],
        "studentised residual": found.studentised[top],
        "DFFITS": found.dffits[top],
        "largest DFBETAS": drivers.dfbetas[np.arange(len(top)), moved],
        "of": [terms[at].name for at in moved],
        "verdict": np.select(
            [np.isin(top, driving), np.isin(top, blameless)],
            ["influential", "harmless"],
            "ordinary",
        ),
    }
    blocks.append(Grid("Largest Cook's distances", pd.DataFrame(measures)))
    if refit := drivers.refit:
        scales = np.array([term.scale for term in terms])
        change = {
            "term": [term.name for term in terms],
            "all rows": reference.effects / scales,
            "without the flagged": refit.coefficients[1:] / scales,
            "change in standard errors": refit.shifts[1:],
        }
        order = np.argsort(-np.abs(refit.shifts[1:]), kind="stable")
        caption = (
            f"Without {refit.removed:,} outlying or influential rows, the leave-one-out "
            f"{'log loss' if reference.logistic else 'RMSE'} on the other rows goes from "
            f"{number(refit.score_with)} to {number(refit.score_without)}."
        )
        frame = pd.DataFrame(change).take(order).reset_index(drop=True)
        blocks.append(Grid("Coefficients without the flagged rows", frame, caption))
    return blocks


def _checks(reference: Reference) -> Grid:
    records = [(one.test, one.effect, one.statistic, one.p_value) for one in reference.checks]
    return Grid("Assumptions", pd.DataFrame(records, columns=["test", "size", "statistic", "p"]))


def _criteria(reference: Reference) -> Grid:
    models = {"reference": reference.criteria, "no features": reference.null_criteria}
    frame = pd.DataFrame(
        [(k, v.parameters, v.log_likelihood, v.aic, v.bic, v.bits) for k, v in models.items()],
        columns=["model", "coefficients", "log likelihood", "AIC", "BIC", "description (bits)"],
    )
    return Grid("Information criteria", frame, "For AIC, BIC and description, lower is better.")
