"""Learn a table's contract, and hold a batch to one."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from outfold.adapters.validation.contract import Validation, hold_to
from outfold.adapters.validation.expecting import Suite
from outfold.adapters.validation.learning import learn_contract
from outfold.data.table import Table
from outfold_tasks.stage import stage


@stage("Learning the contract")
def draw_up_contract(
    table: Table, target: str | None, dropped: Collection[str], suite: Path | None = None
) -> Validation:
    """The result's `suite`, the user's own expectations included, is what a model stores."""
    validation = hold_to(learn_contract(table, target, dropped), table, table.frame.columns, suite)
    return replace(validation, is_training=True)


@stage("Checking the contract")
def validate(
    contract: Suite, table: Table, used: Collection[str], suite: Path | None = None
) -> Validation:
    return hold_to(contract, table, used, suite)
