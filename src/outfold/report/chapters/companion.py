"""The small tree as a list of rules, and the score that it gives up."""

import pandas as pd

from outfold.analysis.explanation.companion import Companion, Condition
from outfold.core.problem import Target
from outfold.report.blocks import Chapter, Grid
from outfold.report.wording import cell_text, metric_label, number


def companion_chapters(companion: Companion | None, target: Target) -> list[Chapter]:
    if companion is None or len(companion.leaves) < 2:
        return []
    leaves = companion.leaves
    frame = pd.DataFrame(
        {
            "if": [_rule(leaf.conditions) for leaf in leaves],
            "share of rows": [f"{leaf.share:.0%}" for leaf in leaves],
        }
    )
    if target.positive is not None:
        label = target.classes[target.positive]
        frame[f"probability of {label}"] = [leaf.prediction[target.positive] for leaf in leaves]
    elif target.classes:
        frame["class"] = [str(target.classes[leaf.prediction.argmax()]) for leaf in leaves]
        frame["probability"] = [leaf.prediction.max() for leaf in leaves]
    else:
        frame[f"predicted {target.name}"] = [leaf.prediction[0] for leaf in leaves]
    loss = companion.given_up
    text = (
        f"These {len(leaves)} rules are one small tree, fitted apart from the model. On the same "
        f"held-out rows, such a tree's {metric_label(companion.metric.name)} is "
        f"{number(companion.score)} and the model's {number(companion.model_score)}, so "
        + (f"it gives up {number(loss, 2)}." if loss > 0 else "it gives up nothing.")
    )
    return [
        Chapter(
            "explanations",
            "A version you can read",
            [text, Grid("Each row meets exactly one rule", frame)],
            metrics={"companion_score": companion.score},
            tables={"companion_rules": frame},
        )
    ]


def _rule(conditions: tuple[Condition, ...]) -> str:
    columns = dict.fromkeys(condition.column for condition in conditions)
    return " and ".join(_clause([c for c in conditions if c.column == name]) for name in columns)


def _clause(conditions: list[Condition]) -> str:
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
