"""What a table as a whole shows of its decimal mark, for columns that do not show their own."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from outfold.settings.reading import ReadSettings
from outfold.tables.columns.cells import is_text, matches
from outfold.tables.columns.numbers import parse_numbers
from outfold.tables.columns.outcome import Style
from outfold.tables.schema import Schema

_ROWS = 200
_COLUMNS = 200


def table_style(
    cells: Mapping[str, pa.ChunkedArray],
    separator: str | None,
    settings: ReadSettings,
    schema: Schema | None,
) -> Style:
    known = schema.types if schema else {}
    heads = [
        chunk.cast(pa.large_string())
        for name in [name for name in cells if known.get(name) == "number" or not known][:_COLUMNS]
        if is_text(cells[name])
        for chunk in cells[name].slice(0, _ROWS).chunks
    ]
    texts = pa.concat_arrays([*heads, pa.array([], pa.large_string())]).drop_null()
    texts = pc.ascii_trim_whitespace(texts)
    mark, in_doubt = None, separator == ";"
    # Without a comma between digits, or a semicolon between cells, nothing is in question.
    if in_doubt or matches(texts, r"\d,\d").any():
        parsed = parse_numbers(texts)
        points, commas = parsed.only(".").sum(), parsed.only(",").sum()
        if points > 9 * commas:
            mark, in_doubt = ".", False
        elif commas > 9 * points:
            # "1,2" may also be a list of answers, so it takes more to turn 1.234 into 1234.
            sure = separator == ";" or matches(texts, r"\d\.\d{3},\d").any()
            mark, in_doubt = "," if sure else None, True
    trained = {column.decimal for column in schema.columns.values()} if schema else set()
    return Style(
        missing=settings.missing + (schema.missing if schema else ()),
        decimal=settings.decimal,
        date_order=settings.date_order,
        table_mark=mark,
        mark_changed=mark is not None and mark not in trained,
        points_in_doubt=in_doubt,
        comma_separated=separator == ",",
    )
