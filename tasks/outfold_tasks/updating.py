"""Update a stored model with a new batch."""

from outfold.core.settings.runs import UpdateSettings
from outfold.data.table import Table
from outfold.learn.incremental import Update
from outfold.serving.model import Model
from outfold.serving.updating import update_model
from outfold_tasks.stage import stage


@stage("Scoring the batch, then learning from it")
def learn_batch(model: Model, batch: Table, settings: UpdateSettings) -> tuple[Model, Update]:
    return update_model(model, batch, settings.metric, settings.seed)
