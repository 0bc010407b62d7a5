"""Moved to analysis/validation."""

from outfold.analysis.validation.suites import without_values as without_values
