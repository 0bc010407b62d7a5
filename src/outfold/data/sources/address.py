"""Paths and URLs: what they are called, and whether they can be read. Quick to import."""

import glob
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar, cast
from urllib.parse import unquote

from outfold.core.credentials import without_secrets
from outfold.core.errors import InputError, OutfoldError, suggestion
from outfold.core.stores import Place, StorePath, is_in_store, place_of
from outfold.data.sources.delta_log import find_snapshot, without_version
from outfold.data.sources.kinds import SOURCE_KINDS, SourceKind

P = TypeVar("P", bound=Place)
PACKED = (".gz", ".bz2", ".zst", ".lz4", ".xz", ".zip")

_URL = re.compile(r"[a-zA-Z][\w+]+://")
_SQLITE = re.compile(r"sqlite[\w+]*:///([^?]+)", re.IGNORECASE)


def check_source(source: str | Place) -> tuple[str, str]:
    """A short name and the full address, which for a Delta table ends in its version.

    An absent file, or a URL with a password, is refused.
    """
    if is_url(str(source)):
        url_kind(url := str(source))
        refuse_secret("data", url)
        return Path(url.split("?")[0]).stem or _scheme(url), url
    path = named = place_of(source).absolute()
    try:
        if snapshot := find_snapshot(path):
            return snapshot.folder.name, str(snapshot)
        found = path.exists()
    except OutfoldError:
        raise
    except OSError as error:
        shown = without_secrets(str(source))[:200]
        raise InputError(f"{shown!r} cannot be read: {error.strerror}.") from None
    if not found:
        _check_pattern(source, path)
        named = fixed_part(path)
    return (Path(named.stem) if named.suffix.lower() in PACKED else named).stem, str(path)


def _check_pattern(source: str | Place, path: Place) -> None:
    """Only a glob may name something that does not exist."""
    if isinstance(path, StorePath):
        path.require_bucket()
    elif not (is_glob(path) and glob_matches(path)):
        refuse_secret("data", source)
    if not is_glob(path):
        beside = path.parent.glob("*") if isinstance(path, Path) else ()
        hint = suggestion(path.name, [each.name for each in beside])
        raise InputError(
            f"There is no file {source}. {hint if hint.startswith('Did') else 'Check the path.'}"
        )


def pinned(source: str) -> str:
    """A Delta table's address with its version, so that every later read gives the same rows."""
    snapshot = None if is_url(source) else find_snapshot(place_of(source).absolute())
    return str(snapshot or source)


def refuse_secret(setting: str, value: object) -> None:
    """Settings are recorded with the run. The message does not repeat the value."""
    if is_in_store(value):
        place_of(str(value))
        return
    forms = [str(value), unquote(str(value))] if isinstance(value, str | Path) else []
    if any(without_secrets(form) != form for form in forms) and not os.path.lexists(forms[0]):
        raise InputError(
            f"The setting {setting!r} holds a password or token, which would be recorded with the "
            "run. Name a file, or a URL such as postgresql://user@host/name, and set the "
            "environment variable PGPASSWORD instead."
        )


def real_path(path: P) -> P:
    """Without links or `..`, even where part of it does not exist. A store has neither."""
    return path if isinstance(path, StorePath) else cast(P, Path(os.path.realpath(path)))


def is_part_of(destination: Place, source: str | Place) -> bool:
    """Whether a file written at `destination` would replace the source, or be read with it."""
    if database := _SQLITE.match(str(source)):
        source = database[1]
    elif is_url(str(source)):
        return False
    path = place_of(source).absolute()
    if not (isinstance(path, Path) and path.exists()):
        path = place_of(without_version(str(path)))
    if isinstance(path, StorePath) or isinstance(destination, StorePath):
        return is_below(destination.parts, path.parts)
    target = real_path(destination)
    if path.exists():
        # A link in the input folder is read with it, wherever the link leads.
        entry = real_path(destination.parent) / destination.name
        if any(_is_same(place, path) for place in (target, *target.parents, *entry.parents)):
            return True
        return target.exists() and any(_is_same(target, file) for file in path.rglob("*"))
    fixed = fixed_part(path)
    pattern = real_path(fixed) / path.relative_to(fixed)
    linked = any(_is_same(target, file) for file in glob_matches(path))
    return linked or _fits(target.parts, pattern.parts)


def is_below(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """Whether a path or a glob names this file, or one of its folders."""
    return any(_fits(parts[:depth], pattern) for depth in range(1, len(parts) + 1))


def _is_same(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and one.samefile(other)


def glob_matches(pattern: Path) -> list[Path]:
    """A folder that exists is meant as it is, even with brackets in its name."""
    root = next((each for each in pattern.parents if each.exists()), Path())
    rest = str(pattern.relative_to(root))
    return [root / name for name in glob.glob(rest, root_dir=root, recursive=True)]  # noqa: PTH207


def _fits(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """Whether a glob would match a file that does not exist yet."""
    if not parts or not pattern:
        return parts == pattern
    if pattern[0] == "**":
        return _fits(parts, pattern[1:] or ("*",)) or _fits(parts[1:], pattern)
    same = parts[0] == pattern[0] or fnmatchcase(parts[0], pattern[0])
    return same and _fits(parts[1:], pattern[1:])


def fixed_part(pattern: P) -> P:
    """The folder in which a glob starts."""
    while is_glob(pattern) and pattern.parent != pattern:
        pattern = cast(P, pattern.parent)
    return pattern


def is_glob(path: Place) -> bool:
    return any(character in str(path) for character in "*?[")


def is_url(source: str) -> bool:
    """Whether it is to be connected to, as a database is. An object in a store is a file."""
    return bool(_URL.match(source)) and not is_in_store(source)


def url_kind(url: str) -> SourceKind:
    """The refusal does not repeat the URL, which may hold a secret."""
    for kind in SOURCE_KINDS:
        if _scheme(url) in kind.schemes:
            return kind
    raise InputError(
        f"Data cannot be read from {_scheme(url)}:// addresses. Name a file, or an s3://, "
        "gs://, az://, sqlite:// or postgresql:// URL."
    )


def _scheme(url: str) -> str:
    return url.split(":")[0].split("+")[0].lower()
