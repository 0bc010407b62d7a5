"""Moved; delete this module once nothing imports it."""

from outfold.core.settings.runs import UpdateSettings as UpdateSettings
