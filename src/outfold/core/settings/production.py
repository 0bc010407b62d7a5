"""Moved; delete this module once nothing imports it."""

from outfold.core.settings.runs import LifecycleSettings as LifecycleSettings
from outfold.core.settings.runs import ScoreSettings as ScoreSettings
