"""Which files are Outfold's own: those that its ledger lists, and those with names it drew."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from outfold.core.errors import InputError
from outfold.core.systems import is_link

# Beside a folder's results: their ledger, a lock, and results on their way in.
PRIVATE = ".outfold-output"
LEDGER, PRUNABLE = f"{PRIVATE}/written.json", f"{PRIVATE}/prunable"
# The days for which the run's job keeps them.
KEEP_DAYS = f"{PRIVATE}/keep-days"
# In the folder of MLflow's or Prefect's database.
STORE_MARK = ".outfold-store"

_DRAFT = re.compile(r"\.outfold-draft-\d+-\w{8}")
_RUN, _FITS = r"[0-9a-f]{32}-\d{19}", "[0-9a-f]{40}"
_RESULT = (
    r"summary\.json|report\.html|(clusters|rules|itemsets|predictions)\.csv|(refused-)?model/"
    r"((manifest|contract|run)\.json|model\.zip|MLmodel|requirements\.txt|python_env\.yaml"
    r"|(serving_)?input_example\.json|outfold_[0-9a-f]{12}\.zip)"
)
# These change as a run goes on, so no ledger lists them. Their folder's name is the mark.
_WORKING_FILES = re.compile(
    rf"/({re.escape(PRIVATE)}/(lock|draft|written\.json|prunable|keep-days"
    rf"|(incoming|outgoing)/({_RESULT}))"
    rf"|{_RUN}(\.lock|/(record\.(json|draft)|predictions-\d+|outputs/({_RESULT})))"
    rf"|{_RUN}/extras/(training-rows|predictions)\.zip|{_FITS}/[0-9a-f]{{64}}(\.\d+)?"
    r"|prefect/shared\.url|(mlflow|prefect)/migrating\.db(-wal|-shm|-journal)?)$"
)
_STORE_FILES = re.compile(
    r"(mlflow|prefect|migrating)\.db(-\w+)?|version|server\.log|(migration|shared)\.lock"
    r"|shared\.url|memo_store\.toml|ui"
)


def draft_prefix(process: int | None = None) -> str:
    """With 8 random characters, the name of a folder that is its process's alone."""
    return f".outfold-draft-{process or os.getpid()}-"


def cache_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(cache, "outfold").absolute()


def is_draft(path: Path) -> bool:
    return bool(_DRAFT.fullmatch(path.name)) and not is_link(path)


def is_run(path: Path) -> bool:
    return bool(re.fullmatch(_RUN, path.name)) and _is_folder(path)


def is_result(name: str) -> bool:
    return bool(re.fullmatch(_RESULT, name))


def is_prunable(folder: Path) -> bool:
    """Whether this is a cache of fits, or the results of a run that was given no output folder."""
    if not _is_folder(folder):
        return False
    if re.fullmatch(_FITS, folder.name):
        return True
    try:
        if (folder / PRUNABLE).exists():  # a folder that was renamed or copied is meant to stay
            return (folder / PRUNABLE).read_bytes() == os.fsencode(folder.name)
        # Before that mark, only the settings in the report tell such a folder from an --out.
        return (
            bool(re.fullmatch(r"[a-z]+-[0-9a-f]{8}", folder.name))
            and "digests" in json.loads((folder / LEDGER).read_bytes())
            and b"\nout: " not in (folder / "report.html").read_bytes()
        )
    except (OSError, ValueError, TypeError):
        return False


def foreign_store_files(folder: Path) -> list[Path]:
    """What someone else keeps in a database's folder, under names that Outfold would write to."""
    # Listed first: a run that starts beside this one writes the mark before any of these.
    taken = sorted(path for path in folder.iterdir() if _STORE_FILES.fullmatch(path.name))
    if (folder / STORE_MARK).exists():
        return []
    # Before that mark, a store had a version stamp, and a folder made for it had a .gitignore.
    stamp, ignored = _start(folder / "version"), _start(folder / ".gitignore") == b"*\n"
    has_database = (folder / f"{folder.name}.db").exists()
    if stamp is None:
        return [] if ignored and not has_database else taken
    is_stamp = re.fullmatch(rb"(\d+\.\d+[\w.+]*)?", stamp)
    return [] if is_stamp and (ignored or has_database) else taken


def read_ledger(folder: Path) -> dict[str, list[str]] | None:
    """For each path within the folder, the digests of what Outfold wrote there."""
    try:
        ledger = json.loads((folder / LEDGER).read_bytes())
        if "files" in ledger:
            return {name: list(digests) for name, digests in ledger["files"].items()}
        # The first format gave digests without their paths.
        files = (file for name in ledger["names"] for file in contents(folder / name))
        names = (file.relative_to(folder).as_posix() for file in files)
        return {name: list(ledger["digests"]) for name in names if re.fullmatch(_RESULT, name)}
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, TypeError, KeyError, AttributeError):
        raise InputError(
            f"{folder / LEDGER} is damaged, so Outfold cannot tell its own files from yours. Move "
            "it and the earlier results away, or give --out another folder."
        ) from None


def is_own(path: Path, folder: Path, ledger: dict[str, list[str]] | None) -> bool:
    """Whether Outfold wrote this entry of the folder, and nobody has changed it since."""
    if is_draft(path):
        return True
    if is_link(path) or not path.is_file():
        return False
    whole = path.absolute().as_posix()
    if _WORKING_FILES.search(whole):
        return True
    if ledger is None:  # an earlier version gave a run none, and wrote these after its summary
        is_table = re.search(rf"/{_RUN}/extras/\w+\.json$", whole)
        return bool(is_table) and (folder / "outputs" / "summary.json").exists()
    name = path.relative_to(folder).as_posix()
    # Python compiles any code in a model when the model is loaded.
    if compiled := re.fullmatch(r"(.*/)__pycache__/(\w+)\.[\w.-]+\.pyc", name):
        return f"{compiled[1]}{compiled[2]}.py" in ledger
    return name in ledger and digest(path) in ledger[name]


def check_replaceable(folder: Path, names: list[str]) -> None:
    ledger = read_ledger(folder)
    for name in names:
        for path in contents(folder / name):
            if not is_own(path, folder, ledger) and not (path.name == name and _is_folder(path)):
                raise InputError(
                    f"{path} would be replaced, but Outfold did not write it, or it was edited "
                    "since. Move it away, or give --out another folder."
                )


def contents(path: Path) -> Iterator[Path]:
    """The files, links, drafts and empty folders at or under a path. No link is followed."""
    inside = sorted(path.iterdir()) if _is_folder(path) and not is_draft(path) else []
    for entry in inside:
        yield from contents(entry)
    if not inside and os.path.lexists(path):
        yield path


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not is_link(path)


def _start(path: Path) -> bytes | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return file.read(100)
