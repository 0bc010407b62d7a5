"""Update a stored model with a new batch (incremental learning)."""

from outfold.adapters.result import Result
from outfold.core.settings.data import ReadSettings
from outfold.core.settings.runs import UpdateSettings
from outfold.report.chapters.data import contract_chapter, data_chapter
from outfold.report.chapters.related import later_tables_chapter
from outfold.report.chapters.update import update_answer, update_chapter
from outfold_flows.tracked import tracked_flow
from outfold_tasks.models import learn_batch, load_model
from outfold_tasks.monitoring import model_name
from outfold_tasks.publishing import publish
from outfold_tasks.reading import read
from outfold_tasks.related import joined_table
from outfold_tasks.validation import validate


@tracked_flow
def update(settings: UpdateSettings) -> Result:
    """Score a labelled batch, then write a new model that has learnt from it."""
    model = load_model(settings.model)
    batch = read(settings.data, settings.part(ReadSettings), model.schema)
    joined, of_related = joined_table(model, batch, settings)
    updated, learnt = learn_batch(model, joined, settings)
    chapters = [
        update_chapter(learnt, model.main.score),
        data_chapter(batch, hidden=set(batch.frame) - set(model.schema.columns)),
        contract_chapter(validate(model.contract or {"expectations": []}, batch, model.inputs)),
        later_tables_chapter(of_related),
    ]
    answer = update_answer(chapters, model_name(model), batch.name, settings.fail_on)
    return publish([answer, *chapters], [joined], updated)
