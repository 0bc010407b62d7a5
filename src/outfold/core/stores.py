"""Objects in S3 and other stores, reached through fsspec and named as paths are. Quick to import.

Credentials come only from each store's own configuration, never from an address.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal, Self, TypeAlias
from urllib.parse import unquote

from outfold.core.credentials import without_secrets
from outfold.core.errors import InputError, OutfoldError

# The package that gives fsspec each scheme.
_DRIVERS = {
    **dict.fromkeys(("s3", "s3a"), "s3fs"),
    **dict.fromkeys(("gs", "gcs"), "gcsfs"),
    **dict.fromkeys(("az", "abfs", "abfss"), "adlfs"),
}
# s3fs holds this many parts of 50 MiB while it uploads. Its default is 10.
_OPTIONS = {"s3fs": {"max_concurrency": 2}}
# `pathlib.Path` keeps only one of the two slashes.
_ADDRESS = re.compile(rf"({'|'.join(_DRIVERS)}):/+([^/]*)/*(.*?)/*", re.IGNORECASE | re.DOTALL)
_OTHER_URL = re.compile(r"([a-z][\w+]+)://", re.IGNORECASE)
# Enough for a request's latency to matter little.
BLOCK_BYTES = 2**24
_CREDENTIALS = {
    "s3fs": "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
    "gcsfs": "GOOGLE_APPLICATION_CREDENTIALS",
    "adlfs": "AZURE_STORAGE_CONNECTION_STRING",
}
# By name, since each driver's library is optional.
_OF_CREDENTIALS = re.compile(r"Credential|Token|Profile|Authentication|SSO")
_OF_SETTINGS = re.compile(r"ParamValidation|ValueError|Invalid|ConfigParse|Redirect|Malformed|400")
# What a conditional write that came second is told. s3fs knows only AWS's form of the first.
_LOST_RACE = ("PreconditionFailed", "ConditionalRequestConflict")


class StoreUnreachable(OutfoldError, ConnectionError):
    """The store did not answer, or an object changed while it was read. Trying again may help."""


@dataclass(frozen=True, order=True)
class StorePath:
    """An object, or a prefix of objects. It is no `os.PathLike`, so nothing takes it for a file."""

    # Such as s3://name.
    bucket: str
    key: str = ""

    def __str__(self) -> str:
        return f"{self.bucket}/{self.key}" if self.key else self.bucket

    def __truediv__(self, name: str) -> Self:
        return replace(self, key=f"{self.key}/{name}" if self.key else name)

    @property
    def parts(self) -> tuple[str, ...]:
        return (self.bucket, *(self.key.split("/") if self.key else ()))

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> Self:
        return replace(self, key=self.key.rpartition("/")[0])

    @property
    def parents(self) -> list[Self]:
        return [self.parent, *self.parent.parents] if self.key else []

    def with_name(self, name: str) -> Self:
        return self.parent / name

    def absolute(self) -> Self:
        return self

    def is_relative_to(self, other: "Place") -> bool:
        return self.parts[: len(other.parts)] == other.parts

    def relative_to(self, other: "Place") -> PurePosixPath:
        return PurePosixPath(*self.parts[len(other.parts) :])

    def exists(self) -> bool:
        return bool(self.info())

    def is_file(self) -> bool:
        return self.info().get("type") == "file"

    def is_dir(self) -> bool:
        return self.info().get("type") == "directory"

    def info(self) -> dict[str, Any]:
        """Empty if nothing is there. fsspec's own `isfile` would say the same of a refusal."""
        try:
            return self.call("info")
        except FileNotFoundError:
            return {}

    def files(self) -> dict[Self, dict[str, Any]]:
        """The objects at or below it, each with its details, without the markers of folders."""
        try:
            found = self.call("find", detail=True)
        except FileNotFoundError:
            return {}
        return {self._of(name): found[name] for name in sorted(found) if not name.endswith("/")}

    def iterdir(self) -> list[Self]:
        return sorted({self._of(name) for name in self.call("ls", detail=False)} - {self})

    def read_bytes(self) -> bytes:
        return self.call("cat_file")

    def read_text(self, encoding: str = "utf-8") -> str:
        return self.read_bytes().decode(encoding)

    @contextmanager
    def open(self, mode: Literal["rb"]) -> Iterator[IO[bytes]]:
        """Seekable. s3fs sends the ETag with each request, so two versions are never mixed."""
        with self.call("open", mode, cache_type="readahead", block_size=2**16) as stream:
            yield _Guarded(stream, self)  # type: ignore[misc]

    def download(self, file: Path) -> None:
        with self.open("rb") as stream, file.open("wb") as copy:
            shutil.copyfileobj(stream, copy, BLOCK_BYTES)

    def call(self, method: str, *args: Any, **options: Any) -> Any:
        """A method of fsspec's that takes this path first."""
        with self.reaching() as (filesystem, path):
            return getattr(filesystem, method)(path, *args, **options)

    @contextmanager
    def reaching(self) -> Iterator[tuple[Any, str]]:
        """fsspec's file system and its name for this path, in a block whose failures are plain."""
        if not find_spec(self._driver):
            raise InputError(f"{self.bucket} needs a package. Run: pip install {self._driver}")
        try:
            filesystem, root = _connect(self.bucket, self._driver, _process_state())
            yield filesystem, f"{root}/{self.key}".rstrip("/")
        except (FileNotFoundError, FileExistsError) as error:
            raise type(error)(str(self)) from None
        except Exception as error:
            if isinstance(error, OutfoldError | MemoryError):
                raise
            if (cause := _cause(error)) in _LOST_RACE:
                raise FileExistsError(str(self)) from None
            # The next try reads the credentials anew.
            _connect.cache_clear()
            raise self._explained(error, cause) from None

    def require_bucket(self) -> None:
        """Access may be limited to a prefix, and a store that refuses to tell has the bucket."""
        try:
            found = StorePath(self.bucket).exists()
        except InputError:
            return
        if not found:
            raise InputError(f"There is no bucket {self.bucket}. Check its name.")

    @property
    def _driver(self) -> str:
        return _DRIVERS[self.bucket.partition(":")[0]]

    def _of(self, name: str) -> Self:
        return replace(self, key=name.partition("/")[2].rstrip("/"))

    def _explained(self, error: Exception, cause: str) -> OutfoldError:
        variables = _CREDENTIALS[self._driver]
        if isinstance(error, PermissionError):
            return InputError(
                f"Access to {self} is denied ({cause}). Check the credentials ({variables}), and "
                "that they may list and read there, and for an output also write and delete."
            )
        if _OF_CREDENTIALS.search(cause):
            return InputError(f"{self} needs valid credentials ({cause}). Set {variables}.")
        if _OF_SETTINGS.search(cause):
            return InputError(
                f"{self} cannot be used ({cause}). Check the address, the store's region and "
                "endpoint, and that the credentials have not expired."
            )
        if cause == "FileExpired":
            return StoreUnreachable(f"{self} changed while it was read. Try again.")
        return StoreUnreachable(
            f"{self} cannot be reached ({cause}). Check the network and the store's endpoint, and "
            "try again."
        )


