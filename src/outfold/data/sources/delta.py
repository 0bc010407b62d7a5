"""Delta Lake tables. `deltalake` reads the log, and the live files are read as any Parquet is.

So the rows have one order, memory is bounded, and only fsspec needs a store's credentials.
"""

import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from outfold.core.errors import InputError, listing
from outfold.core.stores import Place, StorePath
from outfold.data.limits import check_width
from outfold.data.sources.batch import Request
from outfold.data.sources.columnar import check_memory, pieces_of, reading
from outfold.data.sources.delta_log import LOG, Snapshot

# The reader features of Delta's protocol that are honoured, or whose use is refused below.
_FEATURES = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "typeWidening"}
_FEATURES |= {"variantType", "variantType-preview", "columnMapping", "deletionVectors"}
# A checkpoint in several parts may be incomplete, so it cannot stand for the commits before it.
_WHOLE_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(\.[0-9a-f-]{36})?\.(parquet|json)")
_LOG_ENTRY = re.compile(r"(\d{20})\.(json|checkpoint\.[\w.-]+)")
_ELSEWHERE = "Pass its rows as a DataFrame, or export them to Parquet."


def read(snapshot: Snapshot, name: str, request: Request) -> Iterator[pa.Table]:
    schema, files = _state(snapshot)
    check_width(len(schema))
    check_memory(sum(file.get("num_records") or 0 for file in files), len(schema), request)
    # Rows that were appended later come later.
    for file in sorted(files, key=lambda file: (file["modification_time"], file["path"])):
        path, constants = _path_of(snapshot, unquote(file["path"])), file.get("partition") or {}
        if not path.exists():
            raise InputError(
                f"{snapshot} has lost its file {path.name}, as after VACUUM. Read a later version."
            )
        with reading(f"{path.name} of {name}", "Parquet"):
            for piece in pieces_of(path, request.batch_rows(len(schema)), as_stored=True):
                columns = [_column(piece, field, constants) for field in schema]
                yield pa.table(columns, names=schema.names)


def _column(piece: pa.Table, field: pa.Field, constants: dict[str, Any]) -> Any:
    """A file lacks the partition columns, and any that were added to the table after it."""
    # Delta ignores the case of a name, so a file may spell it otherwise.
    stored = {name.lower(): name for name in piece.column_names}.get(field.name.lower())
    if stored is not None and field.name not in constants:
        return piece[stored].cast(field.type)
    return pa.repeat(pa.scalar(constants.get(field.name), field.type), len(piece))


def _state(snapshot: Snapshot) -> tuple[pa.Schema, list[dict[str, Any]]]:
    """The schema, and the log's entry for each live file."""
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    with _local_log(snapshot) as folder:
        try:
            table = DeltaTable(folder, snapshot.version)
            _check_protocol(table, snapshot)
            schema, files = pa.schema(table.schema().to_arrow()), pa.table(table.get_add_actions())
        except DeltaError as error:
            cause = "".join(str(error).splitlines()[:1])[:200].rstrip(".")
            raise InputError(
                f"The log of {snapshot} cannot be read: {cause}. Name a later version, or restore "
                "the log."
            ) from None
    names = set(files.column_names)
    if "deletion_vector" in names and files["deletion_vector"].null_count < len(files):
        raise InputError(
            f"{snapshot} has deletion vectors, which Outfold does not apply. Run REORG TABLE ... "
            "APPLY (PURGE) on it, or pass its rows as a DataFrame."
        )
    wanted = names & {"path", "modification_time", "num_records", "partition"}
    return schema, files.select(sorted(wanted)).to_pylist()


def _check_protocol(table: Any, snapshot: Snapshot) -> None:
    protocol = table.protocol()
    unknown = set(protocol.reader_features or ()) - _FEATURES
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        unknown.add("columnMapping")
    if protocol.min_reader_version > 3:
        unknown.add(f"reader version {protocol.min_reader_version}")
    if unknown:
        raise InputError(
            f"{snapshot} uses {listing(sorted(unknown))}, which Outfold does not read. {_ELSEWHERE}"
        )


def _path_of(snapshot: Snapshot, name: str) -> Place:
    parts = PurePosixPath(name).parts
    if parts[0] == "/" or parts[0].endswith(":") or ".." in parts:
        raise InputError(
            f"{snapshot} has files outside its folder, as a shallow clone has. {_ELSEWHERE}"
        )
    return snapshot.folder / name


@contextmanager
def _local_log(snapshot: Snapshot) -> Iterator[Path]:
    """A folder with as much of the log as this version needs: from its last checkpoint on."""
    if not isinstance(snapshot.folder, StorePath):
        yield snapshot.folder
        return
    log = snapshot.folder / LOG
    names = [str(path.relative_to(log)) for path in log.files()]
    checkpoints = (int(found[1]) for found in map(_WHOLE_CHECKPOINT.fullmatch, names) if found)
    start = max((each for each in checkpoints if each <= snapshot.version), default=0)
    entries = filter(None, map(_LOG_ENTRY.fullmatch, names))
    needed = [entry[0] for entry in entries if start <= int(entry[1]) <= snapshot.version]
    needed += [name for name in names if re.fullmatch(r"_sidecars/[\w.-]+\.parquet", name)]
    with tempfile.TemporaryDirectory(prefix="outfold-") as folder, ThreadPoolExecutor(8) as pool:
        Path(folder, LOG, "_sidecars").mkdir(parents=True)
        list(pool.map(lambda name: (log / name).download(Path(folder, LOG, name)), needed))
        yield Path(folder)
