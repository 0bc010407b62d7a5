"""Flows give the same results from Polars and Arrow as from a local CSV file."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pandas.testing import assert_frame_equal
from related_tables import busy_shop

import outfold

LATER = Path(__file__).parents[2] / "data" / "credit_later.csv"


def test_train_predict_and_monitor(credit):
    # Both models are new, as a model's earlier batches change the level of its next alarm.
    result, trained = (
        outfold.train(data, "Status", models="linear,boosting")
        for data in (pl.scan_csv(credit), credit)
    )
    assert result["score"] == trained["score"]
    later, expected = pl.read_csv(LATER), trained.predict(LATER, id="application")
    for rows in (later, later.to_arrow().to_reader(), later.to_dicts()):
        found = result.predict(rows, id="application")
        assert_frame_equal(found.astype({"application": "str"}), expected, check_exact=True)
    assert_frame_equal(outfold.predict(result, later.row(0, named=True)), expected.iloc[:1, 1:])
    assert outfold.check(later)["columns"] == outfold.check(LATER)["columns"]

    found, expected = (
        outfold.monitor(model, rows, fail_on=[])
        for model, rows in ((result, later), (trained, LATER))
    )
    assert found["drift"]["realised_score"] == expected["drift"]["realised_score"]
    assert_frame_equal(found.tables["drift"], expected.tables["drift"])


def test_forecast_with_future_values(tmp_path):
    random = np.random.default_rng(0)
    days = np.datetime64("2024-01-01") + np.arange(87)
    sales = pl.DataFrame({"day": days, "offer": random.integers(0, 2, 87)})
    past = sales[:80].with_columns(sold=20 + 9 * pl.col("offer") + random.integers(0, 3, 80))
    past.write_csv(tmp_path / "past.csv")
    sales[80:].write_csv(tmp_path / "future.csv")
    found, expected = (
        outfold.forecast(data, "sold", "day", 7, future=future, cores=1).tables["forecast"]
        for data, future in (
            (past, sales[80:].to_arrow()),
            (tmp_path / "past.csv", tmp_path / "future.csv"),
        )
    )
    assert_frame_equal(found, expected)


@pytest.mark.filterwarnings("ignore::outfold.serving.model.DataWarning")
def test_related_tables(tmp_path):
    visits, orders, _ = busy_shop(rows=300)
    visits.to_csv(tmp_path / "visits.csv", index=False)
    orders.to_csv(tmp_path / "orders.csv", index=False)
    visits, orders = pl.from_pandas(visits), pl.from_pandas(orders)
    link = {"data": orders.lazy(), "left_on": "customer", "time": "placed"}
    result = outfold.train(
        visits, "y", as_of="at", related={"orders": link}, models="linear", cores=1
    )
    assert result.model.related.features
    expected = result.predict(tmp_path / "visits.csv", related={"orders": tmp_path / "orders.csv"})
    assert_frame_equal(result.predict(visits, related={"orders": orders.to_arrow()}), expected)
