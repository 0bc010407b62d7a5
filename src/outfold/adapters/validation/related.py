"""Join a later batch to a model's related tables, and hold each of those to its contract."""

from outfold.adapters.run.current import active_run
from outfold.adapters.run.inputs import resolve
from outfold.adapters.validation.contract import validate_table
from outfold.analysis.related.contracts import Samples, related_contracts
from outfold.core.findings import Finding
from outfold.core.settings.related import RelatedSettings
from outfold.core.settings.runs import LifecycleSettings
from outfold.data.related.joiner import Joiner, check_same_links
from outfold.data.related.loading import about_table
from outfold.serving.model import Model


class CheckedJoiner(Joiner):
    """For a model without related tables, it changes nothing and finds nothing."""

    def __init__(self, model: Model, settings: RelatedSettings) -> None:
        # A life cycle's settings are the challenger's, whose links may differ from the champion's.
        if not isinstance(settings, LifecycleSettings):
            check_same_links(model.related, settings)
        self._samples, self._contracts = Samples(), related_contracts(model.contract)
        super().__init__(model.related, settings, resolve, self._samples, model.inputs)

    def validated(self) -> tuple[Finding, ...]:
        """The findings about keys, and those of each table's contract."""
        findings = self.findings
        if run := active_run.get():
            run.related |= self._samples.tables
        for name, sample in self._samples.tables.items():
            if name in self._contracts:
                validation = validate_table(
                    self._contracts[name], sample.table, sample.frame.columns
                )
                findings += [about_table(name, finding) for finding in validation.findings]
        return tuple(findings)
