"""Limits well above real use. Beyond them a table is refused before it exhausts the machine."""

from outfold.core.errors import InputError

MAX_COLUMNS = 50_000
MAX_CLASSES = 1_000
MAX_CELL_BYTES = 2**20
# A packed file may unpack to this size, or to this many times its own if that is more.
UNPACKED_BYTES = 2**29
UNPACKED_RATIO = 200


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that its rows are on separate lines, or leave columns out."
        )


def check_unpacked(name: str, packed: int, unpacked: int) -> None:
    most = max(UNPACKED_BYTES, UNPACKED_RATIO * packed)
    if unpacked > most:
        raise InputError(
            f"{name} unpacks to more than {most / 2**20:,.0f} MiB, the limit for a file of its "
            "size. If you trust it, unpack it or save it as CSV, and pass that file."
        )


def oversized_cell(where: str) -> InputError:
    return InputError(
        f"{where} holds a cell of more than {MAX_CELL_BYTES:,} bytes, which is the limit. "
        "Look for a quote that is never closed, or shorten the cell."
    )
