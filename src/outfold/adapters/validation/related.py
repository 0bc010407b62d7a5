"""Join a later batch to a model's related tables, and hold each of those to its contract."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from outfold.adapters.run.inputs import resolve
from outfold.adapters.validation.contract import validate_table
from outfold.analysis.related.contracts import Samples, related_contracts
from outfold.core.findings import Finding
from outfold.core.settings.base import Settings
from outfold.core.settings.related import RelatedSettings
from outfold.data.related.joiner import Joiner
from outfold.data.related.loading import about_table
from outfold.data.table import Table
from outfold.serving.model import Model


@dataclass
class CheckedJoin:
    joiner: Joiner
    # They are there once the block has ended.
    findings: list[Finding] = field(default_factory=list)

    def __call__(self, table: Table) -> Table:
        return self.joiner(table)


@contextmanager
def checked_join(model: Model, settings: Settings) -> Iterator[CheckedJoin]:
    """For a model without related tables, the join changes nothing and finds nothing."""
    samples = Samples()
    with model.joiner(settings.part(RelatedSettings), resolve, samples) as joiner:
        yield (join := CheckedJoin(joiner))
    join.findings += joiner.findings
    for name, contract in related_contracts(model.contract).items():
        if (sample := samples.tables.get(name)) is not None:
            validation = validate_table(contract, sample, sample.frame.columns)
            join.findings += [about_table(name, finding) for finding in validation.findings]
