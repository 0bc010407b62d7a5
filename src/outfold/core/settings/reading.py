"""Moved; delete this module once nothing imports it."""

from outfold.core.settings.data import ColumnType as ColumnType
from outfold.core.settings.data import ReadSettings as ReadSettings
