"""A table's structure: the columns that may make its rows depend on each other.

No model is fitted here. Cross-validation tests each candidate with a probe model, and the drift
tests measure its design effect. Each detector has two rules, as the evidence differs: one for a
single table, and one for a batch beside its source, where new times and entities show themselves.
"""

from dataclasses import dataclass

from outfold.core.problem import Problem
from outfold.data.structure.entity_columns import EntityColumn, find_entity_columns
from outfold.data.structure.time_columns import TimeColumn, find_time_columns


@dataclass(frozen=True)
class TableStructure:
    # Both by name, the likeliest first.
    time_columns: dict[str, TimeColumn]
    entity_columns: dict[str, EntityColumn]


def find_structure(problem: Problem, most: int) -> TableStructure:
    """Up to `most` candidates of each kind, among the features and the columns set aside."""
    problem = problem.using(())  # a count of orders or their age only looks like either
    time_columns = find_time_columns(problem, most)
    return TableStructure(time_columns, find_entity_columns(problem, time_columns, most))
