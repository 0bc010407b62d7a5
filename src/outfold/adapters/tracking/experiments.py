"""An experiment, set up so that its list of runs is enough to choose between them."""

from outfold.adapters import workspace
from outfold.adapters.tracking.internals import experiment_tags, page_of
from outfold.adapters.tracking.run_comparison import GROUP_TAG, STANDING_TAG
from outfold.adapters.tracking.store import DATABASE_SERVERS, all_pages, mlflow_client, tracking_uri

# isort: split
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

# The columns of the saved view, with their widths.
_COLUMNS = {
    "attributes.`Source`": 220,
    f"tags.`{STANDING_TAG}`": 230,
    "metrics.`score`": 90,
    "metrics.`score_low`": 100,
    "metrics.`score_high`": 100,
    "tags.`outfold.warnings`": 160,
    f"tags.`{GROUP_TAG}`": 240,
    "tags.`outfold.drift`": 110,
    "attributes.`Dataset`": 200,
}
_DESCRIPTION = (
    "In a standing, a ± b is the gap to the best comparable run, with a paired 95% margin. "
    "Views > Outfold lists each run's standing, score and warnings."
)


def experiment_id(client: MlflowClient, name: str) -> str:
    """The experiment of this name, made if need be."""
    found = client.get_experiment_by_name(name)
    if found and found.lifecycle_stage != "deleted":
        return found.experiment_id
    # A bare database has no place of its own for files, and would use the current folder.
    is_database = tracking_uri().startswith(("sqlite", *DATABASE_SERVERS))
    files = workspace.folder("artifacts").as_uri() if is_database else None
    try:
        if found:
            _release_name(client, found.experiment_id, name)
        tags = experiment_tags(_COLUMNS) | {"mlflow.note.content": _DESCRIPTION}
        return client.create_experiment(name, files, tags)
    except MlflowException:
        found = client.get_experiment_by_name(name)
        if found is None or found.lifecycle_stage == "deleted":  # else another run won
            raise
        return found.experiment_id


def _release_name(client: MlflowClient, deleted: str, name: str) -> None:
    """A deleted experiment keeps its name, and only an active one can be renamed.

    It must not stay restored: that revives all its runs, even those deleted one by one.
    """
    client.restore_experiment(deleted)
    try:
        client.rename_experiment(deleted, f"{name} (deleted, id {deleted})")
    finally:
        client.delete_experiment(deleted)


def latest_page() -> str:
    """The fragment, in MLflow's UI, of the experiment that had our latest run."""
    with mlflow_client() as client:
        experiments = {each.experiment_id: each for each in all_pages(client.search_experiments)}
        ours = "tags.`outfold.flow` != ''"
        latest = client.search_runs(list(experiments)[:100], ours, max_results=1)
    return page_of(experiments[latest[0].info.experiment_id] if latest else None)
