"""What an unmet expectation means: a broken contract, or a warning."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from outfold.adapters.validation.clauses import Clause
from outfold.core.findings import Finding, Status
from outfold.data.notes import MAX_ROWS, counted
from outfold.data.table import Table

# For each check: what has happened, and what to do about it.
_WORDING = {
    "missing_column": ("Columns of the training table are absent", "Add or rename them."),
    "wrong_type": ("Columns no longer hold their type", ""),
    "blank_column": ("Columns have gone blank", "Check the export or the join that fills them."),
    "unit_change": (
        "Columns seem to be in another unit",
        "Convert them, or edit the contract if the change is real.",
    ),
    "missing_rate": ("Columns have more gaps than in training", ""),
    "unusual_value": ("Values lie far outside the training range", ""),
    "unusual_level": ("Levels are new since training", ""),
    "expectation": ("Expectations are not met", ""),
}


@dataclass(frozen=True)
class Breach:
    check: str
    status: Status
    column: str | None
    detail: str
    rows: tuple[int, ...] = ()


def check_of(clause: Clause) -> str:
    check = (clause.get("meta") or {}).get("check")
    learnt = isinstance(check, str) and check in _WORDING and "column" in clause["kwargs"]
    return str(check) if learnt else "expectation"


def subject_of(clause: Clause) -> str | None:
    """The user's column that a clause is about."""
    subject = (clause.get("meta") or {}).get("of") or clause["kwargs"].get("column")
    return subject if isinstance(subject, str) else None


def breach_of(result: dict[str, Any], table: Table, used: Collection[str]) -> Breach:
    clause = result["expectation_config"]
    check, name = check_of(clause), subject_of(clause)
    found = result.get("result") or {}
    critical = str(clause.get("severity", "critical")).lower() == "critical"
    binding = critical and (check == "expectation" or name in used)
    if check == "unit_change" and name and clause["meta"].get("whole"):
        # The first days of a year are small numbers, but a change of unit would leave fractions.
        smaller = (found.get("observed_value") or 0) < clause["meta"].get("usual", 0)
        binding = binding and not (smaller and (table.frame[name].dropna() % 1 == 0).all())
    positions = found.get("partial_unexpected_index_list") or ()
    rows = tuple(position + 1 for position in positions if isinstance(position, int))
    return Breach(check, "failed" if binding else "warned", name, _detail(result, table), rows)


def _detail(result: dict[str, Any], table: Table) -> str:
    clause = result["expectation_config"]
    check, name = check_of(clause), subject_of(clause)
    found = result.get("result") or {}
    observed, usual = found.get("observed_value"), (clause.get("meta") or {}).get("usual")
    measured = isinstance(observed, int | float) and isinstance(usual, int | float)
    if check == "missing_column":
        return repr(name)
    if check == "wrong_type" and name and name in table.faults:
        return table.faults[name].rstrip(".")
    if check in ("blank_column", "missing_rate") and measured:
        return f"{name!r} is {observed:.0%} filled, against {usual:.0%}"
    if check == "unit_change" and measured:
        return f"{name!r} is typically {_shown(observed)}, against {_shown(usual)}"
    subject = f"{clause['type']} on {name!r}" if name else clause["type"]
    if found.get("unexpected_count"):
        examples = list(dict.fromkeys(map(_shown, found.get("partial_unexpected_list", ()))))[:3]
        subject = subject if check == "expectation" else repr(name)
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


def breach_findings(breaches: Iterable[Breach]) -> tuple[Finding, ...]:
    """One finding for each check and status, the failures first."""
    breaches = list(breaches)
    # A blank column has more gaps, and one in a new unit has unusual values: that needs no saying.
    follows = {"missing_rate": "blank_column", "unusual_value": "unit_change"}
    found = {(each.check, each.column) for each in breaches}
    groups: dict[tuple[Status, str], list[Breach]] = {}
    for each in breaches:
        if (follows.get(each.check), each.column) not in found:
            groups.setdefault((each.status, each.check), []).append(each)
    return tuple(_finding(*key, groups[key]) for key in sorted(groups, key=lambda key: key[0]))


def _finding(status: Status, check: str, breaches: list[Breach]) -> Finding:
    what, remedy = _WORDING[check]
    more = f"; and {len(breaches) - 5:,} more" if len(breaches) > 5 else ""
    details = "; ".join(each.detail for each in breaches[:5])
    return Finding(
        check,
        status,
        f"{what}: {details}{more}. {remedy}".strip(),
        tuple(dict.fromkeys(each.column for each in breaches if each.column)),
        tuple(dict.fromkeys(row for each in breaches for row in each.rows))[:MAX_ROWS],
        len(breaches),
    )
