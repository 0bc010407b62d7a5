"""The libraries that a prediction depends on."""

from importlib.metadata import version

_PREDICTING = (
    "outfold",
    "numpy",
    "pandas",
    "pyarrow",
    "scipy",
    "scikit-learn",
    "lightgbm",
    "skops",
)


def installed_versions(*others: str) -> dict[str, str]:
    return {name: version(name) for name in (*_PREDICTING, *others)}
