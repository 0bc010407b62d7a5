"""Seeded properties: under a learnt schema, a row has its true values or is refused."""

import os

import numpy as np
import pandas as pd
import pytest

from outfold.core.errors import InputError
from outfold.data.reading import read_batches, read_table

EXAMPLES = int(os.environ.get("READING_EXAMPLES", "12"))
# The separator, the marks of thousands and decimals, and the layout of a date. No file can tell
# two locales apart that agree in the first or last and contradict each other, so none here do.
LOCALES = [
    (",", "", ".", "%Y-%m-%d"),
    (",", ",", ".", "%m/%d/%Y"),
    (";", ".", ",", "%d.%m.%Y"),
    (";", "", ",", "%d-%m-%Y"),
    (";", " ", ",", "%d.%m.%y"),
    ("|", "'", ".", "%d %b %Y"),
    (",", "", ".", "%y-%m-%d"),
]


def made_up(random, rows):
    """Three decimals, thousands and small days make most cells ambiguous on their own."""
    days = np.where(random.random(rows) < 0.7, random.integers(0, 12, rows), 20)
    months = pd.date_range("2022-01-01", periods=36, freq="MS")
    return pd.DataFrame(
        {
            "small": random.integers(500, 9000, rows) / 1000,
            "whole": random.integers(500, 9000, rows).astype(float),
            "large": random.integers(2000, 20_000, rows) / 4,
            "day": random.choice(months, rows) + days.astype("timedelta64[D]"),
        }
    )


def written(frame, locale, path):
    separator, thousands, decimal, layout = locale
    marks = str.maketrans({",": thousands, ".": decimal})
    cells = frame.drop(columns="day").map(lambda x: f"{x:,g}".translate(marks))
    cells.assign(day=frame.day.dt.strftime(layout)).to_csv(path, sep=separator, index=False)
    return path


def outcome(path, schema, rows):
    """The typed frame, or the reason that it was refused."""
    try:
        tables = list(read_batches(path, schema=schema, rows=rows))
        for table in tables:
            table.require(schema.columns)
    except InputError as error:
        return str(error)
    return pd.concat([table.frame for table in tables], ignore_index=True)


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_locale_order_subset_and_batch_size_never_change_a_value(tmp_path, seed):
    random = np.random.default_rng(seed)
    own, truth = LOCALES[seed % (len(LOCALES) - 1)], made_up(random, 60)
    schema = read_table(written(truth, own, tmp_path / "training.csv")).schema
    for locale in LOCALES:
        rows = truth.sample(random.choice([1, 2, 6]), random_state=random).reset_index(drop=True)
        path = written(rows, locale, tmp_path / "later.csv")
        whole, cut = (outcome(path, schema, size) for size in (100, int(random.integers(1, 4))))
        assert isinstance(whole, str) == isinstance(cut, str)
        for result in (whole, cut):
            if isinstance(result, str):
                assert locale != own, result
                assert "--decimal" in result or "--date-order" in result
            else:
                pd.testing.assert_frame_equal(result, rows, check_dtype=False, check_exact=True)
