"""What a table as a whole shows of its decimal mark, for guessing columns that show none."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.errors import InputError
from outfold.core.settings.reading import ReadSettings
from outfold.data.columns.cells import is_text, matches
from outfold.data.columns.marks import prevailing
from outfold.data.columns.numbers import parse_numbers
from outfold.data.columns.outcome import Style
from outfold.data.schema import Schema

_ROWS = 200
_COLUMNS = 200


def named_style(settings: ReadSettings, schema: Schema | None) -> Style:
    try:
        zone = settings.time_zone and ZoneInfo(settings.time_zone).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"--time-zone names {settings.time_zone!r}, which is no time zone. Give a name from "
            "the IANA database, such as America/New_York or UTC."
        ) from None
    missing = settings.missing + (schema.missing if schema else ())
    return Style(missing, settings.decimal, settings.date_order, zone, settings.percentages)


def with_table_mark(style: Style, columns: Iterable[pa.ChunkedArray]) -> Style:
    heads = [
        chunk.cast(pa.large_string())
        for cells in islice(columns, _COLUMNS)
        if is_text(cells)
        for chunk in cells.slice(0, _ROWS).chunks
    ]
    texts = pa.concat_arrays([*heads, pa.array([], pa.large_string())]).drop_null()
    texts = pc.ascii_trim_whitespace(texts)
    mark, in_doubt = None, style.separator == ";"
    # Without a comma between digits, or a semicolon between cells, nothing is in question.
    if in_doubt or matches(texts, r"\d,\d").any():
        parsed = parse_numbers(texts)
        shown = prevailing({each: int(parsed.only(each).sum()) for each in ".,"})
        if shown == ".":
            mark, in_doubt = ".", False
        elif shown == ",":
            # "1,2" may also be a list of answers, so it takes more to turn 1.234 into 1234.
            sure = in_doubt or matches(texts, r"\d\.\d{3},\d").any()
            mark, in_doubt = "," if sure else None, True
    return replace(style, table_mark=mark, points_in_doubt=in_doubt)
