"""Polars, Arrow and records are read as a CSV file of the same rows is."""

from datetime import date

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import outfold
from outfold.data.reading import read_table
from outfold.data.sources.in_memory import as_pandas

FORMS = {
    "polars": lambda frame: frame,
    "lazy": lambda frame: frame.lazy(),
    "arrow": lambda frame: frame.to_arrow(),
    "batch": lambda frame: frame.to_arrow().combine_chunks().to_batches()[0],
    "stream": lambda frame: frame.to_arrow().to_reader(max_chunksize=7),
    "duckdb": lambda frame: duckdb.connect().from_arrow(frame.to_arrow()),
    "categorical": lambda frame: frame.cast({"town": pl.Categorical}),
    "records": lambda frame: frame.to_dicts(),
    "sparse records": lambda frame: [
        {key: cell for key, cell in row.items() if cell is not None} for row in frame.to_dicts()
    ],
    "lists": lambda frame: frame.to_dict(as_series=False),
    "series": lambda frame: frame.to_dict(),
    "by row number": lambda frame: {
        name: dict(enumerate(cells)) for name, cells in frame.to_dict(as_series=False).items()
    },
}
QUICK = {"models": ("linear",), "folds": 2, "cores": 1}


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)

    def some(values):
        gap = random.integers(4, 9)
        return [None if at % 9 == gap else each for at, each in enumerate(values)]

    return pl.DataFrame(
        {
            "key": some((2**60 + random.permutation(80)).tolist()),
            "rooms": some(random.integers(1, 9, 80).tolist()),
            "size": some(random.normal(50, 9, 80).round(2).tolist()),
            "town": some(random.choice(["Ely", "York", "007"], 80).tolist()),
            "day": some([date(2024, 1 + at % 12, 1 + at % 28) for at in range(80)]),
            "new": some((random.random(80) < 0.5).tolist()),
        }
    )


@pytest.fixture(scope="module")
def y(frame):
    return (frame["size"].fill_null(50) + 3 * frame["rooms"].fill_null(4)).alias("y")


@pytest.fixture(scope="module")
def fitted(frame, y):
    return outfold.Regressor(**QUICK).fit(frame, y)


@pytest.mark.parametrize("form", FORMS)
def test_a_table_is_read_as_its_csv_file_is(frame, form, tmp_path):
    frame.write_csv(tmp_path / "rows.csv")
    expected, found = read_table(tmp_path / "rows.csv"), read_table(as_pandas(FORMS[form](frame)))
    assert found.schema.types == expected.schema.types
    # A file spells true in its own way.
    assert list(found.frame.pop("new").cat.codes) == list(expected.frame.pop("new").cat.codes)
    assert_frame_equal(found.frame, expected.frame, check_exact=True)


@pytest.mark.parametrize("form", FORMS)
def test_an_estimator_predicts_the_same_from_every_form(fitted, frame, form):
    np.testing.assert_array_equal(fitted.predict(FORMS[form](frame)), fitted.predict(frame))


def test_an_estimator_learns_from_polars_what_it_learns_from_pandas(fitted, frame, y):
    plain = frame.cast({"key": pl.String}).to_pandas()
    expected = outfold.Regressor(**QUICK).fit(plain, y.to_numpy()).predict(plain)
    np.testing.assert_allclose(fitted.predict(frame), expected, 1e-12)
    assert list(fitted.feature_names_in_) == frame.columns
    record = dict(reversed(frame.row(3, named=True).items()))
    assert fitted.predict(record) == pytest.approx(expected[3:4])


def test_a_users_pipeline_gets_the_dtypes_of_a_file(frame, y):
    floats = make_column_transformer(("passthrough", make_column_selector(dtype_include="float64")))
    model = outfold.Regressor(**QUICK | {"models": [make_pipeline(floats, Ridge()), "linear"]})
    model.fit(frame.select("rooms", "size").fill_null(5).lazy(), y)
    assert len(model.comparisons_) == 1


def test_an_arrow_table_that_came_from_pandas_keeps_only_a_named_index():
    rows = pd.DataFrame({"x": [1, 2, 3]}, index=[9, 4, 7])
    assert list(as_pandas(pa.Table.from_pandas(rows))) == ["x"]
    assert list(as_pandas(pa.Table.from_pandas(rows.rename_axis("key")))) == ["key", "x"]


def test_a_nested_record_becomes_columns():
    table = read_table(as_pandas({"home": {"rooms": 3, "size": 9.5}}))
    assert table.frame.to_dict("records") == [{"home.rooms": 3, "home.size": 9.5}]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"a": [1, 2], "b": [1]}, "'a' has another length than 'b'"),
        ({"a": 1, "tags": ["x", "y"]}, "list of records"),
        ([], "no rows"),
        ({}, "no rows"),
        (pl.DataFrame({"a": []}), "no rows"),
        (pl.Series([1, 2]), "Series cannot be read as a table"),
        (pa.table([[1], [2]], names=["a", "a"]), "More than one column is named 'a'"),
        ([[1, 2]], "not list"),
    ],
)
def test_what_is_no_table_is_refused_with_the_cause(data, cause):
    with pytest.raises(outfold.InputError, match=cause):
        read_table(as_pandas(data))
