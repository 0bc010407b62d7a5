import numpy as np
import pandas as pd
import pytest
from analysis.assessment.simulated import finding, panel, plain, problem_of, series

from outfold.analysis.assessment.choose_folds import plan_folds
from outfold.analysis.probe import MAX_ROWS
from outfold.core.settings.learn import FoldSettings
from outfold.data.structure.groups import sample_groups
from outfold.report.chapters.folds import folds_chapter
from outfold.report.page import render_page


def plan_of(frame, keep=(), classes=False, **named):
    return plan_folds(problem_of(frame, classes), FoldSettings(**named), keep)


def test_a_panel_headlines_new_entities_and_names_the_switch():
    plan = plan_of(panel().assign(nr=lambda f: f.v, v=lambda f: "p" + f.v.astype(str)))
    found = finding(plan, "dependent_rows")
    assert plan.folds.kind == "group" and found.status == "warned"
    assert "--time year" in found.message
    assert set(plan.problem.dropped) == {"v", "nr"}
    new, later = plan.comparisons
    assert new.blocked > 1.3 * max(new.random, later.blocked)
    chapter = folds_chapter(plan)
    assert chapter.summary["split"] == {"kind": "group", "column": plan.folds.column}
    assert "Do random folds flatter?" in render_page("", [chapter])


def uneven(frame):
    return frame.drop(columns="year").sample(frac=0.35, random_state=0)


@pytest.mark.parametrize(
    "frame",
    [
        pytest.param(panel().drop(columns="year"), id="equal sizes"),
        pytest.param(uneven(panel(80, 20)).rename(columns={"v": "patientID"}), id="name"),
        pytest.param(uneven(panel(80, 20)).assign(height=lambda f: np.sin(f.v)), id="trait"),
        pytest.param(panel(12, 30), id="few, one row a year"),
        pytest.param(panel(2000, 6), id="larger than the sample"),
        pytest.param(panel().assign(copy=lambda f: 2 * f.y), id="behind a copy of the target"),
    ],
)
def test_each_clue_finds_an_entity(frame):
    assert plan_of(frame).folds.kind == "group"


def requests(rows=3000, seed=0):
    """Rows drawn one by one from managers of all sizes, each with a level of their own."""
    random = np.random.default_rng(seed)
    sizes = random.pareto(1.2, 500) + 0.2
    manager = random.choice(500, rows, p=np.minimum(sizes, 30) / np.minimum(sizes, 30).sum())
    frame = plain(rows, seed).assign(mgr_id=[f"m{number}" for number in manager])
    return frame.assign(y=frame.y + 2 * random.normal(size=500)[manager])


def test_an_entity_that_later_rows_will_mostly_share_stays_a_feature():
    plan = plan_of(requests())
    assert plan.folds.kind == "random" and "mgr_id" in plan.problem.features
    found = finding(plan, "dependent_rows")
    assert found.status == "warned" and "--group mgr_id" in found.message


@pytest.mark.parametrize(
    "frame",
    [
        pytest.param(requests().sort_values("mgr_id"), id="collected one by one"),
        pytest.param(requests().rename(columns={"mgr_id": "patient_id"}), id="the rows' subjects"),
    ],
)
def test_uneven_entities_that_were_sampled_are_still_held_out(frame):
    assert plan_of(frame).folds.kind == "group"


def test_an_entity_is_found_for_classes_and_outside_the_features():
    problem = problem_of(panel().assign(y=lambda f: f.y > 0), True).without({"v": "identifier"})
    assert plan_folds(problem, FoldSettings()).folds.column == "v"


def test_an_entity_is_found_where_a_rare_class_comes_in_clusters():
    frame = panel(20_000, 5).assign(y=lambda f: f.v.isin(f.v[:60]) & (f.a > -1))
    assert plan_of(frame, classes=True).folds.kind == "group"


def test_entities_that_do_not_differ_leave_the_folds_random():
    plan = plan_of(panel(effect=0))
    assert plan.folds.kind == "random" and "v" in plan.problem.features
    assert finding(plan, "dependent_rows").columns == ("v", "year")


