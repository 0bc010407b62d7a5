"""How rows were held out, and why."""

from outfold.analysis.assessment.choose_folds import FoldPlan
from outfold.analysis.probe import score_name
from outfold.data.notes import counted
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
        summary=summary,
        metrics={"folds": len(folds.splits)},
        tags={"outfold.split": folds.kind},
    )


def _description(folds: Folds) -> str:
    scheme = scheme_of(folds, len(folds.splits))
    return f"The rows are split for {scheme}, so scores come from {scored_on(folds)}."


def scored_on(folds: Folds) -> str:
    first, second = folds.column, folds.second_column
    return {
        "random": "random rows that the model never saw",
        "group": f"values of {first!r} that the model never saw",
        "time": f"rows later in {first!r} than any that the model saw",
        "group_time": f"new values of {first!r}, later in {second!r} than any that the model saw",
        "spatial": f"areas of {first!r} and {second!r} that the model never saw",
    }[folds.kind]


def scope_of(folds: Folds) -> str:
    """The rows that a score from these folds speaks for."""
    first, second = folds.column, folds.second_column
    return {
        "random": "new rows from the same population as the training rows",
        "group": f"rows of a new {first!r} from the same population",
        "time": f"rows of the period that follows the training rows in {first!r}",
        "group_time": f"rows of a new {first!r} in the period that follows in {second!r}",
        "spatial": f"rows from new areas of {first!r} and {second!r} in the same region",
    }[folds.kind]


def scheme_of(folds: Folds, fitted: int) -> str:
    """The method's usual name. A search fits fewer folds of a long table, or repeats them."""
    count, first, second = len(folds.splits), folds.column, folds.second_column
    name = (
        f"{count}-fold "
        + {
            "random": "cross-validation",
            "group": f"cross-validation grouped by {first!r}",
            "time": f"forward chaining (time series cross-validation) on {first!r}",
            "group_time": f"forward chaining on {second!r}, grouped by {first!r}",
            "spatial": f"spatial block cross-validation on {first!r} and {second!r}",
        }[folds.kind]
    )
    if fitted < count:
        return f"{counted(fitted, 'fold')} of {name}"
    return name if fitted == count else f"repeated {name} ({fitted} folds in all)"


def _comparison_plot(plan: FoldPlan) -> Plot:
    pairs = plan.comparisons
    names = [f"{'new' if pair.kind == 'group' else 'later'} {pair.column}" for pair in pairs]
    clues = [f"{t.column!r} looks like an entity: {'; '.join(t.clues)}." for t in pairs if t.clues]
    random = Bars(names, [pair.random for pair in pairs], "random folds")
    blocked = Bars(names, [pair.blocked for pair in pairs], "held out by the column")
    measure = f"a small gradient-boosted model's {score_name(plan.problem.target)}"
    caption = " ".join(["Each pair is scored on the same rows; shorter is better.", *clues])
    return Plot("Do random folds flatter?", measure, "", [random, blocked], caption)
