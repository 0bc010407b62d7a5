"""Plots of partial dependence and accumulated local effects."""

from collections.abc import Sequence

import numpy as np

from outfold.analysis.explanation.partial_dependence import MAX_LEVELS, Effect, PairEffect
from outfold.core.arrays import Floats
from outfold.core.problem import Target
from outfold.report.blocks import Bars, Line, Plot
from outfold.report.wording import cell_text

_MAX_CLASSES = 4  # what one plot can show


def effect_plots(effects: Sequence[Effect], target: Target) -> list[Plot]:
    """Each as a change from its own average, so that all can share one scale."""
    # Curves first and bars after, so that neighbours are of a height.
    effects = sorted(effects, key=lambda effect: effect.values.dtype.kind not in "fM")
    shown = [_outputs(effect.predictions, target) for effect in effects]
    changes = [
        (effect.predictions - effect.average)[:, outputs]
        for effect, outputs in zip(effects, shown, strict=True)
    ]
    span = (min(change.min() for change in changes), max(change.max() for change in changes))
    measure = _predicted(target, target.positive) if target.classes else "prediction"
    named, plots = target.classes and target.positive is None, []
    for effect, outputs, change in zip(effects, shown, changes, strict=True):
        names = [str(target.classes[o]) if named else "" for o in outputs]
        caption = "Partial dependence."
        if effect.correlate:
            caption = f"Accumulated local effects, as it is correlated with {effect.correlate}."
        if effect.values.dtype.kind not in "fM" and len(effect.values) == MAX_LEVELS:
            caption += f" At most {MAX_LEVELS} levels are shown, the commonest."
        if target.outputs > _MAX_CLASSES:
            caption += f" The {_MAX_CLASSES} classes that it moves most are shown."
        curves = list(zip(names, change.T, strict=True))
        plots.append(_plot(effect.column, effect, curves, f"change in {measure}", caption, span))
    return plots


def pair_plot(pair: PairEffect, target: Target) -> Plot:
    values = pair.predictions
    joint = values - values.mean(axis=0) - values.mean(axis=1, keepdims=True)
    output = target.positive
    if output is None:
        output = int(joint.reshape(-1, target.outputs).var(axis=0).argmax())
    curves = [
        (f"{pair.other} = {cell_text(value)}", curve)
        for value, curve in zip(pair.other_values, values[:, :, output], strict=True)
    ]
    title = f"{pair.column} × {pair.other}"
    return _plot(title, pair, curves, _predicted(target, output), "Two-way partial dependence.")


def _plot(
    title: str,
    effect: Effect | PairEffect,
    curves: list[tuple[str, Floats]],
    measure: str,
    caption: str,
    span: tuple[float, float] | None = None,
) -> Plot:
    if effect.values.dtype.kind in "fM":
        lines = [Line(effect.values, curve, name, dots=True) for name, curve in curves]
        return Plot(title, effect.column, measure, lines, caption, y_span=span)
    bars = [Bars(effect.values.tolist(), curve, name, dots=span is None) for name, curve in curves]
    return Plot(title, measure, "", bars, caption, y_span=span)


def _outputs(predictions: Floats, target: Target) -> list[int]:
    if target.positive is not None:
        return [target.positive]
    return sorted(np.argsort(-np.ptp(predictions, axis=0), kind="stable")[:_MAX_CLASSES].tolist())


def _predicted(target: Target, output: int | None) -> str:
    if not target.classes:
        return f"predicted {target.name}"
    return "probability" if output is None else f"probability of {target.classes[output]}"
