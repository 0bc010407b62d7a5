"""The contract of each related table, learnt from a sample and kept within the model's own."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from outfold.analysis.drift.sampling import Sample
from outfold.analysis.validation.learning import learn_contract
from outfold.analysis.validation.profile import profile_batches
from outfold.analysis.validation.suites import Suite, meta_of
from outfold.data.related.definitions import RelatedFeatures
from outfold.data.table import Table

# Where, in its `meta`, a model's contract keeps those of the related tables, by name.
RELATED = "related"


@dataclass
class Samples:
    """A `Watcher` that keeps a bounded sample of each table as it is loaded."""

    tables: dict[str, Sample] = field(default_factory=dict)

    def __call__(self, name: str, batches: Iterator[Table]) -> None:
        digest = hashlib.sha256()

        def digested(batch: Table) -> Table:
            digest.update(batch.fingerprint.encode())
            return batch

        profile = profile_batches(map(digested, batches))
        sample = replace(profile.sample, name=name, given={})
        self.tables[name] = Sample(sample, profile.rows, digest.hexdigest()[:32], set())


def with_related_contracts(suite: Suite, related: RelatedFeatures, samples: Samples) -> Suite:
    """Only the columns that the model reads have expectations."""
    contracts = {}
    for link in related.needed:
        sample, names = samples.tables[link.name].table, list(link.schema.columns)
        sample = replace(sample, frame=sample.frame[names], schema=sample.schema.select(names))
        contracts[link.name] = learn_contract(sample)
    # Listed, so that a joined batch is not said to have new columns.
    columns = [*suite["meta"]["columns"], *(feature.name for feature in related.features)]
    return suite | {"meta": suite["meta"] | {"columns": columns, RELATED: contracts}}


def related_contracts(suite: Suite | None) -> dict[str, Suite]:
    return dict(meta_of(suite or {}).get(RELATED) or {})
