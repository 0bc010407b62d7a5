"""Read, make baskets, and find the association rules that survive testing."""

from outfold.adapters.result import Result
from outfold.core.settings.analysis import BasketSettings, RuleSearchSettings
from outfold.core.settings.data import ColumnSettings, ReadSettings
from outfold.core.settings.runs import RulesSettings
from outfold.data.uninformative_columns import drop_and_keep
from outfold.report.chapters.answers import rules_answer
from outfold.report.chapters.data import data_chapter
from outfold.report.chapters.rules import rules_chapter
from outfold_flows.tracked import tracked_flow
from outfold_tasks.mining import fill_baskets, look_for_rules
from outfold_tasks.publishing import publish
from outfold_tasks.reading import read


@tracked_flow
def rules(settings: RulesSettings) -> Result:
    """Find which items go together more often than chance allows."""
    table = read(settings.data, settings.part(ReadSettings))
    baskets = fill_baskets(table, settings.part(BasketSettings))
    found = look_for_rules(baskets, settings.part(RuleSearchSettings))
    data = data_chapter(table, hidden=drop_and_keep(table, settings.part(ColumnSettings))[0])
    chapters = [rules_chapter(found), data]
    answer = rules_answer(chapters, found, table, settings.fail_on)
    return publish([answer, *chapters], tables=[table])
