"""`outfold check`: profile a table, try its target, and hold it to a contract, without a server."""

from collections.abc import Collection
from dataclasses import dataclass

from outfold.adapters.validation.contract import Validation, hold_to, needs_every_row
from outfold.adapters.validation.expecting import Suite, read_suite
from outfold.adapters.validation.profile import SAMPLE_ROWS, Profile, profile_batches
from outfold.core.findings import Finding
from outfold.core.problem import Problem
from outfold.core.settings.predict import CheckSettings
from outfold.core.settings.target import TargetSettings
from outfold.data.reading import read_batches, read_table
from outfold.data.schema import Schema
from outfold.data.sources.opening import Source
from outfold.data.targets import build_problem
from outfold.data.usable import left_out_findings, unusable


@dataclass(frozen=True)
class Check:
    profile: Profile
    problem: Problem | None
    validation: Validation | None
    # Those of reading, of the target and of the contract, with the rows of the whole table.
    findings: tuple[Finding, ...]
    # Columns that the model does not know. It may have been told to drop them.
    hidden: frozenset[str] = frozenset()


def check_table(
    source: Source,
    settings: CheckSettings,
    schema: Schema | None = None,
    contract: Suite | None = None,
    used: Collection[str] = (),
) -> Check:
    """The last three are a model's: how it reads its columns, its contract, and what it uses."""
    contract, whole = contract and read_suite(contract), None
    if needs_every_row(contract, settings.suite):
        whole = read_table(source, settings, schema)
    batches = read_batches(source, settings, schema, SAMPLE_ROWS) if whole is None else [whole]
    profile = profile_batches(batches)
    table = profile.sample
    problem = validation = None
    found: tuple[Finding, ...] = ()
    if settings.target is not None:
        problem = build_problem(table, TargetSettings(target=settings.target))
        found = problem.findings
    elif schema is None:
        found = left_out_findings(unusable(table, table.frame, ()))
    found = profile.renumbered(found)
    if contract or settings.suite:
        held = table if whole is None else whole
        validation = hold_to(contract or {"expectations": []}, held, used, settings.suite)
        found += profile.renumbered(validation.findings) if whole is None else validation.findings
    told = {(each.code, column) for each in found for column in each.columns}
    reading = [each for each in table.findings if (each.code, *each.columns) not in told]
    hidden = frozenset(table.frame.columns.difference(list(schema.columns)) if schema else ())
    return Check(profile, problem, validation, (*reading, *found), hidden)
