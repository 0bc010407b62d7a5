"""A new kind of source needs a reader and a line in the table, and nothing else."""

import pyarrow as pa

from outfold.data.reading import read_batches, read_table
from outfold.data.sources import kinds, opening


def read_pairs(file, name, request):
    for line in file.read_text().splitlines():
        yield pa.table({key: [cell] for key, cell in (each.split("=") for each in line.split())})


def test_a_new_format_is_unpacked_batched_and_typed_like_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr(kinds, "read_pairs", read_pairs, raising=False)
    pairs = kinds.SourceKind("kinds:read_pairs", text=r"\w+=")
    monkeypatch.setattr(opening, "SOURCE_KINDS", (pairs, *kinds.SOURCE_KINDS))
    path = tmp_path / "events.log.gz"
    with pa.output_stream(path) as out:
        out.write(b"price=$1.50 paid=yes\nprice=$2 paid=no\nprice=n/a paid=no\n")
    table = read_table(path)
    assert table.schema.types == {"price": "number", "paid": "boolean"}
    assert table.frame["price"].tolist()[:2] == [1.5, 2]
    assert [len(batch) for batch in read_batches(path, rows=2)] == [2, 1]
