"""The task that reads what has come for a life cycle."""

from outfold.adapters.runtime.inputs import read_source
from outfold.analysis.promotion.inputs import LifecycleInputs, lifecycle_inputs, widened
from outfold.core.settings.production import LifecycleSettings
from outfold.serving.model import Model
from outfold_tasks.stage import stage


@stage("Reading the batch and the archive", retry=True)
def read_arrival(settings: LifecycleSettings, champion: Model | None) -> LifecycleInputs:
    """Every table is read as the champion's own was or, for a first model, as the archive is."""
    schema, tables = champion.schema if champion else None, {}
    queries = {"archive": settings.archive_query, "labels": settings.labels_query}
    for role in ("archive", "data", "labels"):
        if source := getattr(settings, role):
            reading = settings.model_copy(update={"query": queries.get(role, settings.query)})
            tables[role] = read_source(source, reading, schema)
            schema = widened(schema, tables[role])
    return lifecycle_inputs(tables, settings, champion)
