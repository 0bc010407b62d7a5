"""Loading a stored model, and updating it with a new batch."""

from outfold.adapters.run.current import current_run
from outfold.adapters.tracking.model_uris import open_model
from outfold.analysis.monitoring.models import reference_of
from outfold.core.settings.runs import UpdateSettings
from outfold.data.table import Table
from outfold.learn.incremental import Update
from outfold.serving.model import Model
from outfold.serving.updating import update_model
from outfold_tasks.stage import stage


@stage("Loading the model", retry=True)
def load_model(source: str) -> Model:
    model, run = open_model(source), current_run()
    # A life cycle reads its champion first, and its challenger later.
    run.model_run = run.model_run or model.run_id
    return model


def load_monitored_model(source: str) -> Model:
    """One that has no score to monitor is refused before its batch is read."""
    model = load_model(source)
    reference_of(model.predictor)
    return model


@stage("Scoring the batch, then learning from it")
def learn_batch(model: Model, batch: Table, settings: UpdateSettings) -> tuple[Model, Update]:
    return update_model(model, batch, settings.metric, settings.seed)
