"""Permutation importance, functional ANOVA and feature effects: what the model relies on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from outfold.analysis.explanation.functional_anova import interactions
from outfold.analysis.explanation.partial_dependence import flat_columns
from outfold.analysis.explanation.permutation_importance import Importance
from outfold.analysis.explanation.run import Explanation
from outfold.core.errors import listing
from outfold.report.blocks import Bars, Block, Chapter, Grid, Plot
from outfold.report.chapters.class_projections import projection_chapters
from outfold.report.chapters.effects import effect_plots, pair_plot
from outfold.report.chapters.rule_list import surrogate_chapters
from outfold.report.wording import shorten

_MAX_GROUPS, _MAX_PAIRS = 15, 4  # what one plot can show


def explanation_chapters(explanation: Explanation) -> list[Chapter]:
    target = explanation.target
    return [
        *([_importance_chapter(explanation)] if explanation.groups else []),
        *_effect_chapters(explanation),
        *surrogate_chapters(explanation.tree, target),
        *projection_chapters(explanation.projections, target),
    ]


def _importance_chapter(explanation: Explanation) -> Chapter:
    groups, rest = explanation.groups, explanation.rest
    shown = [(_group_name(group.columns), group) for group in groups[:_MAX_GROUPS]]
    if rest:
        shown.append((f"{len(rest.columns):,} other columns", rest))
    values, low, high = np.array([(g.value, g.low, g.high) for _, g in shown]).T
    caption = "The rise in held-out loss when a column's values are shuffled, with 95% intervals."
    if len(groups) > _MAX_GROUPS:
        caption += f" The first {_MAX_GROUPS} of {len(groups)} are shown; summary.json has all."
    loss = explanation.target.type.loss.label
    bars = Bars([name for name, _ in shown], values, low=low, high=high)
    blocks: list[Block] = [
        "This describes the model, not the world. None of it is causal: changing a column that the "
        f"model relies on need not change {explanation.target.name}. For a single prediction, "
        "predict --reasons gives the columns with the largest SHAP values.",
        Plot("Permutation importance", f"rise in {loss} when shuffled", "", [bars], caption),
    ]
    if explanation.terms:
        blocks.append(_terms_plot(explanation))
    if joint := [group.columns for group in groups[:_MAX_GROUPS] if len(group.columns) > 1]:
        rows = [(_group_name(group), listing(group, 20)) for group in joint]
        title = "Correlated columns, shuffled together"
        why = "Each could stand in for the others, and could look unimportant if shuffled alone."
        blocks.append(Grid.of(title, ["group", "columns"], rows, why))
    records = [_record(group) for group in groups]
    table = pd.DataFrame(records).assign(columns=[", ".join(group.columns) for group in groups])
    summary, tables = {"importance": records}, {"importance": table}
    title, verdict = "Feature importance", _verdict(groups)
    return Chapter("explanations", title, blocks, verdict=verdict, summary=summary, tables=tables)


def _record(group: Importance) -> dict[str, object]:
    low, high = (None if np.isnan(end) else end for end in (group.low, group.high))
    return {"columns": list(group.columns), "value": group.value, "low": low, "high": high}


def _verdict(groups: Sequence[Importance]) -> list[str]:
    names = [
        repr(shorten(first, 60)) + (f" (with {len(others)} correlated)" if others else "")
        for first, *others in (group.columns for group in groups[:3] if group.significant)
    ]
    joined = " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
    return [f"The model relies most on {joined}."] if names else []


def _terms_plot(explanation: Explanation) -> Plot:
    pairs = interactions(explanation.terms)[:_MAX_PAIRS]
    terms = [term for term in explanation.terms if len(term.groups) == 1 or term in pairs]
    names = [" × ".join(map(_group_name, term.groups)) for term in terms]
    sizes, low, high = np.array([(term.size, term.low, term.high) for term in terms]).T
    scale = "the log odds" if explanation.target.classes else "the prediction"
    return Plot(
        "Main effects and interactions (functional ANOVA)",
        f"standard deviation of {scale}",
        "",
        [Bars(names, sizes, low=low, high=high)],
        f"The standard deviation of each leading column's main effect on {scale}, and (×) of a "
        "pair's interaction, with 95% intervals." + ("" if pairs else " No pair interacts."),
    )


def _effect_chapters(explanation: Explanation) -> list[Chapter]:
    if not explanation.effects:
        return []
    flat = flat_columns(explanation.effects)
    effects = [effect for effect in explanation.effects if effect.column not in flat]
    text = (
        "Partial dependence is the mean prediction when every row is given the same value of a "
        "column. Each plot shows it as a change from its average, and all share one scale."
    )
    if any(effect.correlate for effect in effects):
        text += (
            " For a column that is correlated with another, that would create unrealistic rows, so "
            "accumulated local effects (ALE) are shown instead."
        )
    blocks: list[Block] = [text, *effect_plots(effects, explanation.target)]
    if flat:
        blocks.append(f"Their main effect is too small to plot: {listing(flat)}.")
    if pairs := [pair for pair in explanation.pairs if {pair.column, pair.other}.isdisjoint(flat)]:
        blocks.append("The strongest interactions: the effect of one column depends on another.")
        blocks += [pair_plot(pair, explanation.target) for pair in pairs]
    return [Chapter("explanations", "Partial dependence", blocks)]


def _group_name(columns: tuple[str, ...]) -> str:
    return f"{columns[0]} (+{len(columns) - 1})" if len(columns) > 1 else columns[0]
