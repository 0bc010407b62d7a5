"""Fetching a stored model."""

from outfold.adapters.tracking.locate import open_model
from outfold.analysis.monitoring.models import reference_of
from outfold.serving.model import Model
from outfold_tasks.stage import stage


@stage("Loading the model", retry=True)
def load_model(source: str) -> Model:
    return open_model(source)


def load_monitored_model(source: str) -> Model:
    """One that has no score to monitor is refused before its batch is read."""
    model = load_model(source)
    reference_of(model.predictor)
    return model
