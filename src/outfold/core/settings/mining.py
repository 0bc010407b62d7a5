"""Moved; delete this module once nothing imports it."""

from outfold.core.settings.analysis import DEFAULT_BINS as DEFAULT_BINS
from outfold.core.settings.analysis import DEFAULT_LENGTH as DEFAULT_LENGTH
from outfold.core.settings.analysis import DEFAULT_MAX_K as DEFAULT_MAX_K
from outfold.core.settings.analysis import DEFAULT_SUPPORT as DEFAULT_SUPPORT
from outfold.core.settings.analysis import BasketSettings as BasketSettings
from outfold.core.settings.analysis import ClusterMethod as ClusterMethod
from outfold.core.settings.analysis import ClusterSearchSettings as ClusterSearchSettings
from outfold.core.settings.analysis import RuleSearchSettings as RuleSearchSettings
from outfold.core.settings.runs import ClusterSettings as ClusterSettings
from outfold.core.settings.runs import RulesSettings as RulesSettings
