import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import fisher_exact, hypergeom

from outfold.analysis.mining.association.baskets import Baskets, from_columns, from_purchases
from outfold.analysis.mining.association.itemsets import frequent_itemsets, least_count
from outfold.analysis.mining.association.rules import log_p_values
from outfold.analysis.mining.association.run import mine_rules
from outfold.core.errors import InputError
from outfold.core.settings.analysis import RuleSearchSettings
from outfold.core.settings.runs import RulesSettings


def mine(held, **options):
    names = tuple("abcdefghijklmnopqrstuvwxyz0123456789ABCD"[: held.shape[1]])
    return mine_rules(Baskets(sparse.csc_array(held), names), RuleSearchSettings(**options))


def pairs(found):
    return set(zip(found.rules.table.antecedent, found.rules.table.consequent, strict=True))


def contents(baskets):
    return [{baskets.items[i] for i in np.flatnonzero(row)} for row in baskets.matrix.toarray()]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(1, 200),
    st.integers(1, 8),
    st.sampled_from([0.005, 0.03, 0.3, 0.6, 1]),
    st.sampled_from([0.001, 0.07, 0.3, 1]),
    st.sampled_from([None, 2, 3]),
)
def test_itemsets_equal_brute_force(rows, items, density, support, length):
    held = np.random.default_rng(rows).random((rows, items)) < density
    expected = {
        itemset: count
        for size in range(1, (length or items) + 1)
        for itemset in combinations(range(items), size)
        if (count := held[:, itemset].all(axis=1).sum()) / rows >= support
    }
    found = {
        tuple(itemset): count
        for level in frequent_itemsets(sparse.csc_array(held), support, length)
        for itemset, count in zip(level.items.tolist(), level.counts, strict=True)
    }
    assert found == expected


def test_short_baskets_over_many_items_are_counted_exactly():
    held = np.random.default_rng(0).random((3000, 400)) < 0.01
    held[:40, [3, 90, 250]] = True
    levels = frequent_itemsets(sparse.csc_array(held), 0.001)
    together = np.triu(held.T.astype(float) @ held, 1)
    assert levels[1].items.tolist() == np.argwhere(together >= 3).tolist()
    assert levels[1].counts.tolist() == together[together >= 3].tolist()
    assert [3, 90, 250] in levels[2].items.tolist()


def test_a_support_that_is_met_exactly_is_met():
    assert least_count(0.07, 100) == 7


def test_p_values_equal_scipys():
    random = np.random.default_rng(0)
    total = random.integers(20, 3000, 300)
    first, second = random.integers(1, total), random.integers(1, total)
    both = np.minimum(
        first * second // total + random.integers(2, 40, 300), np.minimum(first, second)
    )
    exact = hypergeom.sf(both - 1, total, first, second)
    ours = np.exp(log_p_values(both, first, second, total, np.log(0.05)))
    assert 50 < (exact <= 0.05).sum() < 300
    assert ours == pytest.approx(np.where(exact <= 0.05, exact, 1), rel=1e-7)


def test_a_planted_rule_is_found_with_the_right_figures_and_no_padded_copies():
    random = np.random.default_rng(0)
    held = random.random((4000, 8)) < 0.3
    held[:, 1] |= held[:, 0] & (random.random(4000) < 0.7)
    found = mine(held)
    assert pairs(found) == {("a", "b"), ("b", "a")}
    assert found.rules.significant > 20
    rule = found.rules.table.set_index("antecedent").loc["a"]
    a, b = held[:, 0], held[:, 1]
    assert rule.support == pytest.approx((a & b).mean())
    assert rule.confidence == pytest.approx(b[a].mean())
    assert rule.lift == pytest.approx(b[a].mean() / b.mean())
    exact = fisher_exact(pd.crosstab(a, b), alternative="greater").pvalue
    assert rule.p_value == pytest.approx(exact, rel=1e-6, abs=0)
    assert rule.p_value < rule.adjusted_p_value <= 0.05
    assert pairs(mine(held, min_confidence=0.7)) == {("a", "b")}


def test_a_rule_that_needs_two_items_is_kept():
    held = np.random.default_rng(1).random((3000, 6)) < 0.5
    held[:, 2] = held[:, 0] == held[:, 1]
    assert pairs(mine(held)) == {("a & b", "c"), ("a & c", "b"), ("b & c", "a")}


def test_independent_items_give_no_rule():
    random = np.random.default_rng(2)
    runs = [mine(random.random((1000, 20)) < random.uniform(0.02, 0.5, 20)) for _ in range(60)]
    assert min(run.rules.confident for run in runs) > 100
    assert sum(len(run.rules.table) > 0 for run in runs) <= 3


def test_a_search_that_would_explode_is_refused_with_a_support_that_works():
    held = np.random.default_rng(3).random((300, 40)) < 0.8
    with pytest.raises(InputError, match="explodes") as refusal:
        mine(held, min_support=0.01)
    support = float(re.search(r"--min-support ([\d.]+\d)", str(refusal.value))[1])
    assert len(mine(held, min_support=support).itemsets) > 1000


def test_without_a_given_support_a_workable_one_is_taken():
    found = mine(np.random.default_rng(3).random((300, 40)) < 0.8)
    assert "support_raised" in [finding.code for finding in found.findings]
    assert found.settings.min_support > 0.01


def test_nothing_frequent_is_an_empty_table_with_its_columns():
    found = mine(np.eye(10, dtype=bool), min_support=0.5)
    assert found.itemsets.empty
    assert found.rules.table.empty
    assert "p_value" in found.rules.table


def test_purchases_keep_codes_apart_count_repeats_once_and_report_blanks():
    baskets = from_purchases(
        pd.Series(["1", "1", "1", "01", None, "01", "2"]),
        pd.Series(["007", "007 ", "7", "07", "7", " ", None]),
        None,
    )
    assert contents(baskets) == [{"07"}, {"007", "7"}, set()]
    assert baskets.findings[0].rows == (5, 6, 7)


def test_a_cell_may_list_a_whole_basket():
    baskets = from_purchases(None, pd.Series(["tea| milk", None, "milk|"]), "|")
    assert contents(baskets) == [{"tea", "milk"}, set(), {"milk"}]


def test_columns_become_levels_and_ranges_and_gaps_become_nothing():
    frame = pd.DataFrame(
        {
            "age": [1.0, 2.5, 3, 4, np.nan],
            "day": pd.to_datetime(["2026-01-01", "2026-01-02", "2026-01-03", None, "2026-01-04"]),
            "kind": pd.Categorical(["a", "b", None, "a", "a"]),
            "note": pd.Series(list("vwxyz"), dtype="string"),
        }
    )
    baskets = from_columns(frame, bins=2)
    assert contents(baskets)[1:4] == [
        {"age <= 2.5", "day <= 2026-01-02", "kind = b"},
        {"age > 2.5", "day > 2026-01-02"},
        {"age > 2.5", "kind = a"},
    ]
    assert baskets.findings[0].columns == ("note",)


def test_a_table_of_tick_boxes_has_no_items_for_absence():
    frame = pd.DataFrame({"tea": [1.0, 0, 1], "milk": pd.Categorical(["True", "True", "False"])})
    assert contents(from_columns(frame, 4)) == [{"tea", "milk"}, {"milk"}, {"tea"}]


@pytest.mark.parametrize(
    "options",
    [{"basket": "b"}, {"item": "i"}, {"bins": 3, "basket": "b", "item": "i"}, {"min_support": 5}],
)
def test_settings_that_make_no_sense_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        RulesSettings(data="x.csv", **options)
