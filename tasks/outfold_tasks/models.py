"""Fetching a stored model."""

from outfold.model.delivered import Model
from outfold.tracking.locate import open_model
from outfold_tasks.stage import stage


@stage("Loading the model", retry=True)
def load_model(source: str) -> Model:
    return open_model(source)