Place: TypeAlias = Path | StorePath


class _Guarded:
    """A stream whose failures are explained, unlike those of whatever is done with its bytes."""

    def __init__(self, stream: Any, path: StorePath) -> None:
        self._stream, self._path = stream, path

    def read(self, size: int = -1) -> bytes:
        with self._path.reaching():
            return self._stream.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def is_in_store(location: object) -> bool:
    return bool(_ADDRESS.fullmatch(str(location)))


def place_of(location: str | Place) -> Place:
    """The refusals do not repeat the address, which may hold a secret."""
    if isinstance(location, StorePath):
        return location
    text = str(location)
    if not (found := _ADDRESS.fullmatch(text)):
        if other := _OTHER_URL.match(text):
            raise InputError(
                f"{other[1]}:// is no place for files. Name a path, or an address that starts "
                "with s3://, gs:// or az://."
            )
        return Path(location).expanduser()
    scheme, bucket, key = found[1].lower().replace("s3a", "s3"), found[2], found[3]
    # Only Azure's addresses have an @, between the container and the account.
    has_user = ":" in bucket or ("@" in bucket and _DRIVERS[scheme] != "adlfs")
    if (
        has_user
        or re.search(r"\?[\w-]+=", text)
        or without_secrets(plain := unquote(text)) != plain
    ):
        raise InputError(
            f"A {scheme}:// address cannot hold a password, a token or a query, since it is "
            f"recorded with the run. Give {scheme}://BUCKET/KEY, and set "
            f"{_CREDENTIALS[_DRIVERS[scheme]]}."
        )
    if not bucket:
        raise InputError(f"The address names no bucket. Give {scheme}://BUCKET/KEY.")
    return StorePath(f"{scheme}://{bucket}", key)


@contextmanager
def local_copy(place: Place) -> Iterator[Path]:
    """A file itself, or an object as a temporary file of the same name."""
    if isinstance(place, Path):
        yield place
        return
    with tempfile.TemporaryDirectory(prefix="outfold-") as folder:
        place.download(copy := Path(folder, re.sub(r'[\\:*?"<>|]', "_", place.name[-100:])))
        yield copy


def _cause(error: Exception) -> str:
    """A code or a class. A library's own words may quote a key or a signed request."""
    response = getattr(error.__cause__ or error, "response", None)
    code = response.get("Error", {}).get("Code") if isinstance(response, dict) else None
    return str(code or type(error).__name__)


def _process_state() -> tuple[object, ...]:
    """A connection belongs to one process, and keeps the credentials that it first found."""
    prefixes = ("AWS_", "GOOGLE_", "AZURE_")
    return (os.getpid(), *(pair for pair in os.environ.items() if pair[0].startswith(prefixes)))


@lru_cache(maxsize=8)
def _connect(bucket: str, driver: str, _state: tuple[object, ...]) -> tuple[Any, str]:
    from fsspec import url_to_fs

    # A listing that was kept would hide a change from a process that lives long.
    options = {"skip_instance_cache": True, "use_listings_cache": False}
    filesystem, root = url_to_fs(bucket, **options, **_OPTIONS.get(driver, {}))
    return filesystem, root.rstrip("/")
