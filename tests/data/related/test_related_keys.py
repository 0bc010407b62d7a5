"""Keys, times and settings that would make a join wrong are named."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from related_tables import candidates, joined, shop

from outfold.core.errors import InputError
from outfold.core.settings.parsing import parse_settings
from outfold.core.settings.related import RelatedSettings
from outfold.core.settings.runs import LifecycleSettings, TrainSettings
from outfold.data.reading import read_table
from outfold.data.related import joins
from outfold.data.related.building import build_candidates
from outfold.data.related.joiner import check_same_links

PEOPLE = pd.DataFrame({"id": range(100), "age": np.arange(100) % 37 + 20.0})
MAIN = pd.DataFrame({"id": np.arange(200) % 100, "y": np.arange(200.0)})
ORDERS = {"left_on": "customer", "time": "placed"}


def raised(built):
    return {finding.code: finding.message for finding in built.findings if finding.raised}


@pytest.fixture(scope="module")
def lookup():
    return candidates(MAIN, {"people": {"data": PEOPLE, "left_on": "id"}})


@pytest.mark.parametrize("spelling", ["{}.0", "{:03}", "+{}"])
def test_another_spelling_of_a_key_is_joined_and_named(lookup, spelling):
    people = PEOPLE.assign(id=PEOPLE.id.map(spelling.format))
    built = candidates(MAIN, {"people": {"data": people, "left_on": "id"}})
    later, found = joined(lookup, MAIN, people=people)
    for features in (built.table.frame, later):
        assert features["people: age"].tolist() == PEOPLE.age.tolist() * 2
    assert repr(spelling.format(0)) in raised(built)["key_spelling"]
    assert set(found) == {"key_spelling"}


def test_keys_that_one_table_tells_apart_stay_apart():
    keys = ["7", "007", "ab", "AB", "9007199254740992", "9007199254740993"]
    people = pd.DataFrame({"id": keys, "age": [3.0, 1, 4, 1, 5, 9]})
    built = candidates(people[["id"]].assign(y=1), {"people": {"data": people, "left_on": "id"}})
    assert built.table.frame["people: age"].tolist() == people.age.tolist()


def test_missing_keys_match_nothing():
    main = pd.DataFrame({"id": ["a", "b", None, "NULL", ""], "y": 1})
    built = candidates(main, {"p": {"data": main.assign(x=[5.5, 2, 3, 4, 5]), "left_on": "id"}})
    assert built.table.frame["p: x"].fillna(0).tolist() == [5.5, 2, 0, 0, 0]


def test_dates_as_keys_meet_in_any_spelling():
    days = pd.date_range("2024-01-13", periods=5)
    weather = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "rain": [0.5, 1, 2, 3, 4]})
    built = candidates(
        pd.DataFrame({"day": days, "y": 1}), {"w": {"data": weather, "left_on": "day"}}
    )
    assert built.table.frame["w: rain"].tolist() == weather.rain.tolist()


def test_a_lookup_that_begins_to_repeat_fails(lookup):
    features, found = joined(lookup, MAIN, people=pd.concat([PEOPLE, PEOPLE[7:8]]))
    assert features.columns.empty
    assert found["repeated_key"].status == "failed"
    assert "'7'" in found["repeated_key"].message
    built = candidates(
        MAIN, {"people": {"data": pd.concat([PEOPLE, PEOPLE[7:8]]), "left_on": "id"}}
    )
    assert "aggregated" in raised(built)["repeated_key"]


@pytest.mark.parametrize(
    ("rows", "kept", "least", "status"),
    [
        (200, 97, None, None),
        (200, 70, None, "warned"),
        (200, 5, None, "failed"),
        (200, 5, 0, "warned"),
        (200, 97, 0.99, "failed"),
        (1, 5, None, "warned"),
    ],
)
def test_a_fall_in_the_match_rate(lookup, rows, kept, least, status):
    people = {"data": PEOPLE[-kept:], "min_match_rate": least}
    found = joined(lookup, MAIN[:rows], people=people)[1]
    assert [each.status for each in found.values()] == [status] * bool(status)


def test_keys_that_go_blank_lower_the_match_rate(lookup):
    assert "match_rate" in joined(lookup, MAIN.assign(id=np.nan), people=PEOPLE)[1]


@pytest.mark.parametrize(
    ("people", "code"),
    [(PEOPLE[["id"]], "missing_column"), (PEOPLE.assign(age="old"), "wrong_type")],
)
def test_a_related_column_that_is_lost_fails(lookup, people, code):
    finding = joined(lookup, MAIN, people=people)[1][code]
    assert finding.status == "failed"
    assert "'people'" in finding.message


def test_a_history_that_stops_early_and_blank_times_are_named():
    visits, orders = shop()
    built = candidates(visits, {"orders": ORDERS | {"data": orders}}, "at")
    assert not raised(built)
    early = orders[orders.placed < "2024-03-01"]
    assert set(joined(built, visits, orders=early)[1]) == {"stale_table"}
    orders.loc[:4, "placed"] = visits.loc[2, "at"] = pd.NaT
    built = candidates(visits, {"orders": ORDERS | {"data": orders}}, "at")
    assert [(f.code, f.value, f.rows) for f in built.findings] == [
        ("missing_time", 5, ()),
        ("missing_time", 1, (3,)),
    ]


def test_dates_without_a_time_are_a_finding():
    visits, orders = shop()
    block = {"data": orders, "left_on": "customer"}
    assert "'placed'" in raised(candidates(visits, {"orders": block}))["look_ahead"]
    people = orders.drop_duplicates("customer")
    assert set(raised(candidates(visits, {"first": block | {"data": people}}))) == {"untimed_table"}
    assert set(raised(candidates(visits, {"orders": block}, "at"))) == {"leak"}
    assert not raised(candidates(visits, {"orders": block | {"keep": "placed"}}, "at"))


def test_earlier_targets_need_to_say_when_they_become_known():
    visits = shop()[0]
    block = {"data": visits, "left_on": "customer", "time": "at"}
    assert set(raised(candidates(visits, {"own": block}, "at"))) == {"look_ahead"}
    assert not raised(candidates(visits, {"own": block | {"delay": 0}}, "at"))


def test_no_row_sees_its_own_target():
    visits = shop()[0]
    built = candidates(visits, {"own": {"data": visits, "left_on": "customer", "keep": "at"}})
    assert [feature.column for feature in built.related.features] == [None]
    assert "target_recoded" in raised(built)
    visits["booked"] = visits["at"] - pd.Timedelta(days=1)
    with pytest.raises(InputError, match="would see their own"):
        candidates(visits, {"own": {"data": visits, "left_on": "customer", "time": "booked"}}, "at")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda o: o.assign(customer="C" + o.customer.astype(str)), "such as 'C0', against '0'"),
        (lambda o: o.assign(placed=o.placed + pd.Timedelta(days=999)), "before as_of"),
        (lambda o: o.assign(placed=o.amount), "must hold dates"),
        (lambda o: o.assign(placed=o.placed.dt.tz_localize("UTC")), "only 'at' has no time zone"),
        (lambda o: o.drop(columns="customer"), "'customer', which is no column"),
    ],
)
def test_a_table_that_cannot_be_joined_is_refused(change, said):
    visits, orders = shop()
    with pytest.raises(InputError, match=f"related table 'orders'.*{said}"):
        candidates(visits, {"orders": ORDERS | {"data": change(orders)}}, "at")


def test_a_chain_that_multiplies_rows_is_refused(monkeypatch):
    monkeypatch.setattr(joins, "MAX_JOINED_ROWS", 1000)
    visits, orders = shop()
    alike = {"data": orders[["channel", "amount"]], "to": "orders", "left_on": "channel"}
    with pytest.raises(InputError, match="repeats in 'orders' too"):
        candidates(visits, {"orders": ORDERS | {"data": orders}, "alike": alike}, "at")


def test_a_database_gives_the_table_of_the_same_name(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        PEOPLE.to_sql('the "people"', database, index=False)
        MAIN.to_sql("main", database, index=False)
    related = {
        'the "people"': {"data": tmp_path / "shop.db", "left_on": "id"},
        "doubled": {"data": f"sqlite:///{tmp_path}/shop.db", "left_on": "id"}
        | {"query": 'SELECT id, 2 * age AS age FROM "the ""people"""'},
    }
    frame = build_candidates(read_table(MAIN), RelatedSettings(related=related), ["y"]).table.frame
    assert frame['the "people": age'].tolist() == PEOPLE.age.tolist() * 2
    assert frame["doubled: age"].equals(2 * frame['the "people": age'])


