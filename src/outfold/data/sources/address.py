"""Paths and URLs: what they are called, and whether they can be read. Quick to import."""

import glob
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from outfold.core.credentials import without_secrets
from outfold.core.errors import InputError, suggestion
from outfold.data.sources.kinds import SOURCE_KINDS, SourceKind

PACKED = (".gz", ".bz2", ".zst", ".lz4", ".xz", ".zip")

_URL = re.compile(r"[a-zA-Z][\w+]+://")
_SQLITE = re.compile(r"sqlite[\w+]*:///([^?]+)", re.IGNORECASE)


def check_source(source: str | Path) -> tuple[str, str]:
    """A short name and the full address. An absent file, or a URL with a password, is refused."""
    if is_url(str(source)):
        url_kind(url := str(source))
        refuse_secret("data", url)
        return Path(url.split("?")[0]).stem or _scheme(url), url
    path = named = Path(source).expanduser().absolute()
    try:
        found = path.exists()
    except OSError as error:
        shown = without_secrets(str(source))[:200]
        raise InputError(f"{shown!r} cannot be read: {error.strerror}.") from None
    if not found and not (is_glob(path) and glob_matches(path)):
        refuse_secret("data", source)
    if not found and not is_glob(path):
        hint = suggestion(path.name, [each.name for each in path.parent.glob("*")])
        raise InputError(
            f"There is no file {source}. {hint if hint.startswith('Did') else 'Check the path.'}"
        )
    while not found and is_glob(named):
        named = named.parent
    return (Path(named.stem) if named.suffix.lower() in PACKED else named).stem, str(path)


def refuse_secret(setting: str, value: object) -> None:
    """Settings are recorded with the run. The message does not repeat the value."""
    forms = [str(value), unquote(str(value))] if isinstance(value, str | Path) else []
    if any(without_secrets(form) != form for form in forms) and not os.path.lexists(forms[0]):
        raise InputError(
            f"The setting {setting!r} holds a password or token, which would be recorded with the "
            "run. Name a file, or a URL such as postgresql://user@host/name, and set the "
            "environment variable PGPASSWORD instead."
        )


def real_path(path: str | Path) -> Path:
    """Without links or `..`, even where part of it does not exist."""
    return Path(os.path.realpath(path))


def is_part_of(destination: Path, source: str | Path) -> bool:
    """Whether a file written at `destination` would replace the source, or be read with it."""
    if database := _SQLITE.match(str(source)):
        source = database[1]
    elif is_url(str(source)):
        return False
    path, target = Path(source).expanduser().absolute(), real_path(destination)
    if path.exists():
        # A link in the input folder is read with it, wherever the link leads.
        entry = real_path(destination.parent) / destination.name
        if any(_is_same(place, path) for place in (target, *target.parents, *entry.parents)):
            return True
        return target.exists() and any(_is_same(target, file) for file in path.rglob("*"))
    fixed = next(place for place in (path, *path.parents) if not is_glob(place))
    pattern = real_path(fixed) / path.relative_to(fixed)
    linked = any(_is_same(target, file) for file in glob_matches(path))
    return linked or _fits(target.parts, pattern.parts)


def _is_same(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and one.samefile(other)


def glob_matches(pattern: Path) -> list[Path]:
    return list(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207


def _fits(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """Whether a glob would match a file that does not exist yet."""
    if not parts or not pattern:
        return parts == pattern
    if pattern[0] == "**":
        return _fits(parts, pattern[1:] or ("*",)) or _fits(parts[1:], pattern)
    same = parts[0] == pattern[0] or fnmatchcase(parts[0], pattern[0])
    return same and _fits(parts[1:], pattern[1:])


def is_glob(path: Path) -> bool:
    return any(character in str(path) for character in "*?[")


def is_url(source: str) -> bool:
    return bool(_URL.match(source))


def url_kind(url: str) -> SourceKind:
    """The refusal does not repeat the URL, which may hold a secret."""
    for kind in SOURCE_KINDS:
        if _scheme(url) in kind.schemes:
            return kind
    raise InputError(
        f"Data cannot be read from {_scheme(url)}:// addresses. Name a file, or a sqlite:// or "
        "postgresql:// URL."
    )


def _scheme(url: str) -> str:
    return url.split(":")[0].split("+")[0].lower()
