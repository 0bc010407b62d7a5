"""What a model that holds the user's own estimator needs, beyond Outfold and its libraries."""

from pathlib import Path
from typing import Any

from outfold.core.errors import InputError, listing
from outfold.serving.model import Model
from outfold.serving.self_test import SelfTest


def own_needs(model: Model) -> dict[str, Any]:
    """For the manifest: the code to be trusted and the packages to be installed, or nothing."""
    from outfold.learn.models.own.fitted import OwnFit
    from outfold.learn.models.own.objects import objects_in

    found = objects_in(model.predictor, opaque=(OwnFit,))
    stored = [each.stored for each in found if isinstance(each, OwnFit)]
    code = sorted({name for each in stored for name in each.code})
    versions = {name: v for each in stored for name, v in each.requirements.items()}
    return {"own": {"trust": code, "versions": versions}} if stored else {}


def check_own(model: Model, self_test: SelfTest, needs: dict[str, Any], folder: Path) -> None:
    """Predicting loads each estimator, which refuses any code that has not been named."""
    if not self_test.agrees(model):
        parts = listing([*needs["trust"], *map("==".join, needs["versions"].items())])
        raise InputError(
            f"The model at {folder} no longer predicts as it did when it was trained. Restore "
            f"{parts or 'the versions in its requirements.txt'} as of then, or train it again."
        )
