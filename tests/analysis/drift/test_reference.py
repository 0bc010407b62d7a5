"""The reference's synthetic records keep what the tests of drift need."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from analysis.drift.made_up import CLASS, NUMBER, amounts, answers, fit, panel, series, table

from outfold.analysis.drift.binning import Distortion, rank_scores
from outfold.analysis.drift.design_effect import RowDependence
from outfold.analysis.drift.reference import build_reference
from outfold.analysis.monitoring.verdict import monitor_batch
from outfold.core.disclosure import consecutive_pools, rotated


def test_a_rotation_keeps_each_pools_mean_and_covariance():
    generator = np.random.default_rng(0)
    points, pools = generator.exponential(size=(47, 3)), consecutive_pools(47, 10)
    mixed = rotated(points, pools, generator)
    for pool in range(4):
        for statistic in (lambda x: x.mean(axis=0), lambda x: np.cov(x.T)):
            np.testing.assert_allclose(*(statistic(x[pools == pool]) for x in (points, mixed)))
    assert not np.isclose(mixed, points).any()


@pytest.mark.parametrize(("target", "labels"), [(NUMBER, amounts), (CLASS, answers)])
def test_each_columns_values_and_the_loss_are_kept(target, labels):
    source = table(1000, 0)
    y = labels(source, 0)
    source.loc[::7, "x1"] = np.nan
    trained = fit(source, y, target)
    reference = build_reference(trained, {})
    real = reference.records.encode(source)
    np.testing.assert_array_equal(np.sort(reference.records.codes, axis=0), np.sort(real, axis=0))
    drawn = target.row_losses(reference.y, reference.held_out)
    assert drawn.mean() == pytest.approx(target.row_losses(y, trained.held_out).mean(), rel=0.01)
    assert reference.y.mean() == pytest.approx(y.mean(), abs=0.005)


@pytest.mark.parametrize("grouped", [False, True])
def test_dependent_rows_count_for_as_little_as_before(grouped):
    source = panel(100, 1) if grouped else series(2000, 0)
    y = (source["x0"] + source.pop("x3")).to_numpy()
    trained = fit(source, y, NUMBER, **({"group": "person"} if grouped else {}))
    reference = build_reference(trained, {})
    dependence = RowDependence(reference.units) if grouped else RowDependence(duration_ratio=4)

    def factors(codes, errors):
        scores = np.column_stack([rank_scores(codes), errors])
        return np.array([dependence.expected_factor(column, 500) for column in scores.T])

    real = factors(reference.records.encode(source), y - trained.held_out[:, 0])
    assert real.min() > 5
    drawn = factors(reference.records.codes, reference.y - reference.held_out[:, 0])
    np.testing.assert_allclose(drawn[:-1], real[:-1], rtol=0.25)
    # The errors come from elsewhere in the table, so their estimate varies as a new sample's does.
    assert 0.75 * real[-1] < drawn[-1] < 2 * real[-1]


def tangled(rows, seed):
    """Relations that shuffling weakens, the more so as a series has it pool rows by time."""
    generator = np.random.default_rng(seed)
    frame = table(rows, seed, 30)
    angle = generator.uniform(0, 2 * np.pi, rows)
    flag = generator.random(rows) < 0.05
    twin = np.where(generator.random(rows) < 0.05, generator.random(rows) < 0.5, flag)
    return frame.assign(
        x2=series(rows, seed)["x0"],
        angle=angle,
        across=np.cos(angle),
        up=np.sin(2 * angle),
        flag=flag * 1.0,
        twin=twin * 1.0,
    )


def test_the_joint_tests_allow_for_the_shuffling_and_still_find_a_change():
    source, batch = tangled(4000, 0), tangled(4000, 1)
    trained = fit(source, amounts(source, 0), NUMBER)
    reference = build_reference(trained, {})

    def compared(reference, batch):
        return monitor_batch(reference, trained.ensemble, NUMBER, batch).comparison

    naive = replace(reference, records=replace(reference.records, distortion=Distortion()))
    assert compared(naive, batch).shifted and not compared(reference, batch).shifted
    assert {*compared(reference, batch.assign(x1=-batch["x1"])).drifted} == {"x0", "x1"}


def test_the_classifier_finds_levels_that_are_paired_anew():
    def paired(rows, seed, step):
        frame = table(rows, seed)
        return frame.assign(shop=pd.Categorical(((frame["kind"].cat.codes + step) % 3).astype(str)))

    source = paired(1500, 0, 0)
    trained = fit(source, amounts(source, 0), NUMBER)
    reference = build_reference(trained, {})
    found = [monitor_batch(reference, trained.ensemble, NUMBER, paired(800, 1, s)) for s in (0, 1)]
    assert [each.comparison.separated for each in found] == [False, True]


def test_copied_rows_on_both_sides_are_no_drift():
    source, batch = (table(rows, rows).take(np.arange(8 * rows) // 8) for rows in (200, 70))
    trained = fit(source.reset_index(drop=True), amounts(source[::8], 0).repeat(8), NUMBER)
    batch = batch.sample(frac=1, random_state=0)
    found = monitor_batch(build_reference(trained, {}), trained.ensemble, NUMBER, batch)
    assert found.verdict == "none"


def test_a_persons_records_do_not_carry_that_persons_errors():
    source = panel(80, 1, 50)
    person = (source["person"] % 1000).astype(int)
    own = np.random.default_rng(9).normal(size=80)
    trained = fit(source, amounts(source, 0) + 3 * own[person], NUMBER, group="person")
    reference = build_reference(trained, {})
    errors = pd.Series(reference.y - reference.held_out[:, 0]).groupby(person).mean()
    assert errors.std() > 2 and abs(np.corrcoef(errors, own)[0, 1]) < 3 / np.sqrt(80)


def test_a_file_sorted_by_its_target_leaves_no_trace_of_that_order():
    source = table(600, 0)
    y = amounts(source, 0)
    trained = fit(source.take(np.argsort(y)).reset_index(drop=True), np.sort(y), NUMBER)
    assert (
        abs(np.corrcoef(build_reference(trained, {}).held_out[:, 0], np.arange(600))[0, 1]) < 0.15
    )
