"""Text files in any encoding, as UTF-8."""

import codecs
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from charset_normalizer import from_bytes

from outfold.core.errors import InputError

# What spreadsheets save, in order of preference.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BLOCK_BYTES = 2**18


def codec_of(file: Path, named: str | None) -> str:
    """The codec that was named, or else the one that the file is in."""
    if named is None:
        # With no text to score, it takes the first that decodes. Scores mislead on a few cells.
        match = from_bytes(
            _sample(file),
            steps=1,
            chunk_size=0,
            cp_isolation=_ENCODINGS,
            preemptive_behaviour=False,
        ).best()
        if match is None:
            raise UnicodeError
        named = match.encoding
    try:
        "".encode(named)
    except LookupError as error:
        raise InputError(
            f"--encoding {named!r} is not known. Common ones are utf-8, cp1252 and utf-16."
        ) from error
    return codecs.lookup(named).name


def _sample(file: Path) -> bytes:
    """The first block that is not plain ASCII, since a file may be larger than memory."""
    with file.open("rb") as stream:
        while block := stream.read(_BLOCK_BYTES):
            if not block.isascii():
                sample = bytearray(block)
                # It must not end in the middle of a character.
                while not sample[-2:].isascii() and (more := stream.read(2)):
                    sample += more
                return bytes(sample)
    return b""


@contextmanager
def as_utf8(file: Path, codec: str) -> Iterator[Path]:
    if codec in ("utf-8", "utf-8-sig"):
        yield file
        return
    with tempfile.TemporaryDirectory(prefix="outfold-") as folder:
        copy = Path(folder) / "table"
        with (
            file.open(encoding=codec, newline="") as text,
            copy.open("w", encoding="utf-8", newline="") as out,
        ):
            shutil.copyfileobj(text, out)
        yield copy


def open_text(file: Path) -> IO[str]:
    return file.open(encoding="utf-8-sig", newline="")
