"""Moved; delete this module once nothing imports it."""

from outfold.core.settings.analysis import ExplanationSettings as ExplanationSettings
