"""From validation results to findings: an unmet expectation breaks the contract, or warns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from outfold.analysis.validation.profile import Profile
from outfold.analysis.validation.suites import Expectation, Suite, code_of, column_of, meta_of
from outfold.core.errors import listing
from outfold.core.findings import CATALOGUE, Finding, Status
from outfold.core.problem import Problem
from outfold.data.notes import MAX_EXAMPLES, MAX_ROWS, counted
from outfold.data.table import Table

# So that the message of a wide table stays readable.
_MAX_DETAILS = 5
# The parts of a result that show no cell's value.
_COUNTS = ("element_count", "unexpected_count", "partial_unexpected_index_list")


@dataclass(frozen=True)
class ValidationResult:
    findings: tuple[Finding, ...]
    suite: Suite
    # Great Expectations' validation result, as JSON, with how many expectations were met.
    result: dict[str, Any]
    # Whether the suite was learnt from this very table.
    is_training: bool = False

    @property
    def broken(self) -> bool:
        return any(finding.status == "failed" for finding in self.findings)


@dataclass(frozen=True)
class TableCheck:
    """What `outfold check` found."""

    profile: Profile
    problem: Problem | None
    validation: ValidationResult | None
    # Those of reading, of the target and of the contract, with the rows of the whole table.
    findings: tuple[Finding, ...]
    # Columns that the model does not know. It may have been told to drop them.
    hidden: frozenset[str] = frozenset()


def judge_results(
    results: list[dict[str, Any]],
    total: int,
    skipped: Sequence[Expectation],
    suite: Suite,
    table: Table,
    used: Collection[str],
) -> ValidationResult:
    """`total` expectations were evaluated. Those without a result were met."""
    results = [_without_cells(result, meta_of(suite).get("dropped") or ()) for result in results]
    breaches = [_breach(result, table, used) for result in results if not result["success"]]
    findings = [*_merged(breaches), *_new_columns(suite, table), *_untested(skipped, used)]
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
    return ValidationResult(tuple(findings), suite, result)


def _without_cells(result: dict[str, Any], dropped: Collection[str]) -> dict[str, Any]:
    """A user's expectation may be about a dropped column, whose values are never shown."""
    arguments = result["expectation_config"]["kwargs"]
    named = [arguments.get(key) for key in ("column", "column_A", "column_B")]
    named += arguments.get("column_list") or ()
    folded = {str(name).casefold() for name in named if name}
    if not any(name.casefold() in folded for name in dropped):
        return result
    counts = {key: value for key, value in (result.get("result") or {}).items() if key in _COUNTS}
    return result | {"result": counts, "exception_info": {}}


def _breach(result: dict[str, Any], table: Table, used: Collection[str]) -> Finding:
    """One unmet expectation, with a message that is only its own detail."""
    expectation = result["expectation_config"]
    code, name = code_of(expectation), column_of(expectation)
    found = result.get("result") or {}
    critical = str(expectation.get("severity", "critical")).lower() == "critical"
    binding = critical and (code == "expectation" or name in used)
    if code == "unit_change" and name and expectation["meta"].get("whole"):
        # The first days of a year are small numbers, but a change of unit would leave fractions.
        smaller = (found.get("observed_value") or 0) < expectation["meta"].get("usual", 0)
        binding = binding and not (smaller and (table.frame[name].dropna() % 1 == 0).all())
    positions = found.get("partial_unexpected_index_list") or ()
    rows = tuple(position + 1 for position in positions if isinstance(position, int))
    columns = (name,) if name else ()
    return Finding(code, "failed" if binding else "warned", _detail(result, table), columns, rows)


def _detail(result: dict[str, Any], table: Table) -> str:
    expectation = result["expectation_config"]
    code, name = code_of(expectation), column_of(expectation)
    found = result.get("result") or {}
    observed, usual = found.get("observed_value"), meta_of(expectation).get("usual")
    measured = isinstance(observed, int | float) and isinstance(usual, int | float)
    if code == "missing_column":
        return repr(name)
    if code == "wrong_type" and name and name in table.faults:
        return table.faults[name].rstrip(".")
    if code in ("blank_column", "missing_rate") and measured:
        return f"{name!r} is {observed:.0%} filled, against {usual:.0%}"
    if code == "unit_change" and measured:
        return f"{name!r} is typically {_shown(observed)}, against {_shown(usual)}"
    subject = f"{expectation['type']} on {name!r}" if name else expectation["type"]
    if found.get("unexpected_count"):
        values = map(_shown, found.get("partial_unexpected_list", ()))
        examples = list(dict.fromkeys(values))[:MAX_EXAMPLES]
        subject = subject if code == "expectation" else repr(name)
        rows = counted(found["unexpected_count"], "such row")
        return f"{subject} has {rows}" + (f" ({', '.join(examples)})" if examples else "")
    if cause := _exception(result.get("exception_info")):
        return f"{subject} could not run ({cause[:200]})"
    return f"{subject} found {str(observed)[:200]}" if "observed_value" in found else subject


def _shown(value: object) -> str:
    return f"{value:,.10g}" if isinstance(value, float) else repr(str(value)[:40])


def _exception(info: Any) -> str | None:
    """Its message is either here or one level down, under the metric that raised it."""
    if not isinstance(info, dict):
        return None
    return info.get("exception_message") or next(filter(None, map(_exception, info.values())), None)


def _merged(breaches: list[Finding]) -> tuple[Finding, ...]:
    """One finding for each code and status, the failures first."""
    # A blank column implies more missing values, and a new unit implies unusual values.
    follows = {"missing_rate": "blank_column", "unusual_value": "unit_change"}
    found = {(each.code, each.columns) for each in breaches}
    groups: dict[tuple[Status, str], list[Finding]] = {}
    for each in breaches:
        if (follows.get(each.code), each.columns) not in found:
            groups.setdefault((each.status, each.code), []).append(each)
    return tuple(_finding(*key, groups[key]) for key in sorted(groups, key=lambda key: key[0]))


def _finding(status: Status, code: str, breaches: list[Finding]) -> Finding:
    entry = CATALOGUE[code]
    rest = len(breaches) - _MAX_DETAILS
    more = f"; and {rest:,} more" if rest > 0 else ""
    details = "; ".join(each.message for each in breaches[:_MAX_DETAILS])
    return Finding(
        code,
        status,
        f"{entry.phrase}: {details}{more}. {entry.remedy}".strip(),
        tuple(dict.fromkeys(name for each in breaches for name in each.columns)),
        tuple(dict.fromkeys(row for each in breaches for row in each.rows))[:MAX_ROWS],
        len(breaches),
    )


def _new_columns(suite: Suite, table: Table) -> list[Finding]:
    known = set(meta_of(suite).get("columns") or table.frame)
    if not (new := tuple(name for name in table.frame if name not in known)):
        return []
    message = f"Columns that the training table did not have are ignored: {listing(new)}."
    return [Finding("new_column", "passed", message, new)]


def _untested(skipped: Sequence[Expectation], used: Collection[str]) -> list[Finding]:
    critical = (column_of(each) for each in skipped if each.get("severity") == "critical")
    if not (names := tuple(dict.fromkeys(name for name in critical if name and name in used))):
        return []
    message = (
        f"There are too few values to tell a change of unit or a blank column in {listing(names)}."
    )
    return [Finding("too_few_rows", "not_run", message, names)]
