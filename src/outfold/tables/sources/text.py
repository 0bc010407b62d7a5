"""Bytes as text."""

import codecs
from pathlib import Path
from typing import IO

from outfold.errors import InputError


def codec_name(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError as error:
        raise InputError(
            f"--encoding {encoding!r} is not known. Common ones are utf-8, cp1252 and utf-16."
        ) from error
    return codecs.lookup(encoding).name


def open_text(file: Path, encoding: str) -> IO[str]:
    codec = codec_name(encoding)
    return file.open(encoding="utf-8-sig" if codec == "utf-8" else codec, newline="")
