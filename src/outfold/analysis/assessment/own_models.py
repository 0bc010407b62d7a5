"""The user's own models against Outfold's, in a paired bootstrap of the out-of-fold predictions.

Outfold's ensemble is chosen again on each resample, and both are scored on the rows that it left
out, so that the search earns no advantage from having seen the folds.
"""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal, Self

import numpy as np
from scipy.special import stdtrit

from outfold.analysis.single_feature_score import single_feature_scores
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.metrics import Metric
from outfold.core.problem import Problem
from outfold.core.rounding import metric_label, number, percent
from outfold.core.stats import sample_positions
from outfold.learn.models.own.fitted import OwnFit
from outfold.learn.models.own.fitting import OWN
from outfold.learn.search.bias_correction import OUT_OF_BAG_SPREAD, resample_count, score_blend
from outfold.learn.search.out_of_fold import ALL, Blend, CandidateResult, OutOfFoldPredictions
from outfold.learn.threads import one_thread
from outfold.learn.training import SearchResult

# An identifier that explains this share of the target's variance shows the order of the file.
_LEAKING_SHARE = 0.1
_PROBED_ROWS = 2000  # enough to show that share, and whether a model responds to a column


@dataclass(frozen=True)
class OwnComparison:
    model: str
    metric: str
    value: float
    # The ensemble of Outfold's candidates alone, corrected for selection.
    outfold: float
    # `outfold` less `value`, with its 95% interval.
    difference: float
    low: float
    high: float
    better: Literal["own", "outfold", "neither"]

    @classmethod
    def of(cls, model: str, metric: Metric, value: float, outfold: float, reach: float) -> Self:
        """`reach` is half the width of the difference's interval."""
        gap, reach = float(outfold - value), float(reach)
        better: Literal["own", "outfold", "neither"] = "neither"
        if abs(gap) > reach:
            better = "outfold" if (gap > 0) == metric.higher_is_better else "own"
        scores = float(value), float(outfold)
        return cls(model, metric.name, *scores, gap, gap - reach, gap + reach, better)

    @property
    def sentence(self) -> str:
        outcome = {
            "own": "yours is better",
            "outfold": "Outfold's is better",
            "neither": "a paired test cannot tell them apart",
        }[self.better]
        return (
            f"Your model {self.model} has {metric_label(self.metric)} {number(self.value)}, and "
            f"Outfold's ensemble without it {number(self.outfold)}: {outcome} (difference "
            f"{number(self.difference, 2)}, 95% interval {number(self.low, 2)} to "
            f"{number(self.high, 2)})."
        )

    @property
    def finding(self) -> Finding:
        return Finding("own_model", "passed", self.sentence, value=self.difference)


@one_thread()
def compare_own(found: SearchResult) -> list[OwnComparison]:
    oof = found.out_of_fold
    is_own = np.array([result.candidate.family == OWN.name for result in oof.results])
    if oof.recipe is not None or is_own.all() or not is_own.any():
        return []
    own, others = np.flatnonzero(is_own).tolist(), list(compress(oof.results, ~is_own))
    ours = OutOfFoldPredictions(oof.context, others, oof.metric, oof.fewest_features)
    units = np.unique(found.folds.units[found.sample][oof.scored], return_inverse=True)[1]
    count, random = units.max() + 1, np.random.default_rng(oof.context.seed)

    def blends(draws: Floats) -> list[Blend]:
        alone = (oof.with_threshold(oof.alone(at, 0), draws * oof.weights) for at in own)
        return [ours.choose(draws), *alone]

    def scores_of(blends: list[Blend], rows: Ints | slice) -> Floats:
        pairs = zip([ours, *[oof] * len(own)], blends, strict=True)
        return np.array([score_blend(*pair, [oof.metric], rows)[0] for pair in pairs])

    chosen, again, optimism = blends(np.ones(len(units))), [], []
    for _ in range(resample_count(oof)):
        draws = np.bincount(random.integers(count, size=count), minlength=count)[units]
        unseen = np.flatnonzero((draws == 0) & (oof.weights > 0))
        if len(unseen) and (draws * oof.weights).any():
            again.append(scores_of(blends(draws), unseen))
            optimism.append(again[-1] - scores_of(chosen, unseen))
    scores, bias = (
        np.ma.masked_invalid(np.reshape(a, (-1, len(chosen)))) for a in (again, optimism)
    )
    outfold, *values = scores_of(chosen, ALL) + bias.mean(axis=0).filled(0)
    errors = (scores[:, :1] - scores[:, 1:]).std(axis=0, ddof=1).filled(np.inf) / OUT_OF_BAG_SPREAD
    reaches = stdtrit(max(count - 1, 1), 0.975) * errors
    return [
        OwnComparison.of(oof.results[at].candidate.name, oof.metric, value, outfold, reach)
        for at, value, reach in zip(own, values, reaches, strict=True)
    ]


def own_findings(found: SearchResult, blend: Blend) -> list[Finding]:
    """How each of the user's models had to be fitted, and what it brings into the model folder."""
    findings = []
    for result, weight in zip(found.out_of_fold.results, blend.weights, strict=True):
        if result.candidate.family != OWN.name:
            continue
        name, fit = result.candidate.name, _pilot_fit(result)
        findings += [Finding("own_model_fit", "warned", f"{name}: {text}") for text in fit.caveats]
        findings += _left_out_columns(name, fit, found.problem)
        if weight and fit.holds_rows:
            message = (
                f"The model folder holds training rows or their targets, because {name} keeps "
                "them as neighbours, support vectors, leaves of one or two rows or the like. Share "
                "it only with those who may see the data, or leave that model out of --models."
            )
            findings.append(Finding("holds_rows", "warned", message))
        if weight and (code := fit.stored.code):
            flags = " ".join(f"--trust {each}" for each in code)
            message = (
                f"{name} runs your own code. To load the model in another process, add {flags}."
            )
            if "__main__" in code:
                message += " That process must define the same code. Better, put it in a module."
            findings.append(Finding("own_code", "warned", message))
    return findings


def _pilot_fit(result: CandidateResult) -> OwnFit:
    stages = result.folds[0].fit
    assert stages and isinstance(fit := stages.members[0].fitted, OwnFit)
    return fit


def _left_out_columns(name: str, fit: OwnFit, problem: Problem) -> list[Finding]:
    """The check for leaks covered the features alone."""
    asked = [column for column in fit.columns if column not in problem.features]
    if not asked:
        return []
    sample = problem.take(sample_positions(len(problem), _PROBED_ROWS, 0)).with_features(asked)
    rows = sample.features
    expected = fit.predict(rows)
    used = [
        column
        for column in asked
        if not np.allclose(fit.predict(rows.assign(**{column: rows[column].array[::-1]})), expected)
    ]
    message = (
        f"{name} asks for {listing(asked)}, which Outfold's own models leave out. If it joins the "
        "ensemble, a table to predict must have them too."
    )
    findings = [Finding("own_model_fit", "warned" if used else "passed", message, tuple(asked))]
    for column, share in single_feature_scores(replace(sample, features=rows[used])).items():
        if share >= _LEAKING_SHARE:
            message = (
                f"{name} learns from the identifier {column!r}, which alone explains "
                f"{percent(share)} of the target's variance. That will not hold for new rows, so "
                "take it out of the model. Until then the model is not registered."
            )
            findings.append(Finding("leak", "warned", message, (str(column),), value=share))
    return findings
