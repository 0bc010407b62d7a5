"""Outfold deletes or replaces only what it wrote. No code outside this package does either.

`marks` and `predictions` decide what is Outfold's own, and `changes` acts on that.
"""

from outfold.ownership.changes import remove, replacing, write_text
from outfold.ownership.marks import draft_prefix

__all__ = ["draft_prefix", "remove", "replacing", "write_text"]
