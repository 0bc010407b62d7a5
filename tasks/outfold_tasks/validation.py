"""Learn a table's contract, and validate a batch against one."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from outfold.adapters.validation.contract import validate_table
from outfold.analysis.validation.learning import learn_contract
from outfold.analysis.validation.results import ValidationResult
from outfold.analysis.validation.suites import Suite
from outfold.data.table import Table
from outfold_tasks.stage import stage


@stage("Learning the contract")
def create_contract(
    table: Table, target: str | None, dropped: Collection[str], suite: Path | None = None
) -> ValidationResult:
    """The result's `suite`, the user's own expectations included, is what a model stores."""
    validation = validate_table(
        learn_contract(table, target, dropped), table, table.frame.columns, suite
    )
    return replace(validation, is_training=True)


@stage("Checking the contract")
def validate(
    contract: Suite, table: Table, used: Collection[str], suite: Path | None = None
) -> ValidationResult:
    return validate_table(contract, table, used, suite)
