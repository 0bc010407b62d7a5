"""What the model relies on, and how."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from outfold.analysis.explanation.importance import Importance
from outfold.analysis.explanation.run import Explanation
from outfold.core.errors import listing
from outfold.report.blocks import Bars, Block, Chapter, Grid, Plot
from outfold.report.chapters.class_maps import map_chapters
from outfold.report.chapters.companion import companion_chapters
from outfold.report.chapters.effects import effect_plots, pair_plot
from outfold.report.wording import shorten

_LOSSES = {"regression": "RMSE", "ranking": "RMSE within a query"}
_MAX_GROUPS = 15
_MAX_PAIRS = 4
# A curve is flat if it spans less than this share of the steepest one.
_FLAT = 0.02
_NEGLIGIBLE = 1e-3


def explanation_chapters(explanation: Explanation) -> list[Chapter]:
    target = explanation.target
    return [
        *([_importance_chapter(explanation)] if explanation.groups else []),
        *_effect_chapters(explanation),
        *companion_chapters(explanation.companion, target),
        *map_chapters(explanation.maps, target),
    ]


def _importance_chapter(explanation: Explanation) -> Chapter:
    groups, rest = explanation.groups, explanation.rest
    shown = [(_group_name(group.columns), group) for group in groups[:_MAX_GROUPS]]
    if rest:
        shown.append((f"{len(rest.columns):,} other columns", rest))
    values, low, high = np.array([(g.value, g.low, g.high) for _, g in shown]).T
    caption = (
        "How much worse held-out predictions get when a column is shuffled, with 95% intervals."
    )
    if len(groups) > _MAX_GROUPS:
        caption += f" The first {_MAX_GROUPS} of {len(groups)}; summary.json has all."
    blocks: list[Block] = [
        "This describes the model, not the world. None of it is causal: changing a column that the "
        f"model relies on need not change {explanation.target.name}.",
        Plot(
            "Importance",
            f"rise in {_LOSSES.get(explanation.target.task, 'log loss')} when shuffled",
            "",
            [Bars([name for name, _ in shown], values, low=low, high=high)],
            caption,
        ),
    ]
    if explanation.terms:
        blocks.append(_terms_plot(explanation))
    if joint := [group.columns for group in groups[:_MAX_GROUPS] if len(group.columns) > 1]:
        members = {"group": map(_group_name, joint), "columns": [listing(g, 20) for g in joint]}
        caption = (
            "Each could stand in for the others, and could look unimportant if shuffled alone."
        )
        blocks.append(Grid("Correlated columns, shuffled together", pd.DataFrame(members), caption))
    records = [_record(group) for group in groups]
    table = pd.DataFrame(records).assign(columns=[", ".join(group.columns) for group in groups])
    return Chapter(
        "explanations",
        "What it relies on",
        blocks,
        verdict=_verdict(groups),
        summary={"importance": records},
        tables={"importance": table},
    )


def _record(group: Importance) -> dict[str, object]:
    low, high = (None if np.isnan(end) else end for end in (group.low, group.high))
    return {"columns": list(group.columns), "value": group.value, "low": low, "high": high}


def _verdict(groups: Sequence[Importance]) -> list[str]:
    # A wider margin than the interval, which the best of many useless columns can clear.
    clear = [g for g in groups[:3] if g.value > 1.5 * (g.value - g.low) and g.value > 0]
    names = [
        repr(shorten(first, 60)) + (f" (with {len(others)} like it)" if others else "")
        for first, *others in (group.columns for group in clear)
    ]
    joined = " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
    return [f"The model relies most on {joined}."] if names else []


def _terms_plot(explanation: Explanation) -> Plot:
    least = _NEGLIGIBLE * explanation.terms[0].size
    pairs = [t for t in explanation.terms if len(t.groups) == 2 and t.size > least][:_MAX_PAIRS]
    terms = [term for term in explanation.terms if len(term.groups) == 1 or term in pairs]
    names = [" × ".join(map(_group_name, term.groups)) for term in terms]
    sizes, low, high = np.array([(term.size, term.low, term.high) for term in terms]).T
    scale = "the log odds" if explanation.target.classes else "the prediction"
    return Plot(
        "Main effects and interactions",
        f"standard deviation of {scale}",
        "",
        [Bars(names, sizes, low=low, high=high)],
        f"How far each of the leading columns moves {scale} by itself, and (×) how far a pair "
        "moves it beyond the sum of the two." + ("" if pairs else " No pair does."),
    )


def _effect_chapters(explanation: Explanation) -> list[Chapter]:
    if not explanation.effects:
        return []
    reach = {e.column: np.ptp(e.predictions, axis=0).max() for e in explanation.effects}
    flat = [name for name, size in reach.items() if size < _FLAT * max(reach.values())]
    effects = [effect for effect in explanation.effects if effect.column not in flat]
    text = "How the prediction moves with each leading column. The plots share one scale."
    if any(effect.correlate for effect in effects):
        text += (
            " Partial dependence gives every row the same value. For a column that is correlated "
            "with another, that would invent impossible rows, so local effects add up small moves "
            "of real ones."
        )
    blocks: list[Block] = [text, *effect_plots(effects, explanation.target)]
    if flat:
        blocks.append(f"Too flat to plot, when moved alone: {listing(flat)}.")
    if pairs := [pair for pair in explanation.pairs if {pair.column, pair.other}.isdisjoint(flat)]:
        blocks.append("The strongest interactions: the effect of one column depends on another.")
        blocks += [pair_plot(pair, explanation.target) for pair in pairs]
    return [Chapter("explanations", "How the columns act", blocks)]


def _group_name(columns: tuple[str, ...]) -> str:
    return f"{columns[0]} (+{len(columns) - 1})" if len(columns) > 1 else columns[0]
