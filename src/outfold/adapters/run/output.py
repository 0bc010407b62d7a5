"""Where results may go: never into an input, and over nothing but Outfold's own files."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import pandas as pd
from filelock import FileLock

from outfold.core.errors import InputError
from outfold.core.ownership import changes, marks, objects
from outfold.core.ownership.predictions import holds_predictions, mark_predictions
from outfold.core.stores import Place, StorePath, place_of
from outfold.data.sources.address import is_part_of, real_path, refuse_secret
from outfold.data.writing import check_destination, write_table
from outfold.serving.folder import check_model_folder

SUMMARY, REPORT = "summary.json", "report.html"


def check_output(out: Place, names: Iterable[str]) -> None:
    """Refuse a folder that cannot be written, or in which these names are someone else's."""
    if isinstance(out, StorePath):
        if out.is_file():
            raise InputError(f"{out} is a file where a folder is needed. Name another place.")
        objects.check_writable(out / marks.PRIVATE)
        objects.check_replaceable(out, names)
        return
    out, names = real_path(out), list(names)
    check_writable(out / marks.PRIVATE)
    for place in (out, *(out / name for name in names if (out / name).is_dir())):
        check_writable(place)
    marks.check_replaceable(out, names)


def check_predictions_file(
    path: Place, inputs: Iterable[str | Place], clusters: bool, ids: int
) -> None:
    """Refuse a file that is an input, is among them, or holds something other than predictions."""
    check_destination(path)
    check_apart(path, inputs)
    check_writable(real_path(path).parent)
    _check_replaceable(path, clusters, ids=max(ids, 1))


def write_predictions(frames: Iterator[pd.DataFrame], path: Place) -> None:
    """Write and mark them. Only the first frame shows which columns an unmarked file must have."""
    first = next(frames, pd.DataFrame())
    _check_replaceable(path, columns=list(first))
    if isinstance(path, StorePath):
        with tempfile.TemporaryDirectory(prefix="outfold-") as folder:
            write_table(chain([first], frames), draft := Path(folder, path.name[-100:]))
            _check_replaceable(path, columns=list(first))
            objects.upload(draft, path)
    else:
        write_table(chain([first], frames), path)
    mark_predictions(real_path(path))


def _check_replaceable(
    path: Place, clusters: bool = False, columns: Sequence[str] = (), ids: int = 1
) -> None:
    real = real_path(path)
    taken = os.path.lexists(real) if isinstance(real, Path) else real.exists()
    if taken and not holds_predictions(real, clusters, columns, ids):
        raise InputError(
            f"{path} exists and does not hold Outfold's predictions with this command's columns, "
            "so it is not replaced. Name another file, or delete it first."
        )


def check_apart(destination: Place, inputs: Iterable[str | Place]) -> None:
    refuse_secret("out", destination)
    for source in inputs:
        if is_part_of(destination, source):
            raise InputError(
                f"Writing {destination} would overwrite or add to the input {source}. Name a "
                "place outside it."
            )


def model_folders(*models: str | None) -> list[Place]:
    """The folders of those models that are not in MLflow."""
    local = (model for model in models if model and not model.startswith(("models:/", "runs:/")))
    return [check_model_folder(place_of(model)) for model in local]


def check_writable(folder: Place) -> None:
    """It need not exist yet."""
    if isinstance(folder, StorePath):
        objects.check_writable(folder)
        return
    nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file where a folder is needed. Name another place.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"You may not write to {nearest}. Make it writable, or name another.")


def deliver(results: Path, out: Place) -> None:
    """Copy the results in. The summary leaves first and arrives last, so it never misleads."""
    if isinstance(out, StorePath):
        objects.move_in(results, out, last=SUMMARY)
        return
    out = real_path(out)
    private = out / marks.PRIVATE
    check_writable(private)
    private.mkdir(parents=True, exist_ok=True)
    with FileLock(private / "lock"):
        for leftover in filter(Path.is_dir, list(private.iterdir())):
            changes.remove(leftover)
        changes.move_in(results, out, last=SUMMARY)
