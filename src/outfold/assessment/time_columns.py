from outfold.structure.columns import inspected_rows as glance

__all__ = ["glance"]
