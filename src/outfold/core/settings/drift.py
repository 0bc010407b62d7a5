"""Moved; delete this module once nothing imports it."""

from outfold.core.settings.analysis import AlarmSettings as AlarmSettings
from outfold.core.settings.analysis import ComparisonSettings as ComparisonSettings
from outfold.core.settings.analysis import HarmSettings as HarmSettings
from outfold.core.settings.analysis import WatchSettings as WatchSettings
from outfold.core.settings.runs import DriftSettings as DriftSettings
from outfold.core.settings.runs import MonitorSettings as MonitorSettings
