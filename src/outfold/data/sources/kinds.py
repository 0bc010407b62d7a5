"""Every kind of file and database that can be read. A new one is a module and a line here.

A reader is a function `(source, name, request)` that yields Arrow tables of any length and of one
schema. It is named as text, so that an address can be checked without importing Arrow or pandas.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class SourceKind:
    # `module:function` in this package.
    reader: str
    suffixes: tuple[str, ...] = ()
    # The first bytes of a binary file, which count for more than its suffix.
    signatures: tuple[bytes, ...] = ()
    # For a text format, a pattern for its start. Its reader is given a file in UTF-8.
    text: str | None = None
    # For a URL, its schemes. Its reader is given the URL.
    schemes: tuple[str, ...] = ()
    # The setting that chooses one of several tables in it.
    setting: str | None = None


# A folder or a glob is of this kind too.
PARQUET = SourceKind("columnar:read_parquet", (".parquet", ".pq"), (b"PAR1",))
# A folder with a log. Its reader is given a `Snapshot`.
DELTA = SourceKind("delta:read")
# The first that fits is used.
SOURCE_KINDS = (
    PARQUET,
    DELTA,
    SourceKind("columnar:read_arrow", (".arrow", ".feather"), (b"ARROW1", b"FEA1", b"\xff" * 4)),
    SourceKind("excel:read", (".xlsx",), (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), setting="sheet"),
    SourceKind("sql:read_sqlite", signatures=(b"SQLite format 3\0",), setting="query"),
    SourceKind("sql:read_url", schemes=("sqlite", "postgresql", "postgres"), setting="query"),
    SourceKind("records:read", (".jsonl", ".ndjson", ".json"), text=r'\s*(\[\s*)?\{\s*"'),
    SourceKind("delimited:read", text=""),
)
