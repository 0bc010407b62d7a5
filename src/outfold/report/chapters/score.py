"""The score, the candidates behind it, and what selection chose."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from outfold.analysis.assessment import baselines
from outfold.analysis.assessment.leaderboard import SelectionPath, leaderboard, selection_of
from outfold.analysis.assessment.naive_baseline import NaiveBaseline
from outfold.core.findings import Finding
from outfold.core.metrics import Score
from outfold.core.rounding import metric_label, number
from outfold.learn.search.decision_threshold import threshold_of
from outfold.learn.training import ModelSelection, SearchResult
from outfold.report.blocks import Bars, Block, Chapter, Grid, Line, Plot
from outfold.report.chapters.folds import scheme_of
from outfold.report.chapters.own_models import own_model_chapters
from outfold.report.chapters.series import series_chapter

_MAX_BARS = 15  # what one plot can show


def score_chapters(
    found: SearchResult,
    combination: ModelSelection,
    recheck: Finding | None = None,
    naive: NaiveBaseline | None = None,
) -> list[Chapter]:
    selection = selection_of(found.out_of_fold)
    return [
        _score_chapter(
            found, combination, recheck, naive.name if naive and naive.is_baseline else None
        ),
        *([series_chapter(naive)] if naive else []),
        _candidates_chapter(found, combination),
        *own_model_chapters(found, combination),
        *([_selection_chapter(selection, found.out_of_fold.metric.name)] if selection else []),
    ]


def _score_chapter(
    found: SearchResult, combination: ModelSelection, recheck: Finding | None, rival: str | None
) -> Chapter:
    corrected, target = combination.corrected, found.problem.target
    score = next(iter(corrected.scores.values()))
    direction = "higher" if found.out_of_fold.metric.higher_is_better else "lower"
    scheme = scheme_of(found.folds, len(found.out_of_fold.context.splits))
    expected = f"{metric_label(score.metric)} {number(score.value)}"
    if score.metric == "cost":
        expected = f"a mean cost per row of {number(score.value)}"
    verdict = [
        f"Expect {expected} on new rows (95% interval "
        f"{number(score.low)} to {number(score.high)}; {direction} is better). "
        f"{(rival or 'ignoring every feature').capitalize()} gives {number(score.baseline)}."
    ]
    if mixed := corrected.with_duplicates:
        verdict.append(
            f"If the next batch repeats training rows as often as they repeat each other, expect "
            f"{number(mixed.value)} ({number(mixed.low)} to {number(mixed.high)})."
        )
    if corrected.simple and baselines.simple_model_suffices(found, corrected):
        verdict.append(f"A simple model, {corrected.simple.name}, does about as well.")
    findings = [baselines.signal_finding(corrected), baselines.simple_model_finding(corrected)]
    findings += [recheck] if recheck else []
    scores, has_costs = corrected.scores.values(), found.out_of_fold.metric.costs is not None
    grid = Grid.of(
        "Cross-validated scores",
        [
            "Metric",
            "Score",
            "95% from",
            "95% to",
            "Naive forecast" if rival else "With no features",
        ],
        [(metric_label(s.metric), s.value, s.low, s.high, _shown_baseline(s)) for s in scores],
        f"From the out-of-fold predictions of {len(found.out_of_fold.scored):,} rows, by {scheme}. "
        "Bootstrap bias correction (BBC-CV) allows for the choice of candidates, stopping points, "
        "weights and any threshold on the same folds. Without it, the "
        f"{metric_label(score.metric)} would read {number(corrected.uncorrected)}."
        + " Classes are decided by the costs, in the last column too."
        * has_costs,
    )
    summary: dict = {"task": target.task, "score": asdict(score), "scores": {}}
    summary["validation"] = scheme
    summary |= {"score_with_duplicates": asdict(mixed)} if mixed else {}
    for name, each in corrected.scores.items():
        summary["scores"][name] = {key: v for key, v in asdict(each).items() if key != "metric"}
    if (threshold := threshold_of(combination.blend.payoff, target)) is not None:
        positive = target.classes[target.positive or 0]
        summary |= {"positive": positive, "threshold": threshold}
    metrics = {"score": score.value, "score_low": score.low, "score_high": score.high}
    metrics |= {"baseline": score.baseline, "score_uncorrected": corrected.uncorrected}
    for name, each in corrected.scores.items():
        if ":" not in name:
            metrics |= {name: each.value, f"{name}_low": each.low, f"{name}_high": each.high}
    tags = {"task": target.task, "metric": score.metric}
    tables = {"scores": pd.DataFrame(map(asdict, scores))}
    return Chapter("models", "Score", [grid], findings, verdict, summary, metrics, tags, tables)


def _candidates_chapter(found: SearchResult, combination: ModelSelection) -> Chapter:
    entries = leaderboard(found.out_of_fold, combination.blend)
    if values := combination.rescored:
        entries = [replace(each, value=values[each.model], reweighted=None) for each in entries]
        entries.sort(key=lambda each: each.value)
    rows = [{key: v for key, v in asdict(each).items() if v is not None} for each in entries]
    table, shown = pd.DataFrame(rows), entries[:_MAX_BARS]
    score = next(iter(combination.corrected.scores.values()))
    label = metric_label(score.metric)
    bars = Bars([each.model for each in shown], [each.value for each in shown], dots=True)
    delivered = Line.across(np.array([score.value]), label="delivered model")
    caption = (
        "A candidate's score is at its best stage and has no bias correction, so it can look "
        "better than the delivered model's, which has."
    )
    blocks: list[Block] = [
        Plot("Cross-validated score of each", label, "", [bars, delivered], caption)
    ]
    frame = table.drop(columns="family").rename(columns={"value": label})
    frame = frame.round({"seconds": 1, "weight": 3})
    caption = (
        "The delivered model is the weighted sum of the candidates, refitted on all rows. The "
        "weights are fitted by stacking, and need not add up to 1."
    )
    blocks.append(Grid("Leaderboard", frame, caption))
    if left_out := [asdict(each) for each in found.skipped]:
        caption = "A hopeless candidate added nothing to the others on the first folds."
        blocks.append(Grid.of("Not compared", ["candidate", "reason"], left_out, caption))
    findings = baselines.search_findings(found) + baselines.stored_rows_findings(found, combination)
    summary = {"leaderboard": rows, "left_out": left_out, "replay": found.replay}
    tables = {"leaderboard": table}
    return Chapter("models", "Candidates", blocks, findings, summary=summary, tables=tables)


def _shown_baseline(score: Score) -> float:
    """Each fold's mean differs a little, which leaves the baseline of R² or D² a hair from 0."""
    return 0.0 if abs(score.baseline) < 1e-3 * abs(score.value) else score.baseline


def _selection_chapter(selection: SelectionPath, metric: str) -> Chapter:
    curve = Line(np.array(selection.counts), np.array(selection.values), dots=True)
    axes = "Most features kept", metric_label(metric)
    caption = f"For {selection.model}, with features chosen again inside every fold."
    plots = [Plot("Score against number of features", *axes, [curve], caption, log_x=True)]
    names = list(selection.frequencies)[:_MAX_BARS]
    bars = Bars(names, [selection.frequencies[name] for name in names])
    title = f"How often a feature was among the best {selection.best_count}"
    caption = "A feature that only some folds choose is weak, or has a near twin."
    plots.append(Plot(title, "Share of folds", "", [bars], caption))
    return Chapter("models", "Feature selection", plots, summary={"selection": asdict(selection)})
