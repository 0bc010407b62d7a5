"""A fitted rule list and the surrogate tree, written out in the user's own columns and levels."""

import numpy as np
import pandas as pd

from outfold.analysis.explanation.surrogate_tree import SurrogateTree, TreeCondition
from outfold.core.problem import Target
from outfold.core.rounding import metric_label, number
from outfold.learn.ensemble import FittedMember
from outfold.learn.features.encoder import TableEncoder
from outfold.learn.models.families.rules import Condition, RuleList
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Block, Chapter, Grid
from outfold.report.wording import cell_text


def rule_list_chapters(trained: TrainingResult) -> list[Chapter]:
    """One chapter for each rule list in the delivered model. Most models have none."""
    members = trained.ensemble.members
    return [_chapter(trained, each) for each in members if isinstance(each.fitted, RuleList)]


def _chapter(trained: TrainingResult, member: FittedMember) -> Chapter:
    rules, encoder = member.fitted, trained.ensemble.encoder
    assert isinstance(rules, RuleList)
    kept = np.arange(len(encoder.names)) if member.selected is None else member.selected
    conditions = [
        " and ".join(_condition(condition, kept.tolist(), encoder) for condition in rule)
        for rule in rules.rules
    ]
    table = pd.DataFrame({"if": [*conditions, "otherwise"]})
    predictions, classes = member.coding.decode(rules.predictions), trained.problem.target.classes
    if classes:
        table["then"] = [str(classes[position]) for position in predictions.argmax(axis=1)]
        table["probability"] = predictions.max(axis=1)
    else:
        table["then"] = predictions[:, 0]
    caption = "The first rule that applies gives the prediction. The delivered model " + (
        "recalibrates these figures."
        if len(trained.ensemble.members) == 1
        else "blends this list with other models."
    )
    blocks: list[Block] = [Grid("Rules", table, caption)]
    if scores := rules.discriminant:
        slopes = scores.scores.slopes
        weights = pd.DataFrame(slopes, columns=[f"score {n + 1}" for n in range(slopes.shape[1])])
        weights.insert(0, "column", [encoder.names[kept[column]] for column in scores.columns])
        weights.insert(1, "mean", scores.centre)
        caption = "A score is the sum of these weights times each column's distance from its mean."
        blocks.append(Grid("Discriminant scores", weights, caption))
    return Chapter("explanations", "The rule list", blocks, tables={"rule_list": table})


def _condition(condition: Condition, kept: list[int], encoder: TableEncoder) -> str:
    position, test, value = condition
    if position >= len(kept):
        return f"score {position - len(kept) + 1} {test} {number(value)}"
    name = encoder.names[kept[position]]
    if test == "is missing":
        rare = " or rare" if kept[position] in encoder.categorical else ""
        return f"{name} is missing{rare}"
    if test in ("is", "is not"):
        coder = encoder.coders[encoder.sources[kept[position]]]
        level = coder.levels[np.flatnonzero(coder.table[:, 0] == value)[0]]  # type: ignore[union-attr]
        return f"{name} {test} {level}"
    return f"{name} {test} {value:.10g}"


def surrogate_chapters(tree: SurrogateTree | None, target: Target) -> list[Chapter]:
    if tree is None or len(tree.leaves) < 2:
        return []
    leaves = tree.leaves
    rows = [(_rule(leaf.conditions), f"{leaf.share:.0%}") for leaf in leaves]
    frame = pd.DataFrame(rows, columns=["if", "share of rows"])
    if target.positive is not None:
        label = target.classes[target.positive]
        frame[f"probability of {label}"] = [leaf.prediction[target.positive] for leaf in leaves]
    elif target.classes:
        frame["class"] = [str(target.classes[leaf.prediction.argmax()]) for leaf in leaves]
        frame["probability"] = [leaf.prediction.max() for leaf in leaves]
    else:
        frame[f"predicted {target.name}"] = [leaf.prediction[0] for leaf in leaves]
    text = (
        f"These {len(leaves)} rules are the leaves of one small decision tree, which is not part "
        f"of the model. Such a tree's cross-validated {metric_label(tree.metric.name)} is "
        f"{number(tree.score)}. The model's is {number(tree.model_score)} on the same rows, before "
        "any correction for selection bias."
    )
    blocks: list[Block] = [text, Grid("Each row meets exactly one rule", frame)]
    metrics, tables = {"companion_score": tree.score}, {"companion_rules": frame}
    return [Chapter("explanations", "A surrogate tree", blocks, metrics=metrics, tables=tables)]


def _rule(conditions: tuple[TreeCondition, ...]) -> str:
    columns = dict.fromkeys(condition.column for condition in conditions)
    return " and ".join(_clause([c for c in conditions if c.column == name]) for name in columns)


def _clause(conditions: list[TreeCondition]) -> str:
    """All that a rule asks of one column."""
    name, last = conditions[0].column, conditions[-1]
    limits = {c.relation: _value(c.value) for c in conditions if c.relation in ("<=", ">")}
    if not limits:
        if last.relation == "is":
            return f"{name} is {_value(last.value)}"
        levels = [_value(condition.value) for condition in conditions]
        return f"{name} is " + (
            f"none of ({', '.join(levels)})" if levels[1:] else f"not {levels[0]}"
        )
    if last.relation == "is":
        return f"{name} is missing"
    words = f"{name} ≤ {limits['<=']}" if "<=" in limits else f"{name} > {limits['>']}"
    if len(limits) == 2:
        words = f"{limits['>']} < {words}"
    return f"({words} or missing)" if all(c.or_missing for c in conditions) else words


def _value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e5 else f"{value:,.0f}"
    return "missing" if value is None else cell_text(value)
