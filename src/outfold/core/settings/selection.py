"""Whether and how features are selected inside each fold."""

from typing import Literal

from pydantic import Field

from outfold.core.settings.base import Settings

SelectorName = Literal[
    "significance",
    "impurity",
    "l1",
    "redundancy",
    "aic",
    "bic",
    "wrapper",
    "components",
    "structural_risk",
]


class SelectionSettings(Settings):
    selector: SelectorName | None = Field(
        default=None, description="how to select features (default: chosen for the table)"
    )
    fewest_features: bool = Field(
        default=False,
        description="deliver the fewest features that score within one standard error of the best",
    )
