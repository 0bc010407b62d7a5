import json
import zipfile
from fractions import Fraction

import numpy as np
import pytest
import skops.io

from outfold import storage
from outfold.errors import InputError
from outfold.problem import Target


def test_values_come_back_as_they_were(tmp_path):
    value = {"target": Target("größe", "binary", (True, False), 0), 3: (b"\x00", None, np.inf)}
    storage.dump((value, np.arange(3)), tmp_path / "stored")
    loaded, array = storage.load(tmp_path / "stored")
    assert loaded == value
    assert array.tolist() == [0, 1, 2]


def test_what_would_need_pickling_is_not_written(tmp_path):
    with pytest.raises(TypeError, match="Fraction"):
        storage.dump(Fraction(1, 2), tmp_path / "stored")


@pytest.mark.parametrize(
    ("node", "message"),
    [({"class": "Popen", "fields": {}}, "damaged"), ({"skops": "0"}, "Fraction")],
)
def test_a_type_outside_the_trusted_list_is_not_loaded(node, message, tmp_path):
    with zipfile.ZipFile(tmp_path / "stored", "w") as archive:
        archive.writestr("object.json", json.dumps(node))
        archive.writestr("0", skops.io.dumps(Fraction(1, 2)))
    with pytest.raises(InputError, match=message):
        storage.load(tmp_path / "stored")
