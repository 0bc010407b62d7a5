import numpy as np
import pandas as pd
import pytest
from analysis.drift.made_up import panel, series, table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from outfold.adapters.run.summary import as_json
from outfold.analysis.drift.column_tests import two_proportion_test
from outfold.analysis.drift.tables import compare_tables
from outfold.analysis.drift.time_columns import time_order
from outfold.core.errors import InputError
from outfold.core.settings.analysis import ComparisonSettings
from outfold.report.chapters.drift import drift_chapter
from outfold.report.page import render_page

SOURCE, BATCH = table(1500, 0), table(1000, 1)


def drifted(source, batch, **chosen):
    return compare_tables(source, batch, ComparisonSettings(**chosen)).comparison.drifted


def messages(source, batch, code):
    findings = drift_chapter(compare_tables(source, batch)).findings
    return " ".join(f.message for f in findings if f.code == code and f.status != "passed")


def test_batches_without_drift_are_quiet():
    sizes = [10, 50, 200, 1000] * 5
    verdicts = [compare_tables(SOURCE, table(n, 10 + at)).verdict for at, n in enumerate(sizes)]
    assert verdicts.count("shifted") <= 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: x + 0.3, "the median rose"),
        (lambda x: x - 0.3, "the median fell"),
        (lambda x: x * 1.6, "times as wide"),
        (lambda x: x.mask(np.arange(1000) % 10 == 0), "missing values rose from 0% to 10%"),
        (lambda x: x.mask(np.arange(1000) % 25 == 0, -999), "below the source's range"),
    ],
)
def test_it_says_what_moved_and_which_way(change, words):
    batch = BATCH.assign(x3=change(BATCH["x3"]))
    assert drifted(SOURCE, batch) == ("x3",)
    assert words in messages(SOURCE, batch, "column_drift")


def test_a_new_level_is_named():
    kind = BATCH["kind"].cat.add_categories("<new>").mask(np.arange(1000) % 20 == 0, "<new>")
    assert "'<new>'" in messages(SOURCE, BATCH.assign(kind=kind), "column_drift")


def test_rare_levels_are_no_drift_but_a_common_new_one_is():
    def codes(rows, seed):
        return np.random.default_rng(seed).zipf(1.2, rows).astype(str)

    source, fresh = SOURCE.assign(code=pd.Categorical(codes(1500, 0))), codes(1000, 1)
    assert drifted(source, BATCH.assign(code=pd.Categorical(fresh))) == ()
    fresh[::20] = "new"
    assert drifted(source, BATCH.assign(code=pd.Categorical(fresh))) == ("code",)


def test_a_reversed_correlation_names_its_pair():
    assert drifted(SOURCE, BATCH.assign(x1=-BATCH["x1"])) == ("x0", "x1")


def test_the_classifier_sees_what_columns_and_correlations_do_not():
    size = np.sort(BATCH["x4"].abs())[BATCH["x3"].abs().rank().astype(int) - 1]
    comparison = compare_tables(SOURCE, BATCH.assign(x4=size * np.sign(BATCH["x4"]))).comparison
    assert comparison.separated and not comparison.drifted
    assert set(comparison.classifier.columns) == {"x3", "x4"}


def test_a_sure_but_tiny_shift_is_no_alarm():
    source, batch = table(20_000, 0, 2), table(20_000, 1, 2)
    comparison = compare_tables(source, batch.assign(x0=batch["x0"] + 0.08)).comparison
    assert comparison.columns[0].changes[0].p_value < 1e-4 and not comparison.shifted


def test_a_column_that_is_empty_on_one_side_is_reported_and_the_rest_compared():
    batch = BATCH.assign(kind=np.nan, x3=BATCH["x3"] + 1)
    assert set(drifted(SOURCE, batch)) == set(drifted(batch, SOURCE)) == {"kind", "x3"}
    assert "'kind'" in messages(SOURCE, batch, "empty_column")


def test_the_same_values_newly_blank_are_drift_in_the_missing_rate():
    batch = SOURCE.assign(x2=SOURCE["x2"].mask(np.arange(1500) % 5 < 2))
    (column,) = (c for c in compare_tables(SOURCE, batch).comparison.columns if c.alarms)
    assert (column.name, [change.aspect for change in column.alarms]) == ("x2", ["missing"])


def test_a_constant_column_is_no_drift_until_it_changes():
    source = SOURCE.assign(rate=0.1, flag=pd.Categorical(["y"] * 1500))
    batch = BATCH.assign(rate=float(np.float32(0.1)), flag=pd.Categorical(["y"] * 1000))
    drift = compare_tables(source, batch)
    assert drift.verdict == "none"
    assert not drift_chapter(drift).tables["drift"].isna().any(axis=None)
    assert drifted(source, batch.assign(rate=0.2)) == ("rate",)


