"""`outfold check`: profile a table, try its target, and hold it to a contract, without a server."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from outfold.findings import Finding
from outfold.problem import Problem
from outfold.settings.predict import CheckSettings
from outfold.settings.target import TargetSettings
from outfold.tables.reading import read_batches
from outfold.tables.schema import Schema
from outfold.tables.sources.opening import Source
from outfold.tables.targets import build_problem
from outfold.tables.usable import left_out_findings, unusable
from outfold.validation.contract import Validation, hold_to
from outfold.validation.expecting import Suite
from outfold.validation.profile import SAMPLE_ROWS, Profile, profile_batches


@dataclass(frozen=True)
class Check:
    profile: Profile
    problem: Problem | None
    validation: Validation | None
    # Those of reading, of the target and of the contract, with the rows of the whole table.
    findings: tuple[Finding, ...]


def check_table(
    source: Source,
    settings: CheckSettings,
    schema: Schema | None = None,
    contract: Suite | None = None,
    used: Collection[str] = (),
) -> Check:
    """The last three are a model's: how it reads its columns, its contract, and what it uses."""
    profile = profile_batches(read_batches(source, settings, schema, SAMPLE_ROWS))
    table = profile.sample
    problem = validation = None
    found: tuple[Finding, ...] = ()
    if settings.target is not None:
        problem = build_problem(table, TargetSettings(target=settings.target))
        found = problem.findings
    elif schema is None:
        found = left_out_findings(unusable(table, table.frame, ()))
    if contract or settings.suite or used:
        validation = hold_to(contract or {"expectations": []}, table, used, settings.suite)
        found += validation.findings
    told = {(each.code, column) for each in found for column in each.columns}
    reading = [each for each in table.findings if (each.code, *each.columns) not in told]
    return Check(profile, problem, validation, (*reading, *_renumbered(found, profile)))


def _renumbered(findings: Iterable[Finding], profile: Profile) -> Iterable[Finding]:
    sampled = len(profile.sample) < profile.rows
    note = f" (Found in a sample of {len(profile.sample):,} rows.)" if sampled else ""
    for each in findings:
        rows = tuple(int(profile.numbers[row - 1]) for row in each.rows)
        yield replace(each, rows=rows, message=each.message + (note if rows else ""))
