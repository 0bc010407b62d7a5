"""A fitted rule list, written out in the user's own columns and levels."""

import numpy as np
import pandas as pd

from outfold.learn.ensemble import FittedMember
from outfold.learn.features.encoder import TableEncoder
from outfold.learn.models.families.rules import Condition, RuleList
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Block, Chapter, Grid
from outfold.report.wording import number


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
    caption = "The first rule that applies decides. The delivered model " + (
        "recalibrates these figures."
        if len(trained.ensemble.members) == 1
        else "blends this list with other models."
    )
    blocks: list[Block] = [Grid("Rules", table, caption)]
    if scores := rules.discriminant:
        slopes = scores.scores.slopes
        weights = pd.DataFrame(slopes, columns=[_score(n) for n in range(slopes.shape[1])])
        weights.insert(0, "column", [encoder.names[kept[column]] for column in scores.columns])
        weights.insert(1, "mean", scores.centre)
        caption = "A score is the sum of these weights times each column's distance from its mean."
        blocks.append(Grid("Discriminant scores", weights, caption))
    return Chapter("explanations", "The rule list", blocks, tables={"rule_list": table})


def _score(position: int) -> str:
    return f"score {position + 1}"


def _condition(condition: Condition, kept: list[int], encoder: TableEncoder) -> str:
    position, test, value = condition
    if position >= len(kept):
        return f"{_score(position - len(kept))} {test} {number(value)}"
    name = encoder.names[kept[position]]
    if test == "is missing":
        rare = " or rare" if kept[position] in encoder.categorical else ""
        return f"{name} is missing{rare}"
    if test in ("is", "is not"):
        coder = encoder.coders[encoder.sources[kept[position]]]
        level = coder.levels[np.flatnonzero(coder.table[:, 0] == value)[0]]  # type: ignore[union-attr]
        return f"{name} {test} {level}"
    return f"{name} {test} {value:.10g}"
