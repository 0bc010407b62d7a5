"""Moved; delete this module once nothing imports it."""

from outfold.core.settings.runs import START_UP_SECONDS as START_UP_SECONDS
from outfold.core.settings.runs import TrainSettings as TrainSettings
