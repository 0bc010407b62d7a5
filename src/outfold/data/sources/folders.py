"""The files of a folder or a glob, which is read whole or refused."""

import glob
import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from outfold.core.errors import InputError
from outfold.core.stores import Place, StorePath
from outfold.data.sources.address import fixed_part, glob_matches, is_below, is_glob
from outfold.data.sources.delta_log import LOG
from outfold.data.sources.kinds import PARQUET

# These formats keep deleted or uncommitted rows in their files. Only the log says which count.
_LOGS = {
    LOG: "a Delta Lake table",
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


def parquet_files(path: Place) -> list[Place]:
    """Every file that holds rows, in order. Each is Parquet, whatever its name."""
    root, found = _objects(path) if isinstance(path, StorePath) else _files(path)
    if path.is_file():
        return [path]
    depth = len(root.parts)
    files = [file for file in found if _holds_rows(file, PurePath(*file.parts[depth:]))]
    if not files:
        raise InputError(
            f"There is no Parquet file at {path}. Name one file, or a folder of Parquet."
        )
    return files


def _files(path: Path) -> tuple[Place, Sequence[Place]]:
    """The folder that was named, and the files that were."""
    root = path
    while not root.exists() and is_glob(root):
        root = root.parent
    named = [path] if path.exists() else glob_matches(path)
    found = sorted({file for each in named for file in _files_below(each, ())})
    refuse_logged_table(path, {each.resolve() for each in {root, *(f.parent for f in found)}})
    return root, found


def _objects(path: StorePath) -> tuple[Place, Sequence[Place]]:
    """One listing shows the logs below the root, where a request for each folder would be slow."""
    root = path if path.exists() else fixed_part(path)
    listed = root.files()
    found = [file for file in listed if is_below(file.parts, path.parts)]
    folders = {folder for file in found for folder in file.parents}
    for file in listed:
        for folder in folders.intersection(file.parents):
            for pattern in _LOGS:
                if _is_log(pattern, file.relative_to(folder)):
                    raise _logged_table(path, folder, pattern)
    refuse_logged_table(path, {root.parent})
    return root, sorted(found, key=lambda file: file.parts)


def refuse_logged_table(path: Place, folders: Collection[Place]) -> None:
    """Refuse a path if one of its folders belongs to a table that has a transaction log."""
    above = set(folders)
    for folder in folders:
        above.update(folder.parents)
    for folder in sorted(above, key=lambda folder: folder.parts):
        for pattern in _LOGS:
            if _has_log(folder, pattern):
                raise _logged_table(path, folder, pattern)


def _has_log(folder: Place, pattern: str) -> bool:
    if isinstance(folder, Path):
        return any(glob.iglob(pattern, root_dir=folder))  # noqa: PTH207
    start, _, rest = pattern.partition("/")
    try:
        inside = (folder / start).iterdir()
    except (FileNotFoundError, InputError):  # access may be limited to a prefix below
        return False
    return any(fnmatchcase(each.name, rest or "*") for each in inside)


def _is_log(pattern: str, name: PurePath) -> bool:
    return fnmatchcase("/".join(name.parts[: pattern.count("/") + 1]), pattern)


def _logged_table(path: Place, folder: Place, pattern: str) -> InputError:
    export = "Export its current rows to Parquet elsewhere, or pass them as a DataFrame."
    return InputError(
        f"{path.name or path} cannot be read as plain Parquet: {folder} is {_LOGS[pattern]}, whose "
        "files may hold rows that were deleted or never committed. "
        + ("Name that folder itself." if pattern == LOG else export)
    )


def _files_below(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:
        for each in path.iterdir():
            yield from _files_below(each, (*above, real))


def _holds_rows(file: Place, name: PurePath) -> bool:
    """False for a marker such as _SUCCESS. Any other file that is not Parquet is refused."""
    if _NO_ROWS.fullmatch(file.name):
        return False
    # In a store each look costs requests, so the suffix is believed until the file is read.
    parquet = isinstance(file, StorePath) and file.suffix in PARQUET.suffixes
    if not parquet and file.is_file():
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
