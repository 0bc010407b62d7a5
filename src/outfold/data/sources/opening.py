"""Tell what kind of source has been named, and open it."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from outfold.core.errors import InputError
from outfold.data.notes import Note
from outfold.data.sources import columnar, delimited, excel, frames, records, sql
from outfold.data.sources.address import check_source, is_url
from outfold.data.sources.batch import Batch, Request
from outfold.data.sources.folders import parquet_files, refuse_logged_table
from outfold.data.sources.text import as_utf8, codec_of, open_text
from outfold.data.sources.unpacking import plain_file

Source: TypeAlias = str | Path | pd.DataFrame

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"FEA1": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"SQLite format 3\0": "sqlite",
    b"PK\x03\x04": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
}
_SUFFIXES = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
    ".xlsx": "excel",
}
_JSON = (".jsonl", ".ndjson", ".json")
_RECORD = re.compile(r'\s*(\[\s*)?\{\s*"')


def describe_source(source: Source) -> tuple[str, str]:
    """A short name, and the full address. A URL that holds a password is refused."""
    if isinstance(source, pd.DataFrame):
        return "table", "DataFrame"
    if not isinstance(source, str | Path):
        raise InputError(
            f"The data must be a path, a database URL or a DataFrame, not {type(source).__name__}."
        )
    return check_source(source)


def open_source(source: Source, request: Request) -> Iterator[Batch]:
    if isinstance(source, pd.DataFrame):
        yield from frames.batches(source, request)
    elif is_url(str(source)):
        yield from sql.batches(str(source), request)
    else:
        path = Path(source).expanduser()
        try:
            yield from _open_path(path, request)
        except UnicodeError as error:
            tried = request.settings.encoding or "UTF-8, UTF-16 or Windows-1252"
            raise InputError(
                f"{path.name} is not {tried} text throughout. Save it as UTF-8, or name its "
                "encoding, such as --encoding cp1250 or --encoding utf-16-le."
            ) from error
        except (PermissionError, IsADirectoryError, NotADirectoryError) as error:
            raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error


def _open_path(path: Path, request: Request) -> Iterator[Batch]:
    if path.is_dir() or not path.exists():
        yield from columnar.parquet_batches(parquet_files(path), path, request)
        return
    with plain_file(path) as (file, name):
        kind = _kind(file, name)
        _check_settings(kind, name, request)
        if kind == "parquet":
            refuse_logged_table(path, {path.parent})
            yield from columnar.parquet_batches([file], path, request)
        elif kind == "arrow":
            yield from columnar.arrow_batches(file, name, request)
        elif kind == "sqlite":
            yield from sql.sqlite_batches(file, request)
        elif kind == "excel":
            yield from excel.batches(file, name, request)
        else:
            yield from _text_batches(file, name, request)


def _text_batches(file: Path, name: str, request: Request) -> Iterator[Batch]:
    named = request.settings.encoding
    codec = codec_of(file, named)
    # Any other code page decodes as Windows-1252 too, but to the wrong letters.
    notes = (Note("assumed_encoding", 1),) if codec == "cp1252" and not named else ()
    with as_utf8(file, codec) as utf8:
        with open_text(utf8) as text:
            is_json = Path(name).suffix.lower() in _JSON or _RECORD.match(text.read(100))
        for batch in (records if is_json else delimited).batches(utf8, name, request):
            yield replace(batch, notes=notes + batch.notes)
            notes = ()


def _kind(file: Path, name: str) -> str:
    with file.open("rb") as stream:
        start = stream.read(263)
    if not start:
        raise InputError(f"{name} is empty. It needs a header and at least one row of data.")
    if start[257:] in (b"ustar\0", b"ustar ") and b"\0" in start:
        raise InputError(f"{name} is a tar archive. Unpack it, and name the file to read.")
    # A header may begin with any letters, but not with the bytes that follow these signatures.
    binary = any(byte < 9 or 13 < byte < 32 for byte in start[:16])
    for signature, kind in _SIGNATURES.items():
        if binary and start.startswith(signature):
            if signature.startswith(b"PK") and not zipfile.is_zipfile(file):
                raise InputError(f"{name} is damaged or cut short. Save or copy it again.")
            return kind
    return _SUFFIXES.get(Path(name).suffix.lower(), "text")


def _check_settings(kind: str, name: str, request: Request) -> None:
    """A later file may differ in kind from the training table, whose settings it shares."""
    settings = request.settings
    if settings.query and kind != "sqlite" and not request.known:
        raise InputError(f"--query needs a database, and {name} is none. Leave it out.")
    if settings.sheet and kind != "excel" and not request.known:
        raise InputError(f"--sheet needs a workbook, and {name} is none. Leave it out.")
