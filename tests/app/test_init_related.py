"""`outfold init` on a folder or a database of several tables."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from related_tables import shop

from outfold.core.settings.config import read_config
from outfold.data.reading import read_table
from outfold.data.related.building import build_candidates


@pytest.fixture
def tables():
    visits, orders = shop(rows=100)
    return {
        "visits": visits.rename(columns={"customer": "customer_id"}).assign(id=range(100)),
        "orders": orders.rename(columns={"customer": "CustomerID"}).assign(id=range(900)),
        "customers": pd.DataFrame({"id": range(28), "age": np.arange(28) % 9 + 30}),
        "catalogue": pd.DataFrame({"sku": [f"p{n}" for n in range(40)], "kg": np.arange(40) / 7}),
        "staff": pd.DataFrame({"id": range(50), "age": np.arange(50) % 9 + 30}),
    }


def links_of(settings):
    return {
        name: (table.to, *table.left_on, *table.right_on, table.time)
        for name, table in settings.related.items()
    }


def test_a_folder_is_linked_by_names_and_values(tables, tmp_path, cli):
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    config = tmp_path / "outfold.yaml"
    assert cli("init", tmp_path, "--target", "y", "--out", config).code == 0
    settings = read_config(config).settings
    assert (settings.data, settings.as_of) == (str(tmp_path / "visits.csv"), "at")
    assert links_of(settings) == {
        "customers": (None, "customer_id", "id", None),
        "orders": (None, "customer_id", "CustomerID", "placed"),
        "catalogue": ("orders", "product", "sku", None),
    }
    assert 'No link was found to "staff"' in config.read_text()
    assert (
        "catalogue: mean of kg"
        in build_candidates(read_table(settings.data), settings, ["y"]).table.frame
    )


def test_a_database_is_linked_by_its_foreign_keys(tmp_path, cli):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript(
            """CREATE TABLE "the days" (a, b, y, PRIMARY KEY (a, b));
            CREATE TABLE sales (p, q, amount, FOREIGN KEY (p, q) REFERENCES "the days" (a, b));
            CREATE TABLE forecasts (y); INSERT INTO forecasts VALUES (1)"""
        )
        rows = [(n % 5, n // 5, n / 7) for n in range(30)]
        database.executemany('INSERT INTO "the days" VALUES (?, ?, ?)', rows)
        database.executemany("INSERT INTO sales VALUES (?, ?, ?)", rows * 2)
        database.commit()
    words = ["init", tmp_path / "shop.db", "--target", "y", "--out", tmp_path / "outfold.yaml"]
    assert "--table" in cli(*words).err
    assert cli(*words, "--table", "the days").code == 0
    settings = read_config(tmp_path / "outfold.yaml").settings
    assert settings.query == 'SELECT * FROM "the days"'
    assert links_of(settings) == {"sales": (None, "a", "b", "p", "q", None)}


def test_the_parts_of_one_table_are_not_related(tables, tmp_path, cli):
    (tmp_path / "parts").mkdir()
    for name in ("first", "second"):
        tables["visits"].to_parquet(tmp_path / "parts" / f"{name}.parquet")
    assert cli("init", tmp_path / "parts", "--target", "y", "--out", tmp_path / "a.yaml").code == 0
    assert not read_config(tmp_path / "a.yaml").settings.related
