"""MLflow imports this module by the name in a stored model's `MLmodel` file. It must never move."""

from outfold.adapters.tracking.pyfunc import load_pyfunc as _load_pyfunc

__all__ = ["_load_pyfunc"]
