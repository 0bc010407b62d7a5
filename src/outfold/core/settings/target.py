"""Moved; delete this module once nothing imports it."""

from outfold.core.settings.data import ColumnSettings as ColumnSettings
from outfold.core.settings.data import TargetSettings as TargetSettings
