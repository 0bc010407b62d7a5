"""The libraries that a prediction depends on."""

from importlib import import_module

from outfold.core.distributions import version

_PREDICTING = ("numpy", "pandas", "pyarrow", "scipy", "scikit-learn", "lightgbm", "skops")


def installed_versions(*others: str) -> dict[str, str]:
    # A model's copy of this package has another name, and is no installed distribution.
    own = import_module(__name__.partition(".")[0]).__version__
    return {"outfold": own} | {name: version(name) for name in (*_PREDICTING, *others)}
