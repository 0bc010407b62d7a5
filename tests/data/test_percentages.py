import pandas as pd
import pytest

from outfold.core.errors import InputError
from outfold.core.settings.data import ReadSettings
from outfold.data.reading import read_table


def later(trained, values, **settings):
    schema = read_table(pd.DataFrame({"rate": trained})).schema
    table = read_table(pd.DataFrame({"rate": values}), ReadSettings(**settings), schema)
    table.require(["rate"])
    return table.frame["rate"].tolist()


@pytest.mark.parametrize("values", [[0.12, 0.3], ["0.12", "1"]])
def test_fractions_in_place_of_percentages_are_refused(values):
    with pytest.raises(InputError, match="'0.12' in row 1 could be a fraction.*--percentages"):
        later(["12%", "30%", "7.5%"], values)


def test_percentages_whose_scale_is_plain_are_read():
    assert later(["12%", "30%", "7.5%"], [12, 0.5]) == [12, 0.5]
    assert later(["12%", "30%", "7.5%"], ["0.5%", "0.2%"]) == [0.5, 0.2]
    assert later(["0.1%", "0.3%", "0.75%"], [0.5, 0.2]) == [0.5, 0.2]


def test_a_percent_sign_is_read_on_the_scale_of_training():
    assert later([0.12, 0.5, 0.9], ["12.3%", "0.5%", "0.3"]) == [0.123, 0.005, 0.3]
    assert later([12, 50, 90], ["12.3%", "0.5%"]) == [12.3, 0.5]


@pytest.mark.parametrize(
    ("trained", "values", "fractions", "points"),
    [
        ([0.12, 0.5, 0.9], ["0.5%"], [0.005], [0.5]),
        ([1.2, 1.5, 2.4], ["150%"], [1.5], [150]),
        (["12%", "150%"], [1.2, 0.3], [120, 30], [1.2, 0.3]),
        (["0.1%", "0.75%"], [0.005], [0.5], [0.005]),
    ],
)
def test_a_scale_in_doubt_is_refused_until_named(trained, values, fractions, points):
    with pytest.raises(InputError, match="--percentages"):
        later(trained, values)
    assert later(trained, values, percentages="fractions") == fractions
    assert later(trained, values, percentages="points") == points


def test_both_scales_in_one_training_column_are_refused_until_named():
    frame = pd.DataFrame({"rate": ["12%", "0.3", "40%"]})
    with pytest.raises(InputError, match="--percentages"):
        read_table(frame)
    table = read_table(frame, ReadSettings(percentages="fractions"))
    assert table.frame.rate.tolist() == [12, 30, 40]
    assert read_table(frame[1:2], schema=table.schema).frame.rate.tolist() == [30]
    assert later(["12%", "30", "0.5"], ["0.5"]) == [0.5]
