"""How rows were held out, and why."""

from outfold.analysis.assessment.choose_folds import FoldPlan
from outfold.analysis.probe import score_name
from outfold.learn.resampling.folds import Folds
from outfold.report.blocks import Bars, Block, Chapter, Grid, Plot


def folds_chapter(plan: FoldPlan) -> Chapter:
    folds = plan.folds
    blocks: list[Block] = [_description(folds)]
    if plan.comparisons:
        blocks.append(_comparison_plot(plan))
    if folds.kind != "random":
        sizes = [(n, len(train), len(test)) for n, (train, test) in enumerate(folds.splits, 1)]
        blocks.append(Grid.of("Folds", ["fold", "rows trained on", "rows scored"], sizes))
    split: dict[str, object] = {"kind": folds.kind, "column": folds.column}
    if folds.second_column is not None:
        split["second_column"] = folds.second_column
    summary: dict[str, object] = {"split": split}
    if plan.comparisons:
        summary["dependence"] = [
            {"kind": c.kind, "column": c.column, "random": c.random, "honoured": c.blocked}
            for c in plan.comparisons
        ]
    return Chapter(
        "models",
        "How rows were held out",
        blocks,
        plan.findings,
        verdict=(_description(folds),),
        summary=summary,
        metrics={"folds": len(folds.splits)},
        tags={"outfold.split": folds.kind},
    )


def _description(folds: Folds) -> str:
    return f"Scores come from {scored_on(folds)}."


def scored_on(folds: Folds) -> str:
    first, second = folds.column, folds.second_column
    return {
        "random": "random rows that the model never saw",
        "group": f"values of {first!r} that the model never saw",
        "time": f"rows later in {first!r} than any that the model saw",
        "group_time": f"new values of {first!r}, later in {second!r} than any that the model saw",
        "spatial": f"areas of {first!r} and {second!r} that the model never saw",
    }[folds.kind]


def _comparison_plot(plan: FoldPlan) -> Plot:
    pairs = plan.comparisons
    names = [f"{'new' if pair.kind == 'group' else 'later'} {pair.column}" for pair in pairs]
    clues = [f"{t.column!r} looks like an entity: {'; '.join(t.clues)}." for t in pairs if t.clues]
    random = Bars(names, [pair.random for pair in pairs], "random folds")
    blocked = Bars(names, [pair.blocked for pair in pairs], "held out by the column")
    measure = f"a quick model's {score_name(plan.problem.target)}"
    caption = " ".join(["Each pair is scored on the same rows; shorter is better.", *clues])
    return Plot("Do random folds flatter?", measure, "", [random, blocked], caption)
