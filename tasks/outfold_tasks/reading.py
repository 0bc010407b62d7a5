"""Read a table, and say what is to be learnt from it."""

from collections.abc import Iterable

from outfold.adapters.run.inputs import read_source
from outfold.core.problem import Problem
from outfold.core.settings.data import ReadSettings, TargetSettings
from outfold.data.schema import Schema
from outfold.data.table import Table
from outfold.data.targets import build_problem
from outfold_tasks.stage import stage


@stage("Reading the table", retry=True)
def read(source: str, settings: ReadSettings, schema: Schema | None = None) -> Table:
    return read_source(source, settings, schema)


@stage("Reading the future values", retry=True)
def read_future(source: str, settings: ReadSettings, schema: Schema) -> Table:
    return read_source(source, settings, schema)


@stage("Finding the target and the features")
def define_problem(table: Table, settings: TargetSettings, reserved: Iterable[str] = ()) -> Problem:
    return build_problem(table, settings, reserved)
