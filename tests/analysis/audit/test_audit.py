import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from fairlearn import metrics as fair
from scipy.special import expit
from sklearn import metrics
from statsmodels.stats.multitest import multipletests

from outfold.analysis.audit.groups import audit_groups
from outfold.analysis.audit.run import audit
from outfold.core.problem import Target
from outfold.report.chapters.audit import audit_chapter
from outfold.report.page import render_page

BINARY = Target("y", "binary", ("no", "yes"), 1)


def rows(seed, count=900, size=1, gap=0.0):
    """People of `size` rows each, who share their group and much of their luck."""
    random, units = np.random.default_rng(seed), np.arange(count) // size
    group = random.choice(["a", "b", "c"], count, p=[0.5, 0.4, 0.1])[units]
    margin, luck = random.normal(size=count)[units], random.logistic(size=count)[units]
    y = (margin + gap * (group == "b") + luck + 0.3 * random.normal(size=count) > 0).astype(float)
    return (
        pd.Series(group),
        y,
        expit(np.outer(margin, [-1, 1])),
        random.uniform(0.2, 3, count),
        units,
    )


def audited(group, y, predictions, weights, units, target=BINARY):
    return audit({"g": group}, target, y, predictions, predictions.argmax(axis=1), weights, units)


def raised(found):
    return {each.code for each in found.findings if each.raised}


@pytest.mark.parametrize("weighted", [False, True])
def test_the_rates_agree_with_fairlearn(weighted):
    group, y, predictions, weights, units = rows(0, gap=1)
    weights = weights if weighted else np.ones(len(y))
    functions = {
        "selection_rate": fair.selection_rate,
        "true_positive_rate": fair.true_positive_rate,
        "false_positive_rate": fair.false_positive_rate,
        "precision": metrics.precision_score,
        "error_rate": metrics.zero_one_loss,
    }
    theirs = fair.MetricFrame(
        metrics=functions,
        y_true=y.astype(int),
        y_pred=predictions.argmax(axis=1),
        sensitive_features=group,
        sample_params={name: {"sample_weight": weights} for name in functions},
    )
    found = audited(group, y, predictions, weights, units)
    ours = found.table.pivot(index="group", columns="measure", values="value")
    np.testing.assert_allclose(ours[list(functions)], theirs.by_group, rtol=1e-12)
    logged = audit_chapter(found, "held-out rows").metrics
    for name, difference in theirs.difference().items():
        assert logged[f"audit/{name}_difference"] == pytest.approx(difference)


def test_intervals_and_holms_correction_agree_with_statsmodels():
    group, y, predictions, weights, units = rows(1, size=6, gap=1)
    table, own = audited(group, y, predictions, weights, units).table, group == "b"
    fit = sm.WLS((predictions[:, 1] - y)[own], np.ones(own.sum()), weights[own]).fit(
        cov_type="cluster", cov_kwds={"groups": units[own]}, use_t=True
    )
    ours = table.query("group == 'b' and measure == 'calibration'")[["low", "high"]]
    np.testing.assert_allclose(ours, fit.conf_int())
    tested = table.dropna(subset="p_value")
    expected = multipletests(tested["p_value"], method="holm")[1]
    np.testing.assert_allclose(tested["adjusted_p_value"], expected)


def test_false_alarms_are_rare_with_grouped_rows_and_a_real_gap_is_found():
    null = [rows(seed, size=6) for seed in range(40)]
    assert sum(bool(raised(audited(*each))) for each in null) <= 4
    # The same rows taken as independent would raise many.
    assert sum(bool(raised(audited(*each[:4], np.arange(900)))) for each in null[:10]) >= 5
    assert sum(raised(audited(*rows(seed, gap=1))) == {"error_gap"} for seed in range(10)) >= 8


def test_without_labels_only_the_decisions_are_audited():
    group, y, predictions, weights, units = rows(2)
    predictions[group == "c"] = [0.9, 0.1]
    found = audited(group, y * np.nan, predictions, weights, units)
    assert set(found.table["measure"]) == {"selection_rate"}
    assert [each.status for each in found.findings] == ["not_run", "warned"]
    assert "0% for 'c'" in found.findings[1].message


def test_counts_are_audited_as_actual_over_expected():
    group, _, _, years, units = rows(3, 3000)
    counts = np.random.default_rng(0).poisson(years * np.where(group == "b", 0.6, 0.4))
    target = Target("y", "poisson", non_negative=True, exposure="years")
    found = audited(group, counts / years, np.full((3000, 1), 0.4), years, units, target)
    (ratio,) = found.table.query("group == 'b' and measure == 'actual_over_expected'")["value"]
    assert ratio == pytest.approx(counts[group == "b"].sum() / (0.4 * years[group == "b"].sum()))
    assert raised(found) == {"error_gap"}


def test_a_group_that_claims_more_is_no_error_gap_if_its_rate_is_right():
    group, _, _, years, units = rows(3, 3000)
    rate = np.where(group == "b", 0.3, 0.05)
    counts = np.random.default_rng(0).poisson(years * rate)
    target = Target("y", "poisson", non_negative=True, exposure="years")
    found = audited(group, counts / years, rate[:, None], years, units, target)
    assert raised(found) == {"selection_gap"}


def test_each_of_three_classes_has_its_rates():
    group, _, _, weights, units = rows(4)
    random = np.random.default_rng(0)
    y, predictions = random.integers(3, size=900), random.dirichlet([1, 1, 1], 900)
    target = Target("y", "multiclass", ("u", "v", "<w>"))
    found, own = audited(group, y * 1.0, predictions, weights, units, target), group == "a"
    expected = metrics.recall_score(
        y[own], predictions[own].argmax(axis=1), average=None, sample_weight=weights[own]
    )
    ours = found.table.query("group == 'a' and measure == 'true_positive_rate'")["value"]
    np.testing.assert_allclose(ours, expected)
    assert "Class &lt;w&gt; by g" in render_page("", [audit_chapter(found, "held-out rows")])


def test_numbers_are_binned_missing_is_a_group_and_rare_levels_are_pooled():
    units, random = np.arange(1000), np.random.default_rng(0)
    age = pd.Series(random.integers(20, 70, 1000), dtype=float).mask(units < 30)
    names, codes = audit_groups(age, units)
    assert (names[0], names[1], names[-1]) == ("under 30", "30 to under 40", "(missing)")
    assert set(age[codes == 1]) == set(range(30, 40)) and (codes[:30] == len(names) - 1).all()
    spend = pd.Series(random.lognormal(3, 1, 1000) * (units < 200))
    assert np.bincount(audit_groups(spend, units)[1]).max() < 850

    words = pd.Series(["common"] * 900 + ["one person"] * 60 + [f"rare {n}" for n in range(40)])
    names, codes = audit_groups(words, np.where(words == "one person", -1, units))
    assert names == ["common", "(other)"] and np.bincount(codes).tolist() == [900, 100]
