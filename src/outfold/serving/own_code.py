"""What a model that holds the user's own estimator needs, beyond Outfold and its libraries."""

from typing import Any

from outfold.serving.model import Model


def own_needs(model: Model) -> dict[str, Any]:
    """For the manifest: the code to be trusted and the packages to be installed, or nothing."""
    from outfold.learn.models.own.fitted import OwnFit
    from outfold.learn.models.own.objects import objects_in

    found = objects_in(model.predictor, opaque=(OwnFit,))
    stored = [each.stored for each in found if isinstance(each, OwnFit)]
    code = sorted({name for each in stored for name in each.code})
    versions = {name: v for each in stored for name, v in each.requirements.items()}
    return {"own": {"trust": code, "versions": versions}} if stored else {}
