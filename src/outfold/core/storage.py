"""Fitted objects as JSON and plain arrays, so that loading them runs no pickled code."""

import dataclasses
import hashlib
import json
import zipfile
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from outfold.core import format_1
from outfold.core.errors import InputError, listing

T = TypeVar("T", bound=type)

# Of an archive, and so of a model. A change of a stored name or field needs a new one.
FORMAT = 2

# The only classes that loading can build. Their names and fields are part of the model format.
_STORABLE: dict[str, Callable[..., Any]] = {}
_NAMES: dict[type, str] = {}

# What scikit-learn estimators may hold beyond the types that skops trusts by itself.
_TRUSTED_BY_SKOPS = ["sklearn.tree._tree.Tree"]

# The zip's comment, which is the end of the file, is the SHA-256 of all that comes before it.
_CHECKSUM_BYTES = 64
# The last record of a zip, and its length when there is no comment.
_END_RECORD, _END_BYTES = b"PK\x05\x06", 22


def storable(name: str) -> Callable[[T], T]:
    """Allow a dataclass in a stored model, under a name that stays when the class moves."""

    def register(cls: T) -> T:
        if _STORABLE.setdefault(name, cls) is not cls:
            raise TypeError(f"Two storable classes are named {name!r}")
        _NAMES[cls] = name
        return cls

    return register


def formerly_stored(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Load a class that is written no more, by a function from its fields to today's object."""
    return lambda build: _STORABLE.setdefault(name, build)


def dump(value: object, path: Path) -> None:
    """Write storable dataclasses, containers, arrays and scikit-learn estimators to one zip."""
    with zipfile.ZipFile(path, "w") as archive:
        document = {"format": FORMAT, "value": _encode(value, archive)}
        archive.writestr(zipfile.ZipInfo("object.json"), json.dumps(document))
        archive.comment = b"0" * _CHECKSUM_BYTES
    checksum = _checksum(path)
    with path.open("rb+") as file:
        file.seek(-_CHECKSUM_BYTES, 2)
        file.write(checksum)


def load(path: Path, modules: Mapping[str, str] | None = None) -> Any:
    """Read what `dump` wrote, in this format or an earlier one. Lists come back as tuples.

    `modules` says where to import a stored name from, for classes that may not be imported yet.
    """
    verify(path)
    try:
        with zipfile.ZipFile(path) as archive:
            match json.loads(archive.read("object.json")):
                case {"format": written} if written != FORMAT:
                    raise InputError(
                        f"{path} has format {written}, and this Outfold reads formats 1 to "
                        f"{FORMAT}. Upgrade Outfold."
                    )
                case {"value": node}:
                    return _decode(node, archive, modules or {})
                case node:
                    return _decode(format_1.migrate(node), archive, modules or {})
    except (zipfile.BadZipFile, KeyError) as error:
        raise _damaged(path, error) from error


def verify(path: Path) -> None:
    """Refuse an archive that is not as `dump` wrote it."""
    if not path.is_file():
        raise _damaged(path, "it is missing")
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _CHECKSUM_BYTES))
        end = file.read()
    if not end[-_END_BYTES:].startswith(_END_RECORD):
        if end != _checksum(path):
            raise _damaged(path, "its checksum does not match")
        return
    # An archive of format 1 has only the checksums of its members.
    try:
        with zipfile.ZipFile(path) as archive:
            member = archive.testzip()
    except Exception as error:  # a wrong byte in a header fails in many ways
        raise _damaged(path, str(error) or "it is cut short") from error
    if member is not None:
        raise _damaged(path, f"the checksum of its part {member!r} does not match")


def _damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is damaged ({cause}). Restore it, or train again.")


def _checksum(path: Path) -> bytes:
    digest, left = hashlib.sha256(), path.stat().st_size - _CHECKSUM_BYTES
    with path.open("rb") as file:
        while left > 0 and (block := file.read(min(left, 2**20))):
            digest.update(block)
            left -= len(block)
    return digest.hexdigest().encode()


def _encode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple | list):
        return [_encode(item, archive) for item in value]
    if isinstance(value, dict):
        return {"pairs": _encode(list(value.items()), archive)}
    if type(value) in _NAMES:
        fields = {
            f.name: _encode(getattr(value, f.name), archive) for f in dataclasses.fields(value)
        }
        return {"class": _NAMES[type(value)], "fields": fields}
    member = zipfile.ZipInfo(str(len(archive.filelist)))
    if isinstance(value, bytes):
        archive.writestr(member, value, zipfile.ZIP_DEFLATED, compresslevel=1)
        return {"bytes": member.filename}
    if isinstance(value, np.ndarray):
        with archive.open(member, "w", force_zip64=True) as file:
            np.save(file, value, allow_pickle=False)
        return {"array": member.filename}
    if type(value).__module__.startswith("sklearn."):
        import skops.io

        archive.writestr(member, skops.io.dumps(value), zipfile.ZIP_DEFLATED, compresslevel=1)
        return {"skops": member.filename}
    raise TypeError(f"{type(value).__name__} cannot be stored in a model")


def _decode(node: Any, archive: zipfile.ZipFile, modules: Mapping[str, str]) -> Any:
    match node:
        case list():
            return tuple(_decode(item, archive, modules) for item in node)
        case {"pairs": pairs}:
            return dict(_decode(pairs, archive, modules))
        case {"class": name, "fields": fields}:
            if name in modules:
                import_module(modules[name])
            values = {key: _decode(item, archive, modules) for key, item in fields.items()}
            return _STORABLE[name](**values)
        case {"bytes": member}:
            return archive.read(member)
        case {"array": member}:
            with archive.open(member) as file:
                return np.lib.format.read_array(file, allow_pickle=False)
        case {"skops": member}:
            return _load_estimator(archive.read(member))
    return node


def _load_estimator(data: bytes) -> Any:
    import skops.io

    if untrusted := set(skops.io.get_untrusted_types(data=data)) - set(_TRUSTED_BY_SKOPS):
        raise InputError(
            f"This model holds {listing(sorted(untrusted))}, which Outfold never writes, so it was "
            "not loaded. Get the model again from a source that you trust."
        )
    return skops.io.loads(data, trusted=_TRUSTED_BY_SKOPS)
