"""Outfold deletes or replaces only what it wrote. No code outside this package does either.

`marks` and `predictions` decide what is Outfold's own, and `changes` acts on that.
"""

from outfold.core.ownership.changes import remove, replacing, write_text
from outfold.core.ownership.marks import draft_prefix

__all__ = ["draft_prefix", "remove", "replacing", "write_text"]
