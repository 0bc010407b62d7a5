"""Target leakage detection: features that will not be known when a prediction is needed.

A recoding of the target is dropped. A feature that explains nearly all of the target alone, or is
a term of an exact formula for it, is a suspect. Suspects are reported if the probe model, a small
booster, does far worse without them. A "share" is a feature's leave-one-out R² with the target.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.analysis.leakage.follow_up import follow_up_findings
from outfold.analysis.leakage.shared_zeros import shared_zero_findings
from outfold.analysis.leakage.target_leakage import ROUNDING, find_recodings
from outfold.analysis.probe import (
    MAX_COLUMNS,
    ProbeLosses,
    probe_losses,
    score_name,
    splits_within,
    stratified_sample,
    with_features,
)
from outfold.analysis.single_feature_score import (
    centred_target,
    share_by_level,
    single_feature_scores,
)
from outfold.core.arrays import Floats
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.problem import Problem
from outfold.core.rounding import figure
from outfold.core.stats import correlation
from outfold.data.structure.columns import numbers_of
from outfold.learn.resampling.folds import Folds

MIN_ROWS = 20  # in fewer, some feature matches the target by chance
# The share of the target's variance that makes one column suspect. A flag, or a value that is
# only filled in for one outcome, needs less than a measurement: that is how leaks mostly look.
NUMBER_SHARE, CLASS_SHARE, FLAG_SHARE = 0.98, 0.95, 0.75
# A number with no more values than this is the code of a category, such as a grade or a status.
MAX_CODES = 12
# When more columns than this are suspect, the task is easy rather than leaky.
MAX_SUSPECTS = 6
MAX_TERMS = 4  # a formula of more columns is rather the relation to be learnt
# Without the suspects, the absolute error or the log loss must grow by this factor.
ERROR_WORSE_BY, LOSS_WORSE_BY = 1.5, 2
# The task is an easy one if the best other feature leaves under this multiple of the suspect's
# unexplained variance or, for classes, explains this share.
NEXT_BEST_LEAVES, NEXT_BEST_SHARE = 10, 0.85
# Above this squared rank correlation with time, the target shares its order with any trend.
TRENDING = 0.9


@dataclass(frozen=True)
class LeakageResult:
    # Without the recodings of the target. Suspects stay, for the user to judge.
    problem: Problem
    findings: tuple[Finding, ...]
    # The share of the target's variance that each feature explains alone, highest first.
    shares: dict[str, float]
    suspects: tuple[str, ...] = ()
    # The probe model's log loss or RMSE.
    score_with: float | None = None
    score_without: float | None = None


def detect_leakage(
    problem: Problem, folds: Folds, keep: Collection[str] = (), seed: int = 0
) -> LeakageResult:
    found = _detect_by_strength(problem, folds, keep, seed)
    # The first is for classes and the second for numbers, so there is one at most.
    patterns = follow_up_findings(found.problem, keep) + shared_zero_findings(found.problem, keep)
    if not patterns:
        return found
    named = patterns[0].columns
    # The other finding stays if it names further suspects.
    others = (f for f in found.findings if f.code != "leak" or set(f.columns) - set(named))
    suspects = tuple(dict.fromkeys(named + found.suspects))
    return replace(found, findings=(*patterns, *others), suspects=suspects)


def _detect_by_strength(
    problem: Problem, folds: Folds, keep: Collection[str], seed: int
) -> LeakageResult:
    spared = {*keep, *filter(None, (folds.column, folds.second_column))}
    trending = (
        folds.kind == "time" and _squared_correlation(folds.units, problem.y, ranks=True) > TRENDING
    )
    recoded = find_recodings(problem, spared, by_order=not trending)
    findings: tuple[Finding, ...] = ()
    # With nothing else to learn from, a recoding stays and is named as a suspect.
    if 0 < len(recoded) < problem.features.shape[1]:
        problem = problem.without(dict.fromkeys(recoded, "recoding of the target"))
        findings, recoded = (_recoded_finding(recoded),), []

    positions, sample = stratified_sample(problem, seed)
    splits = splits_within(folds.splits, positions, len(problem))[-3:]
    if len(sample) < MIN_ROWS or not splits or np.ptp(sample.y) == 0:
        reason = "There are too few rows to tell target leakage from chance."
        return LeakageResult(problem, (Finding("leak", "not_run", reason), *findings), {})

    shares = _shares(sample)
    terms = _formula_terms(sample)
    alone = [name for name, share in shares.items() if _is_suspect(sample, str(name), share)]
    if alone and folds.times is not None and not sample.target.classes:
        # In a slow series, the last value predicts as well, and that is known beforehand.
        ordered = problem.y[np.argsort(folds.times, kind="stable")]
        left = 1 - _squared_correlation(ordered[1:], ordered[:-1])
        alone = [name for name in alone if 1 - shares[name] < left / 2]
    if alone and sample.target.classes:
        # A column derived from a leak, such as a ratio, would hide it by standing in for it.
        alone += list(shares.index[shares >= max(shares[alone].max() - 0.1, FLAG_SHARE)])
    strong = list(dict.fromkeys(recoded + terms + alone))
    suspects = [name for name in strong if name not in spared]
    # A suspect that the user keeps must not stand in for one that they have not judged.
    rest = [name for name in shares.index if name not in strong][:MAX_COLUMNS]
    passed = LeakageResult(problem, (_passed_finding(shares, keep), *findings), shares.to_dict())
    if not suspects or len(set(alone)) > MAX_SUSPECTS or not (rest or recoded or terms):
        return passed

    full = probe_losses(with_features(sample, suspects + rest), splits, seed)
    reduced = probe_losses(with_features(sample, rest), splits, seed)
    exact = any(name in suspects for name in recoded + terms)
    if not exact and not _stands_out(full, reduced, shares[suspects], shares[rest].max()):
        return passed
    message = (
        f"Possible target leakage: {listing(suspects)} "
        f"{'predicts' if len(suspects) == 1 else 'predict'} the target suspiciously well. A small "
        f"gradient-boosted model's {score_name(problem.target)} is {figure(full.score())} with "
        f"{'it' if len(suspects) == 1 else 'them'}, and {figure(reduced.score())} without. "
        + (f"The target is an exact formula of {listing(terms)}. " if terms else "")
        + "Name each in --drop if it is known only after the outcome, or in --keep if it is "
        "known before. Until then the model is not registered."
    )
    finding = Finding("leak", "warned", message, tuple(suspects), value=reduced.score())
    return replace(
        passed,
        findings=(finding, *findings),
        suspects=tuple(suspects),
        score_with=full.score(),
        score_without=reduced.score(),
    )


def _squared_correlation(first: Floats, second: Floats, ranks: bool = False) -> float:
    """On a systematic sample of the rows that have both values."""
    step = max(len(first) // 20_000, 1)
    return correlation(first[::step], second[::step], ranks) ** 2


def _shares(sample: Problem) -> pd.Series:
    shares = single_feature_scores(sample)
    if not sample.target.classes:
        # Neighbours say little in a long tail, where a straight line may still fit closely.
        for name in shares.index[shares > 0.4][:MAX_COLUMNS]:
            values = numbers_of(sample.features[name])
            if (
                np.isnan(values).mean() < 0.1
                and _squared_correlation(values, sample.y, ranks=True) > 0.8
            ):
                shares[name] = max(shares[name], _squared_correlation(values, sample.y))
    return shares.sort_values(ascending=False, kind="stable")


def _is_suspect(sample: Problem, name: str, share: float) -> bool:
    if not sample.target.classes:
        return share >= NUMBER_SHARE
    column = sample.features[name]
    if share <= 0:
        return False
    # A few rows of a rare class match some column by luck.
    if len(sample) - np.bincount(sample.y).max() < 5:
        return False
    coded = isinstance(column.dtype, pd.CategoricalDtype) or column.nunique() <= MAX_CODES
    if share >= (FLAG_SHARE if coded else CLASS_SHARE):
        return True
    codes = pd.factorize(column)[0] + 1
    usual = codes == np.bincount(codes).argmax()
    target = centred_target(sample)
    return any(
        share_by_level(flag.astype(int), target) >= FLAG_SHARE for flag in (usual, codes == 0)
    )


def _formula_terms(sample: Problem) -> list[str]:
    """The few features of which the target is an exact sum, difference, product or ratio."""
    if sample.target.classes:
        return []
    numbers = sample.features.select_dtypes("float")
    numbers = numbers.loc[:, numbers.isna().mean() < 0.05].iloc[:, : min(len(sample) // 4, 200)]
    complete = numbers.notna().all(axis=1).to_numpy()
    numbers, y = numbers[complete], sample.y[complete]
    scales = [(numbers, y)]
    if (y > 0).all():
        scales.append((np.log(numbers.loc[:, (numbers > 0).all()]), np.log(y)))
    for columns, goal in scales:
        if columns.shape[1] < 2 or len(goal) < 3 * columns.shape[1]:
            continue
        design, goal = (columns - columns.mean()).to_numpy(), goal - goal.mean()
        slopes = np.round(np.linalg.lstsq(design, goal)[0])
        exact = np.sum((goal - design @ slopes) ** 2) < 100 * ROUNDING * (goal @ goal)
        if exact and np.abs(slopes).max() == 1 and 2 <= np.count_nonzero(slopes) <= MAX_TERMS:
            return list(columns.columns[slopes != 0])
    return []


def _stands_out(
    full: ProbeLosses, reduced: ProbeLosses, suspects: pd.Series, next_best: float
) -> bool:
    """Whether the other features fall far short, so that the task is not simply an easy one."""
    sample, rows, best = full.problem, full.scored, suspects.max()
    if not sample.target.classes:
        # Absolute errors, as a few extreme rows would swamp the squares in both fits.
        errors = [np.sqrt(trial.losses[rows]).mean() for trial in (full, reduced)]
        worse = errors[1] >= ERROR_WORSE_BY * errors[0]
        return worse and 1 - next_best >= NEXT_BEST_LEAVES * (1 - best)
    worse = reduced.score() >= LOSS_WORSE_BY * full.score()
    # A label that all but repeats the target is suspect even in an easy task.
    labels = sample.features[suspects.index[suspects >= CLASS_SHARE]]
    if (labels.nunique() <= sample.target.outputs + 1).any():
        return worse
    mix = np.bincount(sample.y, weights=sample.weights) / sample.weights.sum()
    entropy = -mix[mix > 0] @ np.log(mix[mix > 0])
    return worse and reduced.score() >= entropy / 3 and next_best < NEXT_BEST_SHARE


def _recoded_finding(names: list[str]) -> Finding:
    message = (
        f"Left out as the target in another form: {listing(names)}. "
        "If one is truly known before the outcome, name it in --keep."
    )
    return Finding("target_recoded", "warned", message, tuple(names))


def _passed_finding(shares: pd.Series, keep: Collection[str]) -> Finding:
    aside = ", apart from any named in --keep" if any(name in shares for name in keep) else ""
    return Finding("leak", "passed", f"No feature shows signs of target leakage{aside}.")
