import json
import re
import zipfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import skops.io

from outfold.core import storage
from outfold.core.errors import InputError
from outfold.core.problem import Target


def test_values_come_back_as_they_were(tmp_path):
    value = {"target": Target("größe", "binary", (True, False), 0), 3: (b"\x00", None, np.inf)}
    storage.dump((value, np.arange(3)), tmp_path / "stored")
    loaded, array = storage.load(tmp_path / "stored")
    assert loaded == value
    assert array.tolist() == [0, 1, 2]


@pytest.mark.parametrize("checksum", [True, False], ids=["with a checksum", "from before it"])
def test_no_flipped_byte_changes_what_is_loaded(tmp_path, checksum):
    path = tmp_path / "stored"
    storage.dump((np.arange(9.0), b"text" * 9), path)
    if not checksum:
        with zipfile.ZipFile(path, "a") as archive:
            archive.comment = b""
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    assert storage.load(path)[1] == b"text" * 9
    for at, byte in enumerate(whole):
        path.write_bytes(whole[:at] + bytes([byte ^ 1 << rng.integers(8)]) + whole[at + 1 :])
        try:
            array, text = storage.load(path)
        except InputError as error:
            assert "damaged" in str(error)
        else:
            assert not checksum and (array.tolist(), text) == (list(range(9)), b"text" * 9)


def test_what_would_need_pickling_is_not_written(tmp_path):
    with pytest.raises(TypeError, match="Fraction"):
        storage.dump(Fraction(1, 2), tmp_path / "stored")


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"class": "Popen", "fields": {}}, "damaged"),
        ({"skops": "0"}, "Fraction"),
        ({"format": 99, "value": None}, "has format 99.*Upgrade Outfold"),
    ],
)
def test_an_untrusted_type_or_a_newer_format_is_not_loaded(node, message, tmp_path):
    with zipfile.ZipFile(tmp_path / "stored", "w") as archive:
        archive.writestr("object.json", json.dumps(node))
        archive.writestr("0", skops.io.dumps(Fraction(1, 2)))
    with pytest.raises(InputError, match=message):
        storage.load(tmp_path / "stored")


def test_no_two_storable_classes_share_a_name():
    """They would clash only in a process that happens to import both."""
    sources = (
        path.read_text(encoding="utf-8") for path in Path(storage.__file__).parents[1].rglob("*.py")
    )
    names = [name for source in sources for name in re.findall(r'@storable\("(\w+)"', source)]
    assert len(set(names)) == len(names) > 30
