"""How much work goes into the explanations of the report."""

from typing import Literal

from pydantic import Field

from outfold.core.settings.base import SeedSettings


class ExplanationSettings(SeedSettings):
    explain: Literal["quick", "thorough"] = Field(
        default="quick",
        description="thorough spends ten times as long, for narrower intervals on the importances",
    )
