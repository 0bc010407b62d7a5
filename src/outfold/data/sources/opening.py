"""Open any source as batches of untyped cells, with the reader of its kind."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from outfold.core.errors import InputError
from outfold.core.stores import Place, StorePath, place_of
from outfold.data.notes import Note
from outfold.data.sources.address import check_source, is_url, url_kind
from outfold.data.sources.batch import Batch, Request, empty_source, resized
from outfold.data.sources.delta_log import Snapshot, find_snapshot
from outfold.data.sources.folders import refuse_logged_table
from outfold.data.sources.frames import read_frame
from outfold.data.sources.kinds import DELTA, PARQUET, SOURCE_KINDS, SourceKind
from outfold.data.sources.text import as_utf8, codec_of, open_text
from outfold.data.sources.unpacking import plain_file

Source: TypeAlias = str | Place | pd.DataFrame


def describe_source(source: Source) -> tuple[str, str]:
    """A short name, and the full address. A URL that holds a password is refused."""
    if isinstance(source, pd.DataFrame):
        return "table", "DataFrame"
    if not isinstance(source, str | Place):
        raise InputError(
            f"The data must be a path, a database URL or a DataFrame, not {type(source).__name__}."
        )
    return check_source(source)


def open_source(source: Source, request: Request) -> Iterator[Batch]:
    if isinstance(source, pd.DataFrame):
        tables = read_frame(source)
    elif is_url(str(source)):
        tables = _read(url_kind(str(source)), str(source), "a database", request)
    else:
        tables = _read_path(place_of(source), request)
    # `map` keeps no hold on a table, so its columns are freed one by one as they are typed.
    return map(request.batch, resized(tables, request))


def _read(
    kind: SourceKind, source: Place | Snapshot | str, name: str, request: Request
) -> Iterator[pa.Table]:
    # A later file may differ in kind from the training table, whose settings it shares.
    for setting, needed in {"query": "database", "sheet": "workbook"}.items():
        if getattr(request.settings, setting) and kind.setting != setting and not request.known:
            raise InputError(f"--{setting} needs a {needed}, and {name} is none. Leave it out.")
    yield from resolve_name(f"{__package__}.{kind.reader}")(source, name, request)


def _read_path(path: Place, request: Request) -> Iterator[pa.Table]:
    try:
        if snapshot := find_snapshot(path):
            yield from _read(DELTA, snapshot, snapshot.folder.name, request)
            return
        if path.is_dir() or not path.exists():
            yield from _read(PARQUET, path, path.name, request)
            return
        with plain_file(path) as (file, name):
            kind = _binary_kind(file, name)
            if kind is PARQUET and isinstance(path, StorePath):
                refuse_logged_table(path, {path.parent})
            yield from _read(kind, file, name, request) if kind else _read_text(file, name, request)
    except UnicodeError as error:
        tried = request.settings.encoding or "UTF-8, UTF-16 or Windows-1252"
        raise InputError(
            f"{path.name} is not {tried} text throughout. Save it as UTF-8, or name its "
            "encoding, such as --encoding cp1250 or --encoding utf-16-le."
        ) from error
    except (PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error


def _read_text(file: Path, name: str, request: Request) -> Iterator[pa.Table]:
    codec = codec_of(file, request.settings.encoding)
    # Any other code page decodes as Windows-1252 too, but to the wrong letters.
    if codec == "cp1252" and not request.settings.encoding:
        request.notes.append(Note("assumed_encoding", 1))
    with as_utf8(file, codec) as utf8:
        with open_text(utf8) as text:
            start, suffix = text.read(100), Path(name).suffix.lower()
        for kind in SOURCE_KINDS:
            if kind.text is not None and (suffix in kind.suffixes or re.match(kind.text, start)):
                yield from _read(kind, utf8, name, request)
                return


def _binary_kind(file: Path, name: str) -> SourceKind | None:
    with file.open("rb") as stream:
        start = stream.read(263)
    if not start:
        raise empty_source(name)
    if start[257:] in (b"ustar\0", b"ustar ") and b"\0" in start:
        raise InputError(f"{name} is a tar archive. Unpack it, and name the file to read.")
    # A header may begin with the letters of a signature, but not with the bytes that follow them.
    binary = any(byte < 9 or 13 < byte < 32 for byte in start[:16])
    if binary and start.startswith(b"PK\x03\x04") and not zipfile.is_zipfile(file):
        raise InputError(f"{name} is damaged or cut short. Save or copy it again.")
    kinds = [kind for kind in SOURCE_KINDS if binary and start.startswith(kind.signatures)]
    kinds += [kind for kind in SOURCE_KINDS if Path(name).suffix.lower() in kind.suffixes]
    return kinds[0] if kinds and kinds[0].text is None else None