@pytest.mark.parametrize(
    ("name", "levels"), [("neighbourhood", 25), ("zip", 150), ("x", 30), ("x", 300)]
)
def test_an_ordinary_category_is_no_entity_however_strong(name, levels):
    rng = np.random.default_rng(0)
    frame, level = plain(2000), rng.integers(levels, size=2000)
    frame[name] = [f"level {number}" for number in level]
    frame["y"] += 3 * rng.normal(size=levels)[level]
    assert not finding(plan_of(frame), "dependent_rows").raised


def test_measurements_and_dates_of_birth_are_neither_entities_nor_time():
    rng = np.random.default_rng(0)
    frame = plain(1200).assign(age=np.repeat(np.arange(20, 80), 20), hour=np.arange(1200) % 24)
    frame["year_built"] = rng.integers(1900, 2000, 1200)
    frame["birth_date"] = pd.Timestamp("2020") - pd.to_timedelta(365 * frame.age, unit="D")
    frame["tenure_months"] = rng.integers(1, 72, 1200)
    frame["y"] += frame.tenure_months / 5 + frame.age / 5 + frame.hour / 3 + frame.year_built / 10
    assert plan_of(frame).comparisons == ()


CLOCKS = {
    "dates": lambda when: {"when": when},
    "text": lambda when: {"when": when.dt.strftime("%b %Y")},
    "digits": lambda when: {"when": when.dt.strftime("%Y%m%d").astype(int)},
    "steps": lambda when: {"t": np.arange(len(when))},
    "seconds": lambda when: {"timestamp": when.astype("datetime64[s]").astype(int)},
    "years": lambda when: {"when": 1950 + np.arange(len(when)) // 10},
    "parts": lambda when: {"year": when.dt.year, "month": when.dt.month, "day": when.dt.day},
}


@pytest.mark.parametrize("form", CLOCKS)
def test_time_is_found_in_any_form_in_a_shuffled_file(form):
    frame = series()
    frame = frame.drop(columns="when").assign(**CLOCKS[form](frame.when))
    frame = frame.sample(frac=1, random_state=0)
    plan = plan_of(frame)
    assert plan.folds.kind == "time" and finding(plan, "dependent_rows").raised
    assert all(frame.index[a].max() < frame.index[b].min() for a, b in plan.folds.splits)
    assert form != "text" or "when" in plan.problem.dropped


def test_time_stays_a_feature_only_if_it_helps_with_later_rows():
    frame = series(wander=0)
    rising = frame.assign(y=frame.y + frame.index / 50)
    swinging = frame.assign(y=frame.y + 3 * np.sin(frame.index / 9))
    assert "when" in plan_of(rising).problem.features
    assert "when" in plan_of(swinging).problem.dropped
    assert "when" in plan_of(swinging, keep=("when",)).problem.features


def test_dates_that_do_not_matter_seldom_raise_an_alarm():
    plans = [plan_of(series(200, wander=0, seed=seed)) for seed in range(10)]
    assert all(plan.comparisons for plan in plans)
    assert sum(plan.folds.kind == "time" for plan in plans) <= 1


def test_the_users_word_overrides():
    assert plan_of(panel(), independent=True).folds.kind == "random"
    assert "v" in plan_of(panel(), time="year").problem.features
    assert "v" not in plan_of(panel(), group="v").problem.features
    assert "v" in plan_of(panel(), keep=("v",)).problem.features


def test_ten_rows_are_not_tested():
    assert finding(plan_of(series(10)), "dependent_rows").status == "not_run"


@pytest.mark.parametrize(("units", "size", "least"), [(50_000, 4, 4), (10, 20_000, 300)])
def test_samples_keep_units_whole_or_thin_huge_ones(units, size, least):
    codes = np.repeat(np.arange(units), size)
    taken = codes[sample_groups(codes, MAX_ROWS, 0)]
    assert len(taken) == pytest.approx(MAX_ROWS, rel=0.1)
    assert np.unique(taken, return_counts=True)[1].min() >= least


def test_a_time_of_day_is_not_the_time_of_recording():
    frame = plain(600).assign(time=np.random.default_rng(1).uniform(0, 24, 600))
    assert plan_of(frame.assign(y=frame.y + 3 * np.sin(frame.time / 4))).folds.kind == "random"


def test_a_chance_gap_does_not_outlast_a_second_look():
    plan = plan_of(series(200, wander=0, seed=11))
    assert plan.comparisons[0].p_value < 0.025 and plan.folds.kind == "random"
