"""`changes` for an object store, which writes one object whole or not at all, and cannot rename.

The ledger is that of a local folder, so results that are copied either way stay Outfold's own.
"""

import hashlib
import json
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from outfold.core.errors import InputError, OutfoldError
from outfold.core.ownership import marks
from outfold.core.stores import BLOCK_BYTES, StorePath

# Without these a folder is no model, to MLflow and to Outfold.
_MANIFESTS = ("MLmodel", "manifest.json")
# A store cannot tell that a process has died. A live one renews its lock after each object.
_LOCK_LIFE = timedelta(minutes=2)
# Longer than any upload. A younger draft may be that of a live run.
_DRAFT_LIFE = timedelta(days=1)


def upload(file: Path, place: StorePath) -> None:
    """It is for a name that has been checked."""
    with place.reaching() as (filesystem, path):
        filesystem.put_file(str(file), path)


def check_writable(folder: StorePath) -> None:
    """Only a write shows what a store's policies allow."""
    probe = folder / _draft_name()
    try:
        probe.call("pipe_file", b"")
    except FileNotFoundError:
        raise InputError(
            f"There is no bucket {folder.bucket}. Create it, or name another."
        ) from None
    _delete([probe])


def check_replaceable(folder: StorePath, names: Iterable[str]) -> dict[StorePath, str]:
    """The digest of each object at or under these names, all of which must be Outfold's own."""
    ledger, found = _read_ledger(folder), {}
    for path in (path for name in names for path in (folder / name).files()):
        known = ledger.get(str(path.relative_to(folder)))
        if not known or (digest := _digest(path)) not in known:
            raise InputError(
                f"{path} would be replaced, but Outfold did not write it, or it was edited since. "
                "Move it away, or give --out another folder."
            )
        found[path] = digest
    return found


def move_in(results: Path, folder: StorePath, last: str) -> None:
    """Replace the folder's entries by those of `results`. `last` leaves first and arrives last.

    The earlier results stay whole during the upload. The store then copies the new into place.
    """
    files = {p.relative_to(results).as_posix(): p for p in results.rglob("*") if p.is_file()}
    digests = {name: marks.digest(file) for name, file in files.items()}
    draft = folder / marks.PRIVATE / _draft_name()

    def order(path: StorePath) -> tuple[bool, bool]:
        return path == folder / last, path.name in _MANIFESTS

    _delete(_abandoned_drafts(folder / marks.PRIVATE))
    try:
        for name, file in files.items():
            upload(file, draft / name)
        with _locked(lock := folder / marks.PRIVATE / "lock"):
            old = check_replaceable(folder, [entry.name for entry in results.iterdir()])
            # A crash may leave either version of an object, so the ledger lists both.
            ledger = _read_ledger(folder)
            ledger |= {name: [] for name in files}
            ledger |= {str(path.relative_to(folder)): [digest] for path, digest in old.items()}
            ledger |= {name: [*ledger[name], digest] for name, digest in digests.items()}
            (folder / marks.LEDGER).call("pipe_file", json.dumps({"files": ledger}).encode())

            def swap() -> None:
                if len(files) > 1:
                    _delete(sorted(old, key=order, reverse=True))
                for path in sorted((folder / name for name in files), key=order):
                    with path.reaching() as (filesystem, name):
                        source = name.removesuffix(path.key) + draft.key
                        filesystem.cp_file(f"{source}/{path.relative_to(folder)}", name)
                    lock.call("pipe_file", b"")

            try:
                swap()
            except BaseException:  # a signal between two requests must not cost both models
                swap()
                raise
    finally:
        with suppress(OutfoldError):  # a later run removes what is left
            _delete(sorted(draft.files(), key=order, reverse=True))


@contextmanager
def _locked(lock: StorePath) -> Iterator[None]:
    """By a conditional write, which only one of several runs can win."""
    while True:
        try:
            lock.call("pipe_file", b"", mode="create")
            break
        except FileExistsError:
            with suppress(FileNotFoundError):
                if _age(lock) > _LOCK_LIFE:
                    _delete([lock])
            time.sleep(0.2)
    try:
        yield
    finally:
        with suppress(OutfoldError):
            _delete([lock])


def _abandoned_drafts(private: StorePath) -> list[StorePath]:
    drafts = (p for p in private.files() if marks.is_draft(Path(p.parts[len(private.parts)])))
    abandoned = []
    for path in drafts:
        with suppress(FileNotFoundError):
            abandoned += [path] * (_age(path) > _DRAFT_LIFE)
    return abandoned


def _read_ledger(folder: StorePath) -> dict[str, list[str]]:
    """Without a sound one, nothing there is Outfold's own."""
    try:
        return dict(json.loads((folder / marks.LEDGER).read_bytes())["files"])
    except InputError:
        raise
    except (FileNotFoundError, ValueError, TypeError, KeyError):
        return {}


def _digest(path: StorePath) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def _draft_name() -> str:
    return f"{marks.draft_prefix()}{secrets.token_hex(4)}"


def _age(path: StorePath) -> timedelta:
    modified = path.call("modified")
    return datetime.now(UTC) - modified.replace(tzinfo=modified.tzinfo or UTC)


def _delete(paths: Iterable[StorePath]) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            path.call("rm_file")
