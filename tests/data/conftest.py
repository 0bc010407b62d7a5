import csv

import pytest

from outfold.core.settings.data import ReadSettings
from outfold.data.reading import read_table


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as the content of a file."""

    def from_content(content, schema=None, name="table.csv", **settings):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadSettings(**settings), schema)

    return from_content


@pytest.fixture
def column(tmp_path):
    """Reads cells as the column x of a CSV file."""

    def from_cells(cells, schema=None, delimiter=",", **settings):
        path = tmp_path / "column.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            rows = [("n", "x"), *((f"r{at}", cell) for at, cell in enumerate(cells))]
            csv.writer(file, delimiter=delimiter).writerows(rows)
        return read_table(path, ReadSettings(**settings), schema)

    return from_cells
