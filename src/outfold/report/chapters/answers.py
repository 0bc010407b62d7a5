"""The opening answers of the flows: what each result is for, and how it was measured."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from outfold.analysis.diagnostics.result import Diagnosis
from outfold.analysis.mining.association.run import Associations
from outfold.analysis.mining.clustering.run import Clustering
from outfold.core.answer import USABLE, Answer, answer_from
from outfold.core.errors import listing
from outfold.core.problem import Problem
from outfold.data.notes import counted
from outfold.data.table import Table
from outfold.learn.forecasting.run import Forecast
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Chapter
from outfold.report.chapters.clusters import METHODS
from outfold.report.chapters.folds import scope_of

_MAX_NAMED = 4  # members of an ensemble; the leaderboard has the rest
# What each warning of `diagnose` is called in its answer: rows that are counted, and the others.
_FLAGGED = {
    "outlier": "outlier",
    "influential": "influential row",
    "mislabel": "possible label error",
}
_DEPARTURES = {
    "informative_gaps": "informative missingness",
    "nonlinearity": "nonlinearity",
    "lack_of_fit": "lack of fit",
    "unequal_variance": "heteroscedasticity",
    "serial_correlation": "autocorrelation",
    "collinearity": "collinearity",
}


def training_answer(
    chapters: Sequence[Chapter], trained: TrainingResult, table: Table, blocking: Collection[str]
) -> Chapter:
    problem, ensemble = trained.problem, trained.ensemble
    members = sorted(ensemble.recipe.members, key=lambda member: -member.weight)
    told = {key: value for chapter in chapters for key, value in chapter.summary.items()}
    rate = f", as a rate per unit of {problem.target.exposure!r}," * bool(problem.target.exposure)
    basis = (
        f"The model is {_model([member.candidate.name for member in members])}. It predicts "
        f"{problem.target.name!r}{rate} from {counted(len(ensemble.columns), 'feature')}, was "
        f"trained on {counted(len(problem), 'row')} of {_name(table)}, and was scored by "
        f"{told['validation']}."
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


def diagnosis_answer(
    chapters: Sequence[Chapter],
    diagnosis: Diagnosis,
    problem: Problem,
    table: Table,
    blocking: Collection[str],
) -> Chapter:
    findings = [finding for chapter in chapters for finding in chapter.findings]
    own = {each.code: each for each in findings if each.code in _FLAGGED | _DEPARTURES}
    raised = [code for code in own if own[code].raised]
    rows = [counted(diagnosis.counts[k], noun) for k, noun in _FLAGGED.items() if k in raised]
    departures = [name for code, name in _DEPARTURES.items() if code in raised]
    doubts = [f"Check {_joined(rows)}."] if rows else []
    doubts += [f"Allow for {_joined(departures)}."] if departures else []
    if skipped := [code for code in own if own[code].status == "not_run"]:
        doubts.append(f"Some checks could not run: {listing(skipped)}.")
    methods = ["robust outlier searches"] * bool(diagnosis.outliers)
    methods += ["the regression diagnostics of a GLM"] * bool(diagnosis.glms)
    methods += ["out-of-fold probabilities of the labels"] * bool(diagnosis.label_errors)
    basis = f"The target is {problem.target.name!r}, in {counted(len(problem), 'row')} of "
    basis += f"{_name(table)}." + (f" The checks used {_joined(methods)}." if methods else "")
    scope = " ".join(doubts) or "Its rows and the GLM's assumptions pass the checks."
    question = "Can this table be modelled as it is?"
    # The catalogue words its caveats for a model, and `scope` has named these findings already.
    rest = [each for each in findings if each.code not in own or each.code in blocking]
    answer = answer_from(rest, scope, basis, blocking, question)
    if doubts and answer.reply == "yes":
        answer = replace(answer, reply="with care", reason=scope)
    return Chapter("diagnostics", "Answer", answer=answer)


def cluster_answer(
    chapters: Sequence[Chapter], found: Clustering, table: Table, blocking: Collection[str]
) -> Chapter:
    tried = [found.chosen] if found.chosen else found.trials
    methods = _joined(list(dict.fromkeys(METHODS[trial.method] for trial in tried)))
    basis = (
        f"The {len(found.clusters):,} rows of {_name(table)} were clustered on "
        f"{counted(len(found.assigner.columns), 'column')} by {methods}, and the clusters were "
        "tested by subsampling and for dips in density."
    )
    scope = f"There are {found.k} clusters, which are stable and separated by lower density."
    stops = ("no_clusters", "weak_clusters", *blocking)
    return _chapter(chapters, scope, basis, stops, "Do the rows form real clusters?")


def rules_answer(
    chapters: Sequence[Chapter], found: Associations, table: Table, blocking: Collection[str]
) -> Chapter:
    settings, count = found.settings, len(found.rules.table)
    basis = (
        f"Frequent itemsets were mined from {len(found.baskets):,} baskets of {_name(table)}, at a "
        f"support of {settings.min_support:.3g} or more. Rules with a confidence of "
        f"{settings.min_confidence:.3g} or more were tested by Fisher's exact test, with a "
        "Bonferroni correction for the whole search. A rule shows that items go together, not that "
        "one causes another."
    )
    verb = "is" if count == 1 else "are"
    scope = f"{counted(count, 'association rule')} {verb} significant and not redundant."
    question = "Do any items go together more often than by chance?"
    return _chapter(chapters, scope, basis, ("no_rules", *blocking), question)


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
    return f"a weighted ensemble of {_joined(named)}"


def _joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def _name(table: Table) -> str:
    return "the table" if table.source == "DataFrame" else table.name
