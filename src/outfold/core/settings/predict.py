"""Moved; delete this module once nothing imports it."""

from outfold.core.settings.runs import StoredModelSettings as StoredModelSettings
from outfold.core.settings.serving import CheckSettings as CheckSettings
from outfold.core.settings.serving import PredictSettings as PredictSettings
