"""Seeded properties. READING_EXAMPLES sets how many cases each one tries."""

import gzip
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from reading_tools import values

from outfold.core.errors import InputError
from outfold.data.reading import read_batches, read_table
from outfold.data.writing import write_table

EXAMPLES = int(os.environ.get("READING_EXAMPLES", "12"))
seeded = settings(
    max_examples=EXAMPLES,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)

# A workbook holds 15 digits, and times to the millisecond.
NUMBERS = st.floats(-1e14, 1e14).map(lambda number: float(f"{number:.15g}"))
INSTANTS = st.integers(-(10**9), 4 * 10**9).map(lambda second: pd.Timestamp(second, unit="s"))
# Reading trims spaces and merges letter case on purpose, so the texts avoid both.
TEXTS = st.text("ab,;\t|\"'\n=+(<é字 ", max_size=8).map(
    lambda text: f"w{' '.join(text.split(' '))}z"
)
KINDS = [
    NUMBERS,
    st.integers(-(10**9), 10**9),
    INSTANTS,
    st.booleans(),
    st.sampled_from(["007", "07", "x"]),
]


@st.composite
def frames(draw):
    rows = draw(st.integers(1, 8))
    columns = {"key": [f"k{at}" for at in range(rows)]}
    for at, kind in enumerate(
        draw(st.lists(st.sampled_from([*KINDS, TEXTS]), min_size=1, max_size=4))
    ):
        cells = draw(st.lists(st.none() | kind, min_size=rows, max_size=rows))
        if kind is TEXTS:
            cells = [cell and f"{row}{cell}" for row, cell in enumerate(cells)]
        columns[f"{at}{draw(TEXTS)}"] = pd.Series(cells, dtype=object)
    return pd.DataFrame(columns)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx"])
@seeded
@given(frame=frames())
def test_a_table_written_and_read_again_keeps_its_values(tmp_path, suffix, frame):
    write_table([frame], tmp_path / f"a.{suffix}")
    table = read_table(tmp_path / f"a.{suffix}")
    assert list(table.frame) == list(frame)
    for name in frame:
        assert values(table, name) == [str(x) if isinstance(x, bool) else x for x in frame[name]]


@seeded
@given(
    numbers=st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=6),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
    template=st.sampled_from(["{}", "${}", "{} €", "{}%", " {} "]),
)
def test_formatted_numbers_keep_their_values(column, numbers, marks, template):
    spelt = [f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks)) for cents in numbers]
    assert values(column(map(template.format, spelt))) == [cents / 100 for cents in numbers]


def sample_bytes(name, folder):
    frame = pd.DataFrame(
        {
            "x": np.linspace(-3, 2000, 12),
            "day": pd.date_range("2026-01-10", periods=12),
            "city": ["Köln", 'a "b", c', None] * 4,
        }
    )
    if name.endswith("jsonl"):
        return frame.to_json(orient="records", lines=True, date_format="iso").encode()
    if name.endswith("feather"):
        frame.to_feather(folder / name)
    else:
        write_table([frame], folder / name.removesuffix(".gz"))
    content = (folder / name.removesuffix(".gz")).read_bytes()
    return gzip.compress(content, mtime=0) if name.endswith(".gz") else content


def mangled(content, random):
    content = bytearray(content)
    for _ in range(random.integers(1, 4)):
        at = int(random.integers(len(content) + 1))
        pieces = [b"", random.bytes(1), b'"', b"\n", b",", b";", b"\0", b"9" * 30, content[:at]]
        piece = pieces[random.integers(len(pieces))]
        content[
            at : at + [0, len(piece), 9, len(content)][random.choice(4, p=[0.2, 0.6, 0.15, 0.05])]
        ] = piece
    return bytes(content)


@pytest.mark.parametrize(
    "name", ["a.csv", "a.csv.gz", "a.jsonl", "a.parquet", "a.feather", "a.xlsx"]
)
def test_mangled_bytes_give_a_table_or_a_refusal(tmp_path, name):
    content, path = sample_bytes(name, tmp_path), tmp_path / name
    path.write_bytes(content)
    schema = read_table(path).schema
    for seed in range(2 * EXAMPLES):
        path.write_bytes(mangled(content, np.random.default_rng(seed)))
        try:
            tables = (
                list(read_batches(path, schema=schema, rows=5)) if seed % 2 else [read_table(path)]
            )
        except InputError as error:
            assert error.exit_code == 2
        else:
            assert all(
                len(table) and list(table.frame) == list(table.schema.types) for table in tables
            )