def test_a_column_on_one_side_only_is_a_schema_finding():
    text = messages(SOURCE.assign(old=1.0), BATCH.assign(new=1.0), "schema")
    assert "'old' is only in the source" in text and "'new' is only in the batch" in text


def test_tables_with_nothing_in_common_are_refused():
    with pytest.raises(InputError, match="share no column"):
        compare_tables(SOURCE, BATCH.add_prefix("other "))


def test_time_moving_on_is_no_drift():
    def dated(frame, start):
        when = pd.Series(pd.date_range(start, periods=len(frame), freq="h"))
        parts = {"when": when, "year": when.dt.year * 1.0, "orderMonth": when.dt.month * 1.0}
        return frame.assign(**parts).sample(frac=1, random_state=0)

    source, batch = dated(SOURCE, "2025-10-01"), dated(BATCH, "2026-01-01")
    assert compare_tables(source, batch).verdict == "none"
    assert drifted(source, batch.assign(x3=batch["x3"] + 0.4)) == ("x3",)


def test_a_table_sorted_by_a_value_and_cut_in_two_has_drifted():
    ordered = SOURCE.sort_values("x0")
    assert set(drifted(ordered[:1000], ordered[1000:])) == {"x0", "x1"}


@pytest.mark.parametrize("make", [lambda seed: series(1000, seed), lambda seed: panel(30, seed)])
def test_dependent_rows_do_not_inflate_significance(make):
    pairs = [(make(seed), make(seed + 100)) for seed in range(1, 11)]
    assert sum(compare_tables(*pair).verdict == "shifted" for pair in pairs) <= 1
    assert sum(len(set(drifted(*pair, independent=True)) - {"person"}) > 0 for pair in pairs) >= 7


@pytest.mark.parametrize("make", [lambda seed: series(1000, seed), lambda seed: panel(30, seed)])
def test_dependent_rows_still_show_a_large_shift(make):
    batch = make(2)
    assert drifted(make(1), batch.assign(x1=batch["x1"] + 10)) == ("x1",)


def test_copied_rows_count_once():
    source, batch = (table(100, seed).loc[np.tile(np.arange(100), 15)] for seed in (0, 1))
    assert drifted(source, batch) == () != drifted(source, batch, independent=True)


def test_a_shifted_whole_number_is_not_taken_for_a_group():
    source, batch = (frame.assign(age=(40 + 10 * frame["x0"]).round()) for frame in (SOURCE, BATCH))
    assert drifted(source, batch.assign(age=batch["age"] + 100)) == ("age",)


@pytest.mark.parametrize(
    "counts", [(0, 1000, 8, 1000), (30, 5000, 6, 50), (500, 1000, 600, 1000), (3, 40, 25, 60)]
)
def test_the_share_test_follows_fishers(counts):
    ours, n, theirs, m = counts
    exact = stats.hypergeom.sf(theirs - 1, n + m, ours + theirs, m)
    assert 0.6 < two_proportion_test(*counts) / 2 / exact < 2.5


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 1), st.integers(0, 99))
def test_any_small_table_gives_a_whole_report_and_is_left_untouched(n, m, gaps, seed):
    def odd(rows, seed):
        frame = table(rows, seed, 2).assign(
            note=pd.array(["a b" * (at % 4) for at in range(rows)], dtype="string"),
            when=pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(rows) * seed % 7, "D"),
        )
        return frame.mask(np.random.default_rng(seed).random(frame.shape) < gaps)

    source, batch = odd(n, seed), odd(m, seed + 1)
    before = source.copy()
    chapter = drift_chapter(compare_tables(source, batch))
    assert "null" not in as_json(chapter.metrics) and "<svg" in render_page("drift", [chapter])
    assert source.equals(before)


@pytest.mark.parametrize("dtype", ["category", "string"])
@pytest.mark.parametrize(
    "periods",
    [
        ["Dec 2023", "Jan 2024", "Apr 2024"],
        ["Q4 2023", "Q1 2024", "Q2 2024"],
        ["2024-W9", "2024-W10", "2025-W1"],
        ["phase a", "phase b", "phase c"],
    ],
)
def test_text_periods_are_put_in_order_of_time(periods, dtype):
    column = pd.Series([periods[at] for at in (2, 0, 1, 0)] + [None], dtype=dtype)
    order, duration = time_order(column)
    assert (order.tolist(), duration) == ([4, 1, 3, 2, 0], 3)
