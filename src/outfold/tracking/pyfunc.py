"""The `MLmodel` file of a model that carries no code names this module. It must never move."""

from outfold.adapters.tracking.served import load_pyfunc as _load_pyfunc

__all__ = ["_load_pyfunc"]
