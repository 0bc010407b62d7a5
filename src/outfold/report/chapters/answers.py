"""The opening answers of train and forecast: what each result is for, and how it was measured."""

from collections.abc import Collection, Sequence

from outfold.core.answer import USABLE, Answer, answer_from
from outfold.data.notes import counted
from outfold.data.table import Table
from outfold.learn.forecasting.run import Forecast
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Chapter
from outfold.report.chapters.folds import scope_of

_MAX_NAMED = 4  # members of an ensemble; the leaderboard has the rest


def training_answer(
    chapters: Sequence[Chapter], trained: TrainingResult, table: Table, blocking: Collection[str]
) -> Chapter:
    problem, ensemble = trained.problem, trained.ensemble
    members = sorted(ensemble.recipe.members, key=lambda member: -member.weight)
    told = {key: value for chapter in chapters for key, value in chapter.summary.items()}
    basis = (
        f"The model is {_model([member.candidate.name for member in members])}. It predicts "
        f"{problem.target.name!r} from {counted(len(ensemble.columns), 'feature')}, was trained on "
        f"{counted(len(problem), 'row')} of {_name(table)}, and was scored by {told['validation']}."
    )
    if told.get("importance"):
        basis += " Features are ranked by permutation importance."
    return _chapter(chapters, f"It is for {scope_of(trained.folds)}.", basis, blocking)


def untrained_answer(chapters: Sequence[Chapter], table: Table) -> Chapter:
    """For a table that broke the user's own expectations."""
    findings = [finding for chapter in chapters for finding in chapter.findings]
    broken = [finding for finding in findings if finding.status == "failed"]
    reason = f"None was trained, as {_name(table)} failed {counted(len(broken), 'check')}."
    return Chapter("models", "Answer", answer=Answer(USABLE, "no", reason))


def forecast_answer(
    chapters: Sequence[Chapter], forecast: Forecast, table: Table, blocking: Collection[str]
) -> Chapter:
    series, panel = forecast.series, forecast.series.panel
    members = forecast.leaderboard.query("weight > 0").sort_values("weight", ascending=False)
    ahead = counted(panel.horizon, panel.frequency.name)
    scope = f"It is for {series.target!r} up to {ahead} ahead, if the past pattern goes on."
    backtests = counted(len(forecast.scored), "rolling-origin backtest")
    basis = (
        f"The model is {_model(list(members['model']))}. It was fitted to "
        f"{len(panel.values):,} series of {_name(table)}, and scored by {backtests} "
        "(time series cross-validation)."
    )
    return _chapter(chapters, scope, basis, blocking, "Can this forecast be used?")


def _chapter(
    chapters: Sequence[Chapter],
    scope: str,
    basis: str,
    blocking: Collection[str],
    question: str = USABLE,
) -> Chapter:
    findings = [finding for chapter in chapters for finding in chapter.findings]
    answer = answer_from(findings, scope, basis, blocking, question)
    return Chapter("models", "Answer", answer=answer)


def _model(members: Sequence[str]) -> str:
    if len(members) < 2:
        return repr(members[0]) if members else "a constant"
    named = list(members[:_MAX_NAMED])
    named += [f"{len(members) - _MAX_NAMED} more"] * (len(members) > _MAX_NAMED)
    return f"a weighted ensemble of {', '.join(named[:-1])} and {named[-1]}"


def _name(table: Table) -> str:
    return "the table" if table.source == "DataFrame" else table.name
