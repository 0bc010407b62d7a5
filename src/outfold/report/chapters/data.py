"""The table as it was read, its target, and its contract."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from outfold.analysis.validation.profile import ColumnProfile, Profile, profile_batches
from outfold.analysis.validation.results import TableCheck, ValidationResult
from outfold.core.problem import Problem
from outfold.data.notes import counted
from outfold.data.table import Table
from outfold.data.uninformative_columns import DROPPED
from outfold.report.blocks import Bars, Block, Chapter, Grid, Line, Plot
from outfold.report.wording import cell_text, shorten

# As many bars as a plot can label, and as many rows as the report lists.
_MAX_BARS = 20
_MAX_LISTED = 100


def data_chapter(
    table: Table, problem: Problem | None = None, hidden: Collection[str] = ()
) -> Chapter:
    """No value is shown of a `hidden` column, nor of one that the user dropped from the problem."""
    if problem:
        hidden = [*hidden, *(name for name, why in problem.dropped.items() if why == DROPPED)]
    chapter = _profile_chapter(profile_batches([table]), problem, hidden)
    return replace(chapter, findings=(*table.findings, *(problem.findings if problem else ())))


def contract_chapter(validation: ValidationResult) -> Chapter:
    counts = validation.result["statistics"]
    met, total = counts["successful_expectations"], counts["evaluated_expectations"]
    text = (
        "A batch breaks the contract if a column that the model uses is absent, has lost its "
        "type, has gone blank or has changed its unit. Unusual values only warn."
    )
    if validation.is_training:
        text = f"A contract was learnt from this table and stored with the model. {text}"
    return Chapter(
        "data",
        "The contract",
        [text],
        validation.findings,
        metrics={"expectations": total, "expectations_unmet": total - met},
        documents={"expectation_suite": validation.suite, "validation_result": validation.result},
    )


def check_chapters(check: TableCheck) -> list[Chapter]:
    """The first chapter's grid lists the columns, and it carries every finding."""
    profile = check.profile
    chapter = _profile_chapter(profile, check.problem, check.hidden)
    columns = {
        name: {"type": column.type, "missing": column.missing, "distinct": column.distinct}
        for name, column in profile.columns.items()
    }
    verdict = [_size(profile), *([_task(check.problem)] if check.problem else [])]
    summary = {**chapter.summary, "rows": profile.rows, "columns": columns}
    if check.problem:
        summary["features"] = {
            "used": list(check.problem.features),
            "dropped": check.problem.dropped,
        }
    chapters = [replace(chapter, findings=check.findings, verdict=verdict, summary=summary)]
    if check.validation:
        contract = contract_chapter(check.validation)
        said = f"It {'breaks' if check.validation.broken else 'keeps'} the contract."
        if not contract.metrics["expectations"]:
            said = "Nothing was checked: no expectation applies to it."
        chapters.append(replace(contract, findings=(), verdict=[said]))
    return chapters


def _profile_chapter(profile: Profile, problem: Problem | None, hidden: Collection[str]) -> Chapter:
    columns = _columns(profile, problem, hidden)
    sampled = len(profile.sample) < profile.rows
    caption = f"Distinct values, medians and shares are from {len(profile.sample):,} random rows."
    blocks: list[Block] = [_size(profile), Grid("Columns", columns, caption if sampled else "")]
    summary: dict[str, Any] = {}
    if problem:
        target = problem.target
        blocks += [_task(problem), _target_plot(problem)]
        summary = {"rows": len(problem), "task": target.task, "target": target.name}
        if target.classes:
            summary["classes"] = list(target.classes)
        if target.positive is not None:
            summary["positive"] = target.classes[target.positive]
    if missing := _missing_plot(profile):
        blocks.append(missing)
    return Chapter("data", "The table", blocks, summary=summary, tables={"columns": columns})


def _size(profile: Profile) -> str:
    rows, columns = counted(profile.rows, "row"), counted(len(profile.columns), "column")
    name = "The table" if profile.sample.source == "DataFrame" else profile.sample.name
    return f"{name} has {rows} and {columns}."


def _task(problem: Problem) -> str:
    target = problem.target
    if target.positive is not None:
        positive, share = target.classes[target.positive], np.mean(problem.y == target.positive)
        kind = f"two classes, of which {str(positive)!r} ({share:.1%} of rows) is the positive one"
    elif target.classes:
        kind = f"{len(target.classes):,} classes"
    else:
        kind = f"events ({str(target.events[1])!r})" if target.events else target.type.holds
        kind += f", modelled as a rate per unit of {target.exposure!r}" if target.exposure else ""
    return f"The target, {target.name!r}, holds {kind}."


def _columns(profile: Profile, problem: Problem | None, hidden: Collection[str]) -> pd.DataFrame:
    frame = pd.DataFrame(
        [
            (
                name,
                column.type,
                column.missing,
                column.distinct,
                "" if name in hidden else _values(column),
            )
            for name, column in profile.columns.items()
        ],
        columns=["column", "type", "missing", "distinct", "values"],
    )
    if problem:
        roles = {name: f"left out: {why}" for name, why in problem.dropped.items()}
        roles |= {problem.target.name: "target", problem.target.exposure or "": "exposure"}
        frame.insert(2, "role", [roles.get(name, "feature") for name in profile.columns])
        if len(frame) > _MAX_LISTED:
            # The report lists only the first rows, so those that say most go there.
            place = frame["role"].map({"target": 0, "feature": 2}).fillna(1)
            frame = frame.iloc[np.argsort(place.to_numpy(), kind="stable")].reset_index(drop=True)
    return frame


def _values(column: ColumnProfile) -> str:
    # Reports get shared, and these cells may name people.
    if column.type in ("text", "identifier"):
        return ""
    if column.spread:
        least, median, most = map(_cell, column.spread)
        return f"{least} to {most}, median {median}"
    return ", ".join(f"{shorten(level, 24)} {share:.0%}" for level, share in column.common)


def _cell(value: object) -> str:
    """Four digits take no comma, since they may be a year."""
    return re.sub(r"^(\d),(\d{3})$", r"\1\2", cell_text(value))


def _target_plot(problem: Problem) -> Plot:
    target = problem.target
    if not target.classes:
        # With an exposure, `y` is a rate, which a short exposure makes huge.
        totals = problem.y * problem.exposure if target.exposure else problem.y
        counts, edges = np.histogram(totals - totals.min(), bins=min(40, len(problem) // 3))
        outline = Line(np.repeat(edges, 2) + totals.min(), np.pad(np.repeat(counts, 2), 1))
        return Plot("Distribution of the target", target.name, "rows", [outline])
    counts = np.bincount(problem.y, minlength=len(target.classes))
    shown = np.argsort(-counts, kind="stable")[:_MAX_BARS]
    caption = f"The {len(shown)} commonest of {len(counts):,}." if len(shown) < len(counts) else ""
    bars = Bars([str(target.classes[at]) for at in shown], counts[shown])
    return Plot("Rows of each class", "rows", target.name, [bars], caption)


def _missing_plot(profile: Profile) -> Plot | None:
    shares = {name: each.missing / profile.rows for name, each in profile.columns.items()}
    names = sorted((name for name in shares if shares[name]), key=lambda name: -shares[name])
    if len(names) < 2:
        return None
    shown = names[:_MAX_BARS]
    caption = f"The {len(shown)} worst of {len(names):,}." if len(shown) < len(names) else ""
    bars = Bars(shown, np.array([100 * shares[name] for name in shown]))
    return Plot("Columns with missing values", "missing (% of rows)", "", [bars], caption)
