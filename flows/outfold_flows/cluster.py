"""Read, cluster, and store a model that places new rows."""

from dataclasses import replace

from outfold.adapters.result import Result
from outfold.analysis.validation.suites import without_values
from outfold.core.settings.analysis import ClusterSearchSettings
from outfold.core.settings.data import ColumnSettings, ReadSettings
from outfold.core.settings.runs import ClusterSettings
from outfold.data.uninformative_columns import drop_and_keep
from outfold.report.chapters.answers import cluster_answer
from outfold.report.chapters.clusters import cluster_chapters
from outfold.report.chapters.data import contract_chapter, data_chapter
from outfold.serving.model import Model
from outfold.serving.predictors.cluster_model import ClusterModel
from outfold.serving.ranges import training_ranges
from outfold_flows.tracked import tracked_flow
from outfold_tasks.mining import choose_columns, look_for_clusters
from outfold_tasks.publishing import publish
from outfold_tasks.reading import read
from outfold_tasks.validation import create_contract


@tracked_flow
def cluster(settings: ClusterSettings) -> Result:
    """Find groups of similar rows, and say whether they are real."""
    table = read(settings.data, settings.part(ReadSettings))
    chosen = settings.part(ColumnSettings)
    columns = choose_columns(table, chosen)
    found = look_for_clusters(columns, settings.part(ClusterSearchSettings))
    dropped, assigner = drop_and_keep(table, chosen)[0], found.assigner
    contract = create_contract(table, None, dropped)
    suite = without_values(contract.suite, set(table.frame) - set(assigner.columns))
    schema, ranges = table.schema.select(assigner.columns), training_ranges(columns.frame)
    model = Model(schema, ClusterModel(assigner, ranges), suite)
    chapters = [
        *cluster_chapters(found, columns),
        data_chapter(table, hidden=dropped),
        contract_chapter(replace(contract, suite=suite)),
    ]
    answer = cluster_answer(chapters, found, table, settings.fail_on)
    return publish([answer, *chapters], tables=[table], model=model)
