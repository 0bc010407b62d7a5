"""Hold a table to a contract, and to a user's own Great Expectations suite."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outfold.adapters.validation.clauses import Clause, sizes
from outfold.adapters.validation.expecting import (
    AFTER_PARSING,
    Suite,
    clauses_of,
    read_suite,
    run_clauses,
    run_on_columns,
)
from outfold.adapters.validation.screening import plainly_met
from outfold.adapters.validation.verdicts import breach_findings, breach_of, check_of, subject_of
from outfold.adapters.validation.views import as_loaded, as_parsed
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.data.notes import counted
from outfold.data.table import Table

# Great Expectations takes some milliseconds for each expectation, and copies columns. Beyond
# these, it is given only the learnt expectations that a quick look does not show to be met.
_MAX_CLAUSES = 200
_MAX_CELLS = 5_000_000
_COUNTS = ("element_count", "unexpected_count", "partial_unexpected_index_list")
_TYPE_OF_CHECK = {"unit_change": "number", "unusual_value": "number", "unusual_level": "category"}


@dataclass(frozen=True)
class Validation:
    findings: tuple[Finding, ...]
    suite: Suite
    # Great Expectations' own results, as JSON, with how many expectations were met.
    result: dict[str, Any]
    # Whether the suite was learnt from this very table.
    is_training: bool = False

    @property
    def broken(self) -> bool:
        return any(finding.status == "failed" for finding in self.findings)


def needs_every_row(contract: Suite | None, extra_suite: object) -> bool:
    """A sample answers the learnt expectations, but not a user's own, such as one of uniqueness."""
    clauses = clauses_of(contract) if contract else ()
    return bool(extra_suite) or any(check_of(each) == "expectation" for each in clauses)


def hold_to(
    suite: Suite, table: Table, used: Collection[str], extra_suite: str | Path | Suite | None = None
) -> Validation:
    """Validate a table. A learnt expectation can fail it only through a column that is `used`."""
    suite, used = read_suite(suite), set(used)
    extra = read_suite(extra_suite or {"expectations": []})
    own, meta = extra["expectations"], suite.get("meta") or {}
    # The target is the one column that need not be present.
    inputs = {subject_of(c) for c in clauses_of(suite) if check_of(c) == "missing_column"}
    unused = inputs - used
    judged: list[Clause] = []
    waiting: list[Clause] = []
    for each in clauses_of(suite):
        if _applies(each, table) and not _is_idle(each, unused):
            (judged if _has_rows_enough(each, table) else waiting).append(each)
    doubted = judged
    if len(judged) > _MAX_CLAUSES or table.frame.size > _MAX_CELLS:
        doubted = [each for each in judged if not plainly_met(each, _seen(each, table))]
    learnt = [each for each in doubted if check_of(each) != "expectation"]
    results = run_on_columns(learnt, [_seen(each, table) for each in learnt])
    parameters = suite.get("suite_parameters") or {}
    if stored := [each for each in doubted if check_of(each) == "expectation"]:
        # In a contract without this key, users wrote their expectations for the parsed table.
        view = as_loaded if AFTER_PARSING in meta else as_parsed
        results += run_clauses(stored, view(table), parameters)
    if own:
        parameters = parameters | (extra.get("suite_parameters") or {})
        results += run_clauses(own, as_loaded(table), parameters)
    results = [_without_cells(result, meta.get("dropped") or ()) for result in results]
    breaches = [breach_of(result, table, used) for result in results if not result["success"]]
    total = len(judged) + len(own)
    findings = [*breach_findings(breaches), *_new_columns(suite, table), *_untested(waiting, used)]
    if not total:
        findings.append(Finding("contract", "not_run", "No expectation applies to the table."))
    elif not breaches:
        message = f"The table meets all {counted(total, 'expectation')} that apply to it."
        findings.append(Finding("contract", "passed", message, value=total))
    statistics = {
        "evaluated_expectations": total,
        "successful_expectations": total - len(breaches),
        "unsuccessful_expectations": len(breaches),
    }
    result = {"success": not breaches, "statistics": statistics, "results": results}
    joined = suite | {"expectations": suite["expectations"] + own}
    if parameters:
        joined["suite_parameters"] = parameters
    return Validation(tuple(findings), joined, result)


def _without_cells(result: dict[str, Any], dropped: Collection[str]) -> dict[str, Any]:
    """A user's expectation may be about a dropped column, whose values are never shown."""
    arguments = result["expectation_config"]["kwargs"]
    named = [arguments.get(key) for key in ("column", "column_A", "column_B")]
    named = [
        str(name).casefold() for name in (*named, *(arguments.get("column_list") or ())) if name
    ]
    if not any(name.casefold() in named for name in dropped):
        return result
    counts = {key: value for key, value in (result.get("result") or {}).items() if key in _COUNTS}
    return result | {"result": counts, "exception_info": {}}


def _seen(clause: Clause, table: Table) -> pd.Series | None:
    """The column as a learnt expectation sees it. One that has lost its type is text."""
    name = subject_of(clause)
    if name is None or name not in table.frame:
        return None
    column = table.frame[name]
    if name in table.faults:
        return column.astype("str")
    if check_of(clause) == "unit_change":
        return sizes(column)
    if check_of(clause) == "wrong_type" and table.schema.types[name] == "boolean":
        return column.cat.codes > 0
    unlisted = (clause.get("meta") or {}).get("unlisted_levels")
    listed = clause["kwargs"].get("value_set")
    if isinstance(unlisted, int) and unlisted > 0 and listed:
        # The schema knows the rare levels, which come last in it. They are not new.
        rare = table.schema.columns[name].levels[-unlisted:]
        return column.astype("str").mask(column.isin(rare), listed[0])
    return column


def _applies(clause: Clause, table: Table) -> bool:
    """A column that is absent, or has lost its type, is reported once for that alone."""
    check, name = check_of(clause), subject_of(clause)
    if check in ("expectation", "missing_column"):
        return True
    if name not in table.schema.columns:
        return False
    if check == "wrong_type":
        return bool(name in table.faults or table.frame[name].notna().any())
    wanted = _TYPE_OF_CHECK.get(check)
    return name not in table.faults and wanted in (None, table.schema.columns[name].type)


def _is_idle(clause: Clause, unused: Collection[str | None]) -> bool:
    """New values are no news in a column that the model never reads, such as a row number."""
    return check_of(clause) in ("unusual_value", "unusual_level") and subject_of(clause) in unused


def _has_rows_enough(clause: Clause, table: Table) -> bool:
    needed = (clause.get("meta") or {}).get("rows_needed")
    if not isinstance(needed, int | float):
        return True
    if check_of(clause) != "unit_change":
        return len(table) >= needed
    values = table.frame[subject_of(clause)].to_numpy()
    return bool(np.count_nonzero((values > 0) | (values < 0)) >= needed)


def _new_columns(suite: Suite, table: Table) -> list[Finding]:
    known = set((suite.get("meta") or {}).get("columns") or table.frame)
    if not (new := tuple(name for name in table.frame if name not in known)):
        return []
    message = f"Columns that the training table did not have are ignored: {listing(new)}."
    return [Finding("new_column", "passed", message, new)]


def _untested(waiting: Sequence[Clause], used: Collection[str]) -> list[Finding]:
    critical = (subject_of(each) for each in waiting if each.get("severity") == "critical")
    if not (names := tuple(dict.fromkeys(name for name in critical if name and name in used))):
        return []
    message = (
        f"There are too few values to tell a change of unit or a blank column in {listing(names)}."
    )
    return [Finding("too_few_rows", "not_run", message, names)]
