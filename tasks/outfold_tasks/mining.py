"""Tasks that look for patterns in a table with no target."""

from outfold.analysis.mining.association.baskets import Baskets
from outfold.analysis.mining.association.run import Associations, mine_rules
from outfold.analysis.mining.clustering.run import Clustering, find_clusters
from outfold.analysis.mining.inputs import UsableColumns, baskets_of, columns_of
from outfold.core.settings.analysis import BasketSettings, ClusterSearchSettings, RuleSearchSettings
from outfold.core.settings.data import ColumnSettings
from outfold.data.table import Table
from outfold_tasks.stage import stage


@stage("Choosing the columns")
def choose_columns(table: Table, settings: ColumnSettings) -> UsableColumns:
    return columns_of(table, settings)


@stage("Looking for clusters")
def look_for_clusters(columns: UsableColumns, settings: ClusterSearchSettings) -> Clustering:
    return find_clusters(columns.frame, settings)


@stage("Filling the baskets")
def fill_baskets(table: Table, settings: BasketSettings) -> Baskets:
    return baskets_of(table, settings)


@stage("Looking for rules")
def look_for_rules(baskets: Baskets, settings: RuleSearchSettings) -> Associations:
    return mine_rules(baskets, settings)
