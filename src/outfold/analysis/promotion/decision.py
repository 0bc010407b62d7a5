"""What one turn of a life cycle came to."""

from dataclasses import dataclass
from typing import Literal

from outfold.analysis.promotion.rule import NonInferiorityTest
from outfold.core.metrics import Score

Outcome = Literal[
    "skipped",  # these inputs were handled before
    "kept",  # no reason to retrain
    "blocked",  # the batch failed a gate, so nothing may be learnt from it
    "waiting",  # a reason to retrain, but too few new labels
    "disqualified",  # the challenger failed a gate
    "refused",  # it did not beat the champion
    "overtaken",  # it did, but someone changed the champion meanwhile
    "promoted",
]
# Why a challenger is wanted.
Reason = Literal["no_champion", "harmful", "unknown", "due"]


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    name: str
    # The versions. `champion` is the one in charge when the run began.
    champion: int | None
    reason: Reason | None = None
    challenger: int | None = None
    challenger_run: str | None = None
    # The challenger's failed gates, each with what was found.
    gates: tuple[tuple[str, str], ...] = ()
    # What its training run claimed of it, and the codes of that run's warnings.
    claimed: Score | None = None
    warnings: tuple[str, ...] = ()
    comparison: NonInferiorityTest | None = None
    training_rows: int | None = None
    new_labels: int | None = None
    # A promoted challenger's own verdict on the batch, if it had few of its labels to learn from.
    verdict_after: str | None = None
    # Whether the champion's training rows are on record.
    traced: bool = True
    # Rows whose late label could not be told.
    unclear_labels: int = 0

    @property
    def in_charge(self) -> int | None:
        return self.challenger if self.outcome == "promoted" else self.champion

    @property
    def unresolved(self) -> str | None:
        """Why the model now in charge, if there is one, cannot be trusted on the batch."""
        verdict = self.verdict_after if self.outcome == "promoted" else self.reason
        return verdict if verdict in ("no_champion", "harmful", "unknown") else None
