"""Planted values are looked for in every byte that a command writes."""

import io
import json
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from outfold.adapters import workspace
from outfold.core.settings.runs import TrainSettings
from outfold.data.reading import read_table
from outfold_tasks.training import still_dropped

SECRETS = (b"hushmail", b"hushnote", b"9876543210", b"9.877e+10", b"98,765,4", b"1911-11")
DROPPED = ("email", "salary", "born", "note")
DROP = [word for name in DROPPED for word in ("--drop", name)]


def people(seed, rows=160):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    return pd.DataFrame(
        {
            "x": x,
            "z": x + random.normal(size=rows),
            "email": [
                f"p{each}@hushmail.org{' ' * int(each == 3)}" for each in np.arange(rows) % 20
            ],
            "salary": ["hushnote", *(98765432100 + random.integers(0, 3, rows - 1))],
            "born": pd.Timestamp("1911-11-01") + pd.to_timedelta(random.integers(0, 9, rows), "D"),
            "note": [f"hushnote says {each} things" for each in range(rows)],
            "clinic": [f"leftout{each}" for each in random.integers(0, 12, rows)],
            "site": "leftout",
            "y": 3 * x + random.normal(size=rows),
        }
    )


def unpacked(content):
    yield content
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.namelist():
                yield from unpacked(archive.read(member))


def holding(folder, secrets):
    return [
        (path.name, secret)
        for path in folder.rglob("*")
        if path.is_file()
        for content in unpacked(path.read_bytes())
        for secret in secrets
        if secret in content
    ]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    for seed in (0, 1):
        people(seed).to_csv(folder / f"{seed}.csv", index=False)
    rule = {"column": "email", "regex": "example"}
    own = {"type": "expect_column_values_to_match_regex", "kwargs": rule, "severity": "warning"}
    (folder / "suite.json").write_text(json.dumps({"expectations": [own]}))
    return folder / "0.csv", folder / "1.csv", folder / "suite.json"


def test_no_value_of_a_dropped_column_is_stored_or_shown(files, cli, tmp_path):
    first, second, suite = files
    model = tmp_path / "0" / "model"
    aim = ["--target", "y", "--group", "clinic"]
    learn = [*aim, "--models", "linear", "--suite", suite, *DROP]
    commands = [
        ["train", first, *learn, "--against", second],
        ["update", model, second],
        ["monitor", model, second],
        ["diagnose", first, "--target", "y", *DROP],
        ["drift", first, second, *DROP],
        ["cluster", first, "--k", 2, *DROP],
        ["rules", first, *DROP],
        ["lifecycle", first, *learn, "--register", "people"],
        ["train", second, *aim, "--refit", model],
    ]
    commands = [[*words, "--out", tmp_path / str(at)] for at, words in enumerate(commands)]
    for words in [*commands, ["check", second, "--model", model]]:
        outcome = cli(*words)
        assert outcome.code == 0, outcome.err
        assert not [each for each in SECRETS if each.decode() in outcome.out + outcome.err], words
    assert holding(tmp_path, SECRETS) == []
    # Digits alone could be any other test's.
    assert holding(workspace.home(), SECRETS[:2]) == []
    assert holding(model, [b"leftout"]) == []
    assert holding(tmp_path / "0", [b"leftout"])


def test_a_refit_drops_the_same_columns_unless_a_setting_names_them():
    model = SimpleNamespace(contract={"meta": {"dropped": ["EMAIL", "gone", "x", "site", "y"]}})
    settings = TrainSettings(data="a.csv", target="y", keep=("X",), group="site")
    assert still_dropped(model, read_table(people(0)), settings) == ["email"]