@pytest.mark.parametrize(
    ("block", "said"),
    [
        ("a.csv", "needs left_on"),
        ({"left_on": "k"}, "'data' is needed"),
        ({"data": "a", "lefton": "k"}, "Did you mean 'left_on'"),
        ({"data": "a", "left_on": "k", "time": "t"}, "as_of is needed"),
        ({"data": "a", "left_on": "k", "delay": 2}, "no effect without time"),
        ({"data": "a", "left_on": "k", "time": "t", "delay": "-1 days"}, "delay cannot be"),
        ({"data": "a", "left_on": "k", "right_on": ["k", "l"]}, "same number"),
        ({"data": "a", "left_on": "k", "to": "b"}, "cannot hang from 'b'"),
        ({"data": "a", "left_on": "k", "to": "a"}, "circle"),
    ],
)
def test_a_wrong_block_is_refused(block, said):
    with pytest.raises(InputError, match=said):
        parse_settings(TrainSettings, {"data": "x", "target": "y", "related": {"a": block}})


def test_settings_show_no_secret_and_a_new_file_is_no_new_setting():
    def settings(data):
        related = {"a": {"data": data, "left_on": "k"}}
        values = {"data": "x", "target": "y", "register": "m", "related": related}
        return parse_settings(LifecycleSettings, values)

    assert "hunter2" not in settings("postgresql://me:hunter2@localhost/db").model_dump_json()
    assert settings("may.csv").digest == settings("june.csv").digest


def test_later_settings_must_agree_with_the_model(lookup):
    check_same_links(
        lookup.related, RelatedSettings(related={"people": {"data": "a", "left_on": "ID"}})
    )
    for related in ({"persons": "a"}, {"people": {"data": "a", "left_on": "age"}}):
        with pytest.raises(InputError, match=r"Choose from 'people'|trained with"):
            check_same_links(lookup.related, RelatedSettings(related=related))


def test_a_lookups_dates_warn_only_if_a_row_would_see_a_later_one():
    main = MAIN.assign(at=pd.Timestamp("2024-06-01") + pd.to_timedelta(MAIN.index, "D"))
    people = PEOPLE.assign(joined=pd.Timestamp("2024-01-01") + pd.to_timedelta(PEOPLE["id"], "D"))
    closed = people.assign(closed=people["joined"] + pd.Timedelta(days=200))
    found = [
        set(raised(candidates(main, {"people": {"data": each, "left_on": "id"}}, "at")))
        for each in (people, closed)
    ]
    assert found == [set(), {"untimed_table"}]


def test_a_gap_needs_no_time_beside_as_of():
    related = {"orders": ORDERS | {"data": "orders.csv"}}
    given = {"data": "a.csv", "target": "y", "as_of": "at", "related": related, "gap": 60}
    assert parse_settings(TrainSettings, given).time == "at"
