import numpy as np
import pandas as pd
import pytest
from analysis.assessment.simulated import finding, panel, plain, problem_of, series
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.spatial import cKDTree

from outfold.core.errors import InputError
from outfold.core.settings.learn import FoldSettings
from outfold.data.structure.times import as_times
from outfold.learn.resampling.kfold import grouped_folds, stratified_folds
from outfold.learn.resampling.plan import make_folds

KINDS = {
    "random": {},
    "group": {"group": "v"},
    "time": {"time": "year"},
    "group_time": {"group": "v", "time": "year"},
    "spatial": {"coordinates": ("a", "b")},
}


def fold_of_row(folds):
    fold = np.full(len(folds.units), -1)
    for number, (_, test) in enumerate(folds.splits):
        fold[test] = number
    return fold


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_repeatable_and_scores_no_row_twice(kind):
    problem = problem_of(panel())
    before = problem.features.copy()
    folds = make_folds(problem, FoldSettings(**KINDS[kind]))
    tested = np.concatenate([test for _, test in folds.splits])
    assert (folds.kind, len(folds.splits)) == (kind, 5)
    assert len(tested) == len(set(tested))
    assert all(not set(train) & set(test) for train, test in folds.splits)
    assert set(folds.units) == set(range(folds.units.max() + 1))
    again = make_folds(problem, FoldSettings(**KINDS[kind]))
    assert np.array_equal(fold_of_row(folds), fold_of_row(again))
    pd.testing.assert_frame_equal(problem.features, before)


@pytest.mark.parametrize("kind", ["group", "time", "group_time"])
def test_groups_stay_whole_and_the_future_stays_out(kind):
    frame = panel()
    for train, test in make_folds(problem_of(frame), FoldSettings(**KINDS[kind])).splits:
        assert ("group" in kind) == (not set(frame.v[train]) & set(frame.v[test]))
        assert ("time" in kind) == (frame.year[train].max() < frame.year[test].min())


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 4), min_size=10, max_size=80), st.integers(2, 8))
def test_each_class_is_spread_evenly(labels, count):
    y = np.array(labels)
    folds = stratified_folds(y, count, 0)
    for rows in [folds, *(folds[y == label] for label in set(labels))]:
        assert np.ptp(np.bincount(rows, minlength=count)) <= 1


def test_groups_of_a_rare_class_go_to_different_folds():
    groups = np.repeat(np.arange(40), np.arange(40) % 7 + 1)
    y = np.isin(groups, [3, 11, 12, 25, 38]).astype(int)
    folds = grouped_folds(groups, y, 5, 0)
    assert set(folds[y == 1]) == set(range(5))
    assert np.ptp(np.bincount(folds)) <= 7


def test_fewer_groups_than_folds_are_held_out_one_at_a_time():
    frame = plain(30).assign(site=["x"] * 25 + ["y"] * 4 + ["z"])
    folds = make_folds(problem_of(frame), FoldSettings(group="site"))
    assert sorted(len(test) for _, test in folds.splits) == [1, 4, 25]


def test_the_gap_is_in_days_and_undated_rows_are_in_no_fold():
    frame = series()
    frame.loc[[5, 300], "when"] = pd.NaT
    folds = make_folds(problem_of(frame), FoldSettings(time="when", gap=14))
    for train, test in folds.splits:
        assert (frame.when[test].min() - frame.when[train].max()).days == 15
        assert not {5, 300} & {*train, *test}
    assert finding(folds, "undated_rows").rows == (6, 301)


def test_areas_keep_scored_rows_away_from_training_rows():
    frame = plain(1000)
    places = frame[["a", "b"]].to_numpy()

    def distance(**named):
        splits = make_folds(problem_of(frame), FoldSettings(**named)).splits
        return np.mean([np.median(cKDTree(places[a]).query(places[b])[0]) for a, b in splits])

    assert distance(coordinates=("a", "b")) > 2 * distance()


@pytest.mark.parametrize(
    "labels",
    [
        ["2023-Q4", "2024-Q1", "2024-Q2"],
        ["Q4 2023", "Q1 2024", "Q2 2024"],
        ["2024M2", "2024M10", "2025M1"],
        ["2023-W52", "2024-W01", "2024-W10"],
        ["Dec 2023", "Jan 2024", "Feb 2024"],
        ["2023-12-31", "2024-01-02", "2024-02-01"],
        ["08", "9", "10"],
    ],
)
def test_periods_as_text_run_in_order_of_time(labels):
    times = as_times(pd.Series([*labels, None], dtype="category"))
    assert (np.diff(times[:3]) > 0).all() and np.isnan(times[3])


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"group": "yeer"}, "Did you mean 'year'"),
        ({"group": "y"}, "is the target"),
        ({"group": "same"}, "fewer than two groups"),
        ({"time": "word"}, "cannot be put in order of time"),
        ({"time": "same"}, "too few earlier rows"),
        ({"time": "year", "gap": 50}, "Shorten --gap"),
        ({"coordinates": ("a", "word")}, "'word' is not a number"),
    ],
)
def test_columns_that_cannot_make_folds_are_refused(named, message):
    with pytest.raises(InputError, match=message):
        make_folds(problem_of(panel().assign(same=1, word="x")), FoldSettings(**named))


@pytest.mark.parametrize(
    "named",
    [
        {"independent": True, "group": "v"},
        {"gap": 1},
        {"coordinates": ("a",)},
        {"group": "v", "time": "v"},
        {"time": "t", "coordinates": ("a", "b")},
    ],
)
def test_contradictory_settings_are_refused(named):
    with pytest.raises(ValidationError):
        FoldSettings(**named)


@pytest.mark.parametrize("copied", [400, 60])
@pytest.mark.parametrize("classes", [False, True])
def test_copies_share_a_fold(copied, classes):
    frame = plain().assign(y=lambda f: f.y > 0 if classes else f.y)
    folds = make_folds(problem_of(pd.concat([frame, frame[:copied]]), classes))
    fold = fold_of_row(folds)
    assert np.array_equal(fold[:copied], fold[400:])
    assert folds.units.max() + 1 == 400
    assert finding(folds, "copied_rows").rows[0] == 401


def test_copies_under_new_group_numbers_share_a_fold():
    frame = panel()
    problem = problem_of(pd.concat([frame, frame.assign(v=frame.v + 50_000)]))
    fold = fold_of_row(make_folds(problem.without({"v": ""}), FoldSettings(group="v")))
    assert np.array_equal(*np.split(fold, 2))


def few_categories(related):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(40, size=1500), "b": rng.integers(4, size=1500)})
    if related:
        frame = frame.assign(c=frame.a % 17, d=frame.a // 2)
    return frame.assign(y=rng.random(1500) < 0.2 + 0.15 * frame.b)


@pytest.mark.parametrize("related", [False, True])
def test_chance_repeats_are_left_to_random_folds(related):
    folds = make_folds(problem_of(few_categories(related), classes=True))
    assert folds.units.max() + 1 == 1500 and not folds.findings


def test_a_table_of_chance_repeats_pasted_twice_is_paired():
    folds = make_folds(problem_of(pd.concat([few_categories(False)] * 2), classes=True))
    assert set(np.bincount(folds.units)) == {2}
