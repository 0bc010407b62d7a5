"""One table with many everyday faults, through the command line, the Python API and MLflow."""

import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import outfold
from outfold.serving.model import DataWarning

CLASSES = ["<=50K", ">50K", "rare"]
USED = ["size, cm", "a[0]", "rate (%)", "größe", "code", "price", "day"]


def awkward_table():
    random = np.random.default_rng(0)
    y = np.repeat([0, 1, 2, 0], [60, 39, 1, 3])
    rows = len(y)

    def signal():
        return y + random.normal(size=rows)

    frame = pd.DataFrame(
        {
            "row": np.arange(1, rows + 1),
            "id": 1234567890123456789 + random.permutation(rows),
            "size, cm": (10 + signal()).round(2),
            "a[0]": (20 + 3 * signal()).astype(int),
            "rate (%)": [f"{40 + 9 * value:.0f}%" for value in signal()],
            "größe": [f"{2 + value / 5:.0f}.234,50" for value in 9 + 3 * signal()],
            "code": np.array(["007", "07", "7"])[np.digitize(signal(), [0, 1])],
            "price": [f"${1500 + 300 * value:,.2f}" for value in signal()],
            "day": [f"{day:02d}/04/2026" for day in random.integers(1, 29, rows)],
            "empty": None,
            "constant": "same",
            "once": [3.5] + [None] * (rows - 1),
            "Income ": [*np.array(CLASSES)[y[:100]], None, None, None],
        }
    ).astype("str")
    frame.loc[[3, 4, 5], "size, cm"] = ["n/a", "?", "-"]
    return frame


TABLE = awkward_table()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    TABLE.to_csv(folder / "table.csv", index=False)
    return outfold.train(folder / "table.csv", "income", models="linear", out=folder / "out")


@pytest.fixture(scope="module", params=["command line", "python", "mlflow"])
def door(request):
    return request.param


@pytest.fixture
def predict(door, run, cli, tmp_path, recwarn):
    """Predictions as text, and any warnings. A refusal is a ValueError with its message."""

    def through(rows, **options):
        if door == "command line":
            rows.to_csv(tmp_path / "rows.csv", index=False)
            flags = [word for key, value in options.items() for word in (f"--{key}", value)]
            out = tmp_path / "out.csv"
            result = cli("predict", run.model_path, tmp_path / "rows.csv", "--out", out, *flags)
            if result.code:
                assert result.code == 2
                raise ValueError(result.err)
            return pd.read_csv(out, dtype={"id": "str", "code": "str"}), result.err
        if door == "python":
            predictions = outfold.load(run.model_path).predict(rows, **options)
        else:
            import mlflow

            try:
                predictions = mlflow.pyfunc.load_model(str(run.model_path)).predict(
                    rows, params=options
                )
            except mlflow.MlflowException as error:
                raise ValueError(error.message) from error
        warned = " ".join(str(each.message) for each in recwarn if each.category is DataWarning)
        return predictions.reset_index(drop=True), warned

    return through


def test_training_says_what_it_did(run):
    findings = {each["code"]: each for each in run["findings"]}
    assert (run["task"], run["rows"]) == ("multiclass", 100)
    assert "'rare'" in findings["rare_class"]["message"]
    assert findings["missing_target"]["rows"] == [101, 102, 103]
    assert findings["missing_words"]["rows"] == [4, 5, 6]
    dropped = {"row": "identifier", "id": "identifier", "empty": "empty", "constant": "constant"}
    assert run["features"]["dropped"].items() >= dropped.items()
    assert set(run["features"]["used"]) >= set(USED)
    schema = outfold.load(run.model_path).schema
    assert sorted(schema.columns["code"].levels) == ["007", "07", "7"]
    assert {schema.types[name] for name in ("size, cm", "rate (%)", "größe", "price")} == {"number"}
    assert schema.columns["day"].date_order == "dmy"


def test_the_layout_of_a_batch_changes_no_prediction(predict):
    expected, _ = predict(TABLE)
    assert list(expected) == ["prediction", *(f"probability_{label}" for label in CLASSES)]
    assert set(expected.prediction) == set(CLASSES[:2])
    shuffled = TABLE.iloc[:, ::-1].drop(columns="Income ").assign(extra="03/04/2026")
    assert_frame_equal(predict(shuffled)[0], expected)
    # Alone, this row's code would be a number, and its date would fit both orders.
    row = TABLE.index[(TABLE.code == "7") & (TABLE.day < "12")][0]
    assert_frame_equal(
        predict(TABLE[row : row + 1])[0], expected[row : row + 1].reset_index(drop=True)
    )


@pytest.mark.parametrize("name", ["id", "code"])
def test_a_column_is_passed_through_unchanged(predict, name):
    assert predict(TABLE, id=name)[0][name].tolist() == TABLE[name].tolist()


def test_a_gap_and_a_new_level_are_scored(predict):
    rows = TABLE[:6].assign(code=["new", "new", "7", "7", "7", "7"])
    rows.loc[2, "a[0]"] = None
    predictions, warned = predict(rows)
    assert np.allclose(predictions.iloc[:, 1:].sum(axis=1), 1)
    assert "2 in 'code' ('new')" in warned


def test_a_broken_batch_is_refused(predict):
    with pytest.raises(ValueError, match="no column 'größe'"):
        predict(TABLE.drop(columns="größe"))
    with pytest.raises(ValueError, match="'price' should hold numbers"):
        predict(TABLE.assign(price="ask us"))


def test_check_holds_a_batch_to_the_stored_contract(run, cli, tmp_path):
    TABLE.assign(price=None).to_csv(tmp_path / "blank.csv", index=False)
    result = cli("check", tmp_path / "blank.csv", "--model", run.model_path, "--json")
    failed = [each for each in json.loads(result.out)["findings"] if each["status"] == "failed"]
    assert (result.code, [each["columns"] for each in failed]) == (3, [["price"]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,x,y\n1,2,3\n", "named 'x'"),
        ("x,yy\n1,2\n", "Did you mean 'yy'"),
        ("x,y\n" + "03/04/2026,a\n05/06/2026,b\n" * 9, "--date-order"),
        ("x,y\n1,a\n2,b\n3,c\n4,a\n5,b\n", "at least 10 rows"),
        ("x,y\n" + "1,a\n2,a\n" * 9, "at least two classes"),
        ("x,y\n", "at least one row"),
        ("", "at least one row"),
    ],
)
def test_a_table_that_cannot_be_learnt_from_exits_2(cli, tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text)
    result = cli("train", tmp_path / "table.csv", "--target", "y")
    assert result.code == 2
    assert message in " ".join(result.err.split())
    assert "Traceback" not in result.err
