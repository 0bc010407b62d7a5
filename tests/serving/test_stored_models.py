"""A stored model predicts as it did, or is refused with the versions to install."""

import json
import shutil
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import outfold
from outfold.core import storage

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize(
    "manifest", sorted(FIXTURES.glob("*/*/manifest.json")), ids=lambda p: p.parent.name
)
def test_a_committed_model_still_predicts_the_same(manifest):
    folder = manifest.parent
    found = outfold.predict(folder, folder.with_name("rows.csv"), interval=0.9)
    assert_frame_equal(found, pd.read_csv(folder.with_suffix(".csv")), check_dtype=False, rtol=1e-6)


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained.model_path, tmp_path / "model")


def edit_manifest(folder, **changes):
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["versions"]["lightgbm"] = "4.0.0"
    (folder / "manifest.json").write_text(json.dumps(manifest | changes))


def test_other_versions_are_accepted_only_while_they_agree(folder):
    edit_manifest(folder)
    assert outfold.load(folder).target.name == "Status"
    model, self_test = storage.load(folder / "model.zip")
    storage.dump(
        (model, replace(self_test, expected=self_test.expected * 1.0001)), folder / "model.zip"
    )
    with pytest.raises(outfold.InputError, match="pip install lightgbm==4.0.0"):
        outfold.load(folder)


def test_a_newer_format_is_refused(folder):
    edit_manifest(folder, format=99)
    with pytest.raises(outfold.InputError, match="format is 99, while this Outfold reads"):
        outfold.load(folder)


def test_a_folder_cannot_have_other_code_imported(folder):
    edit_manifest(folder, modules=["this"])
    assert outfold.load(folder).target.name == "Status"
    with zipfile.ZipFile(folder / "model.zip", "w") as archive:
        value = {"class": "this", "fields": {}}
        archive.writestr("object.json", json.dumps({"format": storage.FORMAT, "value": value}))
    with pytest.raises(outfold.InputError, match="damaged"):
        outfold.load(folder)
    assert "this" not in sys.modules


def test_a_truncated_model_is_called_damaged(folder):
    (folder / "model.zip").write_bytes((folder / "model.zip").read_bytes()[:500])
    with pytest.raises(outfold.InputError, match="damaged"):
        outfold.load(folder)


def test_the_remedy_never_fetches_outfold_from_an_index(folder):
    edit_manifest(folder, format=99, versions={"outfold": "0.0.1", "numpy": "1.0"})
    with pytest.raises(outfold.InputError, match="0.0.1 from its source.*pip install numpy==1.0`"):
        outfold.load(folder)


@pytest.mark.parametrize("name", ["contract.json", "manifest.json", "model.zip"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("")])
def test_a_model_that_lacks_a_part_is_refused(cli, credit, folder, name, damage):
    damage(folder / name)
    for words in (("check", credit, "--model", folder), ("monitor", folder, credit)):
        done = cli(*words)
        assert done.code == 2 and name in done.err and "restore it" in done.err.lower()


def test_an_older_model_that_was_logged_had_a_contract(tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1" / "Price", tmp_path / "model")
    (folder / "run.json").write_text('{"run_id": "1", "experiment": "credit"}')
    with pytest.raises(outfold.InputError, match="damaged: contract.json is missing"):
        outfold.load(folder)


def test_nothing_in_the_folder_is_a_pickle(folder):
    with zipfile.ZipFile(folder / "model.zip") as archive:
        contents = [archive.read(name) for name in archive.namelist()]
    contents += [path.read_bytes() for path in folder.iterdir()]
    assert not any(content.startswith(b"\x80") for content in contents)
