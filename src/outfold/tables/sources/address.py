"""Paths and URLs: what they are called, and whether they can be read. Quick to import."""

import re
from pathlib import Path
from urllib.parse import unquote

from outfold.errors import InputError, suggestion

PACKED = (".gz", ".bz2", ".zst", ".lz4", ".xz", ".zip")

_URL = re.compile(r"[a-zA-Z][\w+]+://")
_PASSWORD = re.compile(r"://[^/:]*:.*@|[?&]\w*password=", re.IGNORECASE | re.DOTALL)


def check_source(source: str | Path) -> tuple[str, str]:
    """A short name and the full address. An absent file, or a URL with a password, is refused."""
    if is_url(str(source)):
        return _database_name(str(source)), str(source)
    path = named = Path(source).expanduser().absolute()
    try:
        found = path.exists()
    except OSError as error:
        raise InputError(f"{str(source)[:200]!r} cannot be read: {error.strerror}.") from error
    if not found and not is_glob(path):
        near = [each.name for each in path.parent.glob("*")]
        hint = suggestion(path.name, near)
        raise InputError(
            f"There is no file {source}. {hint if hint.startswith('Did') else 'Check the path.'}"
        )
    while not found and is_glob(named):
        named = named.parent
    return (Path(named.stem) if named.suffix.lower() in PACKED else named).stem, str(path)


def is_glob(path: Path) -> bool:
    return any(character in str(path) for character in "*?[")


def is_url(source: str) -> bool:
    return bool(_URL.match(source))


def _database_name(url: str) -> str:
    """The name of the database. No message here repeats a URL that may hold a secret."""
    scheme = url.split(":")[0].split("+")[0].lower()
    if scheme not in ("sqlite", "postgresql", "postgres"):
        raise InputError(
            f"Data cannot be read from {scheme}:// addresses. Name a file, or a sqlite:// or "
            "postgresql:// URL."
        )
    if scheme != "sqlite" and _PASSWORD.search(unquote(url)):
        raise InputError(
            "The database URL holds a password, which would be recorded with the run. Take it "
            "out, and set the environment variable PGPASSWORD instead."
        )
    return Path(url.split("?")[0]).stem or scheme
