"""Features equal a brute-force computation, and depend on nothing that they should not."""

import numpy as np
import pandas as pd
import pytest
from related_tables import START, assert_as_slowly, candidates, joined, shop

from outfold.data.related import candidates as proposing
from outfold.data.related import loading
from outfold.data.related.database import Database

ORDERS = {"left_on": "customer", "time": "placed"}


@pytest.fixture(autouse=True)
def _every_candidate(monkeypatch):
    monkeypatch.setattr(proposing, "_FEWEST", 1000)


@pytest.mark.parametrize(("seed", "hours"), [(0, 0), (1, 36)])
def test_windows_equal_brute_force(seed, hours):
    visits, orders = shop(seed, rows=30)
    built = candidates(
        visits, {"orders": ORDERS | {"data": orders, "delay": f"{hours} hours"}}, "at"
    )
    orders["known"] = orders.placed + pd.Timedelta(hours=hours)
    rows = [orders[orders.customer == customer] for customer in visits.customer]
    assert len(assert_as_slowly(built, "orders", rows, visits["at"])) == 12
    assert "orders: sum of amount, last 30 days" in built.table.frame


def test_a_collection_without_time_equals_brute_force():
    visits, orders = shop(2)
    built = candidates(
        visits, {"orders": {"data": orders.drop(columns="placed"), "left_on": "customer"}}
    )
    rows = [orders[orders.customer == customer] for customer in visits.customer]
    assert len(assert_as_slowly(built, "orders", rows, [None] * len(rows))) == 8


def test_chains_and_composite_keys_equal_brute_force():
    visits, orders = shop(3, rows=25)
    random = np.random.default_rng(3)
    orders["order"] = np.arange(len(orders))
    products = pd.DataFrame({"product": [f"p{n}" for n in range(35)], "weight": random.random(35)})
    refunds = pd.DataFrame({"order": random.integers(0, 900, 400), "paid": random.random(400)})
    refunds["placed"] = START + pd.to_timedelta(12 * random.integers(0, 400, 400), unit="h")
    customers = pd.DataFrame({"customer": range(24), "town": list("abc") * 8, "floor": [1, 2] * 12})
    rents = pd.DataFrame(
        {"place": list("aabbc") * 4, "level": [1, 2] * 10, "rent": random.random(20)}
    )
    related = {
        "products": {"data": products, "to": "orders", "left_on": "product"},
        "orders": ORDERS | {"data": orders[["customer", "placed", "order", "product"]]},
        "refunds": {"data": refunds, "to": "orders", "left_on": "order", "time": "placed"},
        "customers": {"data": customers, "left_on": "customer"},
        "rents": {"data": rents, "to": "customers", "left_on": ["town", "floor"]}
        | {"right_on": ["place", "level"]},
    }
    built = candidates(visits, related, "at")

    def of_each(rows):
        return [rows[rows.customer == customer] for customer in visits.customer]

    bought = orders.merge(products).assign(known=lambda rows: rows.placed)
    assert "mean" in assert_as_slowly(built, "products", of_each(bought), visits["at"])
    returned = orders.merge(refunds, on="order")
    returned["known"] = returned["placed"] = returned[["placed_x", "placed_y"]].max(axis=1)
    assert "sum" in assert_as_slowly(built, "refunds", of_each(returned), visits["at"])
    rented = customers.merge(rents, left_on=["town", "floor"], right_on=["place", "level"])
    assert "max" in assert_as_slowly(built, "rents", of_each(rented), [None] * len(visits))
    looked_up = visits.merge(customers, how="left").town.fillna("")
    assert (
        built.table.frame["customers: town"].astype("str").fillna("").tolist() == looked_up.tolist()
    )


def test_a_row_depends_on_no_later_row_no_other_key_and_no_batch():
    visits, orders = shop(4)
    built = candidates(visits, {"orders": ORDERS | {"data": orders}}, "at")
    whole = built.table.frame[list(built.table.schema.derived)].astype(object)
    random = np.random.default_rng(4)
    for row in visits.index[visits.customer < 5][:3]:
        customer, now = visits.customer[row], visits["at"][row]
        unseen = (orders.customer != customer) | (orders.placed >= now)
        changed = orders.assign(
            amount=orders.amount.mask(unseen, 1e17 * random.random(len(orders)))
        )
        changed.loc[unseen, "product"] = "p1"
        added = pd.DataFrame({"customer": customer, "placed": [now] * 9, "amount": 1e300})
        changed = pd.concat([changed, added]).sample(frac=1, random_state=row)
        for batch in ([row], [row, *visits.index[::7]]):
            found = joined(built, visits.loc[batch], orders=changed)[0].astype(object)
            pd.testing.assert_series_equal(
                found.loc[0], whole.loc[row], check_exact=True, check_names=False
            )


