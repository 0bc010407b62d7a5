"""The steps that related tables add to the train flow. Without any, each does nothing."""

from dataclasses import replace

from outfold.analysis.assessment.choose_folds import FoldPlan
from outfold.analysis.leakage.detection import LeakageResult
from outfold.analysis.related.contracts import with_related_contracts
from outfold.analysis.related.folds import following_as_of
from outfold.analysis.related.leakage import known_beforehand
from outfold.core.errors import InputError, listing
from outfold.core.problem import Problem
from outfold.core.settings.learn import FoldSettings
from outfold.core.settings.runs import TrainSettings
from outfold.data.names import fold
from outfold.data.table import Table
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Chapter
from outfold.serving.model import Model
from outfold_tasks.folds import check_leakage
from outfold_tasks.related import check_related_leakage, join_against, join_related, rank_related


class RelatedSteps:
    def __init__(self, table: Table, settings: TrainSettings, earlier: Model | None) -> None:
        if earlier and (absent := earlier.related.links.keys() - settings.related.keys()):
            raise InputError(
                f"The model to refit has the related tables {listing(sorted(absent))}. Give its "
                "block of related again, or leave out refit."
            )
        self._settings, self._candidates = settings, None
        # With a column for each candidate feature.
        self.table = table
        if settings.related:
            self._candidates, self._samples = join_related(table, settings)
            self.table, inputs = self._candidates.table, self._candidates.related.inputs
            constrained = {*map(fold, (*settings.increasing, *settings.decreasing))}
            if both := [name for name in inputs if fold(name) in constrained]:
                raise InputError(
                    f"Related rows are found by {both[0]!r}, so predictions cannot be monotone in "
                    "it. Leave it out of increasing and decreasing."
                )

    def marked(self, problem: Problem) -> Problem:
        return (
            self._candidates.marked(problem, self._settings.keep) if self._candidates else problem
        )

    def for_folds(self, problem: Problem) -> tuple[Problem, FoldSettings]:
        folds = self._settings.part(FoldSettings)
        return (
            following_as_of(problem, folds, self._candidates)
            if self._candidates
            else (problem, folds)
        )

    def check_leakage(self, plan: FoldPlan) -> LeakageResult:
        keep, seed = self._settings.keep, self._settings.seed
        if not self._candidates:
            return check_leakage(plan, keep, seed)
        keep += tuple(known_beforehand(self._candidates, self._settings.related))
        leaks = check_leakage(plan, keep, seed)
        return check_related_leakage(leaks, plan, self._candidates, keep, seed)

    def joined(self, batch: Table) -> Table:
        return join_against(batch, self._candidates, self._settings) if self._candidates else batch

    def delivered(self, model: Model, trained: TrainingResult) -> tuple[Model, list[Chapter]]:
        """The model with the definitions of the features that it uses, and their chapter."""
        if not self._candidates:
            return model, []
        used = model.usable_columns
        related, formats = self._candidates.related.select(used), self.table.schema.columns
        # Other keys are compared as they are written, and their format would list them.
        timed = [n for n in related.inputs if n == related.as_of or formats[n].type == "datetime"]
        stored = (n for n, f in model.schema.columns.items() if not f.related or n in used)
        schema = self.table.schema.select([*stored, *timed])
        contract = with_related_contracts(model.contract or {}, related, self._samples)
        chapter = rank_related(trained.single_valued(), self._candidates, used, self._settings.seed)
        return replace(model, schema=schema, contract=contract, related=related), [chapter]
