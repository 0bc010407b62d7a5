"""The files of a folder or a glob, which is read whole or refused."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from outfold.core.errors import InputError
from outfold.data.sources.address import glob_matches, is_glob

# These formats keep deleted or uncommitted rows in their files. Only the log says which count.
_LOGS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json*": "an Iceberg table",
    "_spark_metadata": "the output of a Spark stream",
}
_NO_ROWS = re.compile(
    r"_(common_)?metadata|\._.*|thumbs\.db|desktop\.ini|.*\$folder\$|"
    r"(readme|licen[cs]e)(\.(md|txt|rst))?",
    re.IGNORECASE,
)
_TABLE_NAME = re.compile(
    r".*\.(csv|tsv|xlsx?|ods|jsonl|ndjson|parquet|pq|arrow|feather|orc|avro)(\.(gz|zip|zst))?",
    re.IGNORECASE,
)


def parquet_files(path: Path) -> list[Path]:
    """Every file that holds rows, in order. Each is Parquet, whatever its name."""
    root = path
    while not root.exists() and is_glob(root):
        root = root.parent
    named = [path] if path.exists() else glob_matches(path)
    found = sorted({file for each in named for file in _files_below(each, ())})
    _refuse_logged_table(path, {root, *(file.parent for file in found)})
    if path.is_file():
        return found
    files = [file for file in found if _holds_rows(file, file.relative_to(root))]
    if not files:
        raise InputError(
            f"There is no Parquet file at {path}. Name one file, or a folder of Parquet."
        )
    return files


def _refuse_logged_table(path: Path, folders: set[Path]) -> None:
    """Refuse a path if one of its folders belongs to a table that has a transaction log."""
    real = {folder.resolve() for folder in folders}
    for folder in sorted(real.union(*(each.parents for each in real))):
        for pattern, kind in _LOGS.items():
            if any(glob.iglob(pattern, root_dir=folder)):  # noqa: PTH207
                raise InputError(
                    f"{path.name or path} cannot be read as plain Parquet: {folder} is {kind}, "
                    "whose files may hold rows that were deleted or never committed. Export its "
                    "current rows to Parquet elsewhere, or pass them as a DataFrame."
                )


def _files_below(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:
        for each in path.iterdir():
            yield from _files_below(each, (*above, real))


def _holds_rows(file: Path, name: Path) -> bool:
    """False for a marker such as _SUCCESS. Any other file that is not Parquet is refused."""
    if _NO_ROWS.fullmatch(file.name):
        return False
    parquet = False
    if file.is_file():
        with file.open("rb") as stream:
            parquet = stream.read(4) == b"PAR1"
    hidden = any(part.startswith((".", "_")) and "=" not in part for part in name.parts)
    if hidden and (parquet or _TABLE_NAME.fullmatch(file.name)):
        raise InputError(
            f"{name} may hold rows, but is named as hidden or unfinished files are. Rename it "
            "without the leading . or _, or move it out of the folder."
        )
    if not hidden and not parquet:
        raise InputError(
            f"Several files make one table only as Parquet, and {name} is none. Save it as "
            "Parquet, or name just the files to read with a quoted glob such as 'data/*.parquet'."
        )
    return parquet
