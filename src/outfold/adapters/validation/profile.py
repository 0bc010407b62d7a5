"""Moved to analysis/validation."""

from outfold.analysis.validation.profile import SAMPLE_ROWS, Profile, profile_batches

__all__ = ["SAMPLE_ROWS", "Profile", "profile_batches"]
