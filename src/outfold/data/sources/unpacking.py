"""Compressed files, pipes and stored objects, as plain files that can be read more than once."""

import errno
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa

from outfold.core.errors import InputError, listing
from outfold.core.stores import Place, local_copy
from outfold.data.limits import check_unpacked
from outfold.data.sources.address import PACKED

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
# zipfile raises RuntimeError for a password, and ValueError for an offset before the start.
DAMAGED = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
)


def is_machines_fault(error: Exception) -> bool:
    """Whether the disk, the network or the memory failed, so that the file is not to blame."""
    codes = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOMEM, *_NO_ROOM)
    if isinstance(error, MemoryError):
        # Only a damaged length asks for a hundred terabytes.
        return not re.search(r"size \d{15}", str(error))
    return getattr(error, "errno", None) in codes


@contextmanager
def plain_file(place: Place) -> Iterator[tuple[Path, str]]:
    """A regular file with the unpacked content, and the name that tells its format."""
    with local_copy(place) as path:
        if path.is_file() and path.suffix.lower() not in PACKED:
            yield path, place.name
            return
        with tempfile.TemporaryDirectory(prefix="outfold-") as folder:
            copy = Path(folder) / "table"
            yield copy, _unpack(path, copy)


def _unpack(path: Path, copy: Path) -> str:
    with path.open("rb") as file, copy.open("wb") as out, ExitStack() as stack:
        try:
            name, stream = _unpacked(path, file, stack)
            while out.write(stream.read(2**22)):
                if stream is not file:
                    check_unpacked(path.name, path.stat().st_size, out.tell())
        except DAMAGED as error:
            if isinstance(error, InputError) or is_machines_fault(error):
                raise
            raise InputError(
                f"{path.name} could not be unpacked ({error}). Copy it again, or pass it unpacked."
            ) from error
    return name


def _unpacked(path: Path, file: IO[bytes], stack: ExitStack) -> tuple[str, IO[bytes]]:
    suffix = path.suffix.lower()
    if suffix in _CODECS:
        return path.stem, stack.enter_context(pa.CompressedInputStream(file, _CODECS[suffix]))
    if suffix == ".xz":
        return path.stem, stack.enter_context(lzma.open(file))
    if suffix != ".zip":
        return path.name, file
    archive = stack.enter_context(zipfile.ZipFile(file))
    names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not Path(name).name.startswith(("._", ".DS_Store"))]
    if len(names) != 1:
        raise InputError(
            f"{path.name} should hold one table, but holds {listing(names) or 'nothing'}. "
            "Unpack it, and name the file to read."
        )
    check_unpacked(path.name, path.stat().st_size, archive.getinfo(names[0]).file_size)
    return Path(names[0]).name, stack.enter_context(archive.open(names[0]))