def test_rows_after_the_last_as_of_do_not_shape_the_candidates():
    visits, orders = shop(5)
    later = shop(6)[1].assign(placed=visits["at"].max(), amount=1e9, channel="post")
    before, after = (
        candidates(visits, {"orders": ORDERS | {"data": rows}}, "at")
        for rows in (orders, pd.concat([orders, later]))
    )
    assert before.related.features == after.related.features
    pd.testing.assert_frame_equal(before.table.frame, after.table.frame, check_exact=True)


def test_a_huge_earlier_value_does_not_swallow_a_window():
    visits, orders = shop(7)
    built = candidates(visits, {"orders": ORDERS | {"data": orders}}, "at")
    ancient = pd.DataFrame({"customer": range(25), "placed": START - pd.Timedelta(days=999)})
    found = joined(built, visits, orders=pd.concat([orders, ancient.assign(amount=1e18)]))[0]
    name = "orders: sum of amount, last 30 days"
    assert found[name].equals(built.table.frame[name])


def test_a_date_alone_is_known_when_its_day_ends():
    visits = pd.DataFrame({"customer": 1, "at": ["2024-01-05 18:00", "2024-01-06 00:00"], "y": 1})
    orders = pd.DataFrame({"customer": 1, "placed": ["2024-01-04", "2024-01-05"]})
    built = candidates(visits, {"orders": ORDERS | {"data": orders}}, "at")
    assert built.table.frame["orders: count"].tolist() == [1, 2]


def test_times_may_be_numbered_periods():
    seasons = pd.DataFrame({"player": 1, "year": range(1990, 2010), "y": np.sin(range(20))})
    block = {"data": seasons, "left_on": "player", "time": "year", "delay": 1}
    frame = candidates(seasons, {"past": block}, "year").table.frame
    assert frame["past: latest y"].tolist()[2:] == seasons.y.tolist()[:-2]
    assert frame["past: count, last 10 periods"].max() == 10


def test_names_and_levels_stay_text():
    visits, orders = shop(8)
    odd = "a\"; DROP TABLE t0; -- '$1 {x}"
    orders = orders.rename(columns={"amount": odd, "customer": "k"}).replace({"web": odd})
    built = candidates(visits, {odd: ORDERS | {"data": orders, "right_on": "k"}}, "at")
    rows = [orders.assign(known=orders.placed)[orders.k == each] for each in visits.customer]
    assert {f"{odd}: mean of {odd}", f"{odd}: share of channel = {odd}"} <= set(built.table.frame)
    shares = [each for each in built.related.features if each.level == odd or "mean" in each.name]
    built = built.__class__(built.related.select([f.name for f in shares]), built.table, {}, ())
    assert_as_slowly(built, odd, rows, visits["at"])


def test_a_table_read_in_batches_gives_the_same(monkeypatch):
    visits, orders = shop(9)
    orders.loc[:350, "amount"] = np.nan
    whole = candidates(visits, {"orders": ORDERS | {"data": orders}}, "at")
    monkeypatch.setattr(loading, "BATCH_ROWS", 300)
    pieces = candidates(visits, {"orders": ORDERS | {"data": orders}}, "at")
    pd.testing.assert_frame_equal(whole.table.frame, pieces.table.frame)


def test_the_database_spills_to_its_own_folder_and_reads_no_file():
    with Database("40MB") as database:
        folder = database.row("SELECT current_setting('temp_directory')")[0]
        table = database.create("SELECT hash(range) AS x FROM range(8000000)")
        assert database.row(f"SELECT count(*) FROM {table}") == (8_000_000,)
        assert database.row("SELECT count(*) > 0 FROM duckdb_temporary_files()")[0]
        assert not database.row("SELECT current_setting('enable_external_access')")[0]
    assert not pd.io.common.file_exists(folder)


def test_list_prices_are_levels_too_and_free_text_is_joined():
    items = pd.DataFrame({"id": np.arange(400) // 2, "price": np.arange(400) % 40 + 0.5})
    items["sku"] = [f"s{n % 50}" for n in range(400)]
    items["note"] = [f"left at door number {n}" for n in range(400)]
    main = pd.DataFrame({"id": range(200), "y": 1})
    first = candidates(main, {"i": {"data": items, "left_on": "id"}}).table.frame.loc[0]
    assert first["i: levels of price"] == "⟦0.5 ¦ 1.5⟧"
    assert first["i: levels of sku at each price"] == "⟦s0 at 0.5 ¦ s1 at 1.5⟧"
    assert first["i: words of note"] == "left at door number 0 ¦ left at door number 1"
