import numpy as np
import pandas as pd
import pytest

from outfold.analysis.drift.sampling import sample_batches
from outfold.analysis.monitoring.labels import id_digests, keyed_labels, row_ids
from outfold.core.errors import InputError
from outfold.data.reading import read_batches, read_table


def test_the_sample_is_bounded_uniform_and_in_order():
    place = np.arange(200_000)
    late = pd.Series(place // 10_000).map("level {}".format).where(place >= 100_000)
    frame = pd.DataFrame({"place": place, "late": late})
    sample = sample_batches(read_batches(frame, rows=20_000), 0)
    assert (len(sample), len(sample.frame)) == (200_000, 50_000)
    assert sample.frame["place"].is_monotonic_increasing
    assert np.ptp(np.bincount(sample.frame["place"].astype(int) // 20_000)) < 400
    expected = late[sample.frame["place"].astype(int)].fillna("")
    assert sample.frame["late"].astype("string").fillna("").tolist() == expected.tolist()


def test_identifiers_join_however_each_file_holds_them():
    table = read_table(pd.DataFrame({"id": ["17", " 5", None, "007"], "y": [1, 0, 1, 1]}))
    labels = keyed_labels(table, ["id"], np.arange(4), np.array([1, 0, 1, 1]))
    joined = labels.of(id_digests(pd.Series([5.0, 17.0, np.nan, 7.0])))
    np.testing.assert_array_equal(joined, [0, 1, np.nan, np.nan])


def test_long_identifiers_keep_every_digit():
    assert len(set(id_digests(pd.Series([2**62, 2**62 + 1])))) == 2


def test_two_labels_for_one_row_are_refused():
    with pytest.raises(InputError, match="'id' '3' two different"):
        keyed_labels(read_table(pd.DataFrame({"id": [3, 3]})), ["id"], np.arange(2), np.arange(2))


def test_a_composite_key_joins_by_value_in_any_order_and_needs_every_part():
    months = ["2024-01-31", "2024-02-29", "2024-01-31", None]
    texts = read_table(pd.DataFrame({"customer": ["7", "7", "8", "8"], "month": months}))
    typed = read_table(pd.DataFrame({"Month": pd.to_datetime(months), "customer": [7.0, 7, 8, 8]}))
    ids = row_ids(texts, ["customer", "month"])
    assert len(set(ids)) == 4 and ids[3] == 0
    np.testing.assert_array_equal(ids, row_ids(typed, ["month", "customer"]))


def test_a_composite_key_joins_in_either_unicode_form():
    rows = pd.DataFrame({"city": ["Zürich", "Málaga"], "shop": [1, 2]})
    decomposed = rows.assign(city=rows["city"].str.normalize("NFD"))
    ids = [row_ids(read_table(each), ["city", "shop"]) for each in (rows, decomposed)]
    np.testing.assert_array_equal(*ids)


def test_the_parts_of_a_composite_key_do_not_commute():
    table = read_table(pd.DataFrame({"shop": [1, 2], "item": [2, 1]}))
    assert len(set(row_ids(table, ["shop", "item"]))) == 2
