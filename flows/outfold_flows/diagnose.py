"""Diagnostics at full depth, without the model search."""

from dataclasses import replace

from outfold.adapters.result import Result
from outfold.core.settings.analysis import InferenceSettings
from outfold.core.settings.data import ReadSettings, TargetSettings
from outfold.core.settings.learn import FoldSettings
from outfold.core.settings.runs import DiagnoseSettings
from outfold.report.chapters.answers import diagnosis_answer
from outfold.report.chapters.data import data_chapter
from outfold.report.chapters.diagnostics import diagnostics_chapters
from outfold.report.chapters.folds import folds_chapter
from outfold_flows.tracked import tracked_flow
from outfold_tasks.diagnostics import predict_held_out, run_diagnostics
from outfold_tasks.folds import choose_folds
from outfold_tasks.publishing import publish
from outfold_tasks.reading import define_problem, read


@tracked_flow
def diagnose(settings: DiagnoseSettings) -> Result:
    """Find outliers, influential rows, label errors, informative missingness and nonlinearity."""
    table = read(settings.data, settings.part(ReadSettings))
    problem = define_problem(table, settings.part(TargetSettings), settings.reserved)
    plan = choose_folds(problem, settings.part(FoldSettings), settings.keep)
    held_out = predict_held_out(plan.problem, plan.folds, settings.seed)
    inference = settings.part(InferenceSettings)
    diagnosis = run_diagnostics(plan.problem, plan.folds, inference, held_out, thorough=True)
    # The folds' verdict says where the score comes from, and this flow has no score.
    chapters = [data_chapter(table, plan.problem), replace(folds_chapter(plan), verdict=())]
    chapters += diagnostics_chapters(diagnosis)
    answer = diagnosis_answer(chapters, diagnosis, plan.problem, table, settings.fail_on)
    return publish([answer, *chapters], tables=[table])
