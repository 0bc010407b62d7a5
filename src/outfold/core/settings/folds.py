"""Moved; delete this module once nothing imports it."""

from outfold.core.settings.learn import FoldSettings as FoldSettings
