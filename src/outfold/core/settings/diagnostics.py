"""Moved; delete this module once nothing imports it."""

from outfold.core.settings.analysis import DiagnosticSettings as DiagnosticSettings
from outfold.core.settings.analysis import InferenceSettings as InferenceSettings
from outfold.core.settings.analysis import IntervalKind as IntervalKind
from outfold.core.settings.analysis import Treatment as Treatment
from outfold.core.settings.runs import DiagnoseSettings as DiagnoseSettings
