"""Quality gates: what makes a finished run end with exit code 3."""

from collections.abc import Collection, Iterable
from typing import Any

from outfold.core.errors import InputError, OutfoldError, listing, suggestion
from outfold.core.findings import CATALOGUE, Finding


class GateError(OutfoldError):
    """The run finished and its report is written, but its result must not be used."""

    exit_code = 3

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        # The run's `Result`.
        self.result = result


def check_gates(gates: tuple[str, ...]) -> tuple[str, ...]:
    """Refuse a gate that is not in the catalogue, since it could never fail a run."""
    for gate in gates:
        if gate not in CATALOGUE:
            raise InputError(
                f"The setting 'fail_on' takes finding codes and drift verdicts, and {gate!r} is "
                f"neither. {suggestion(gate, CATALOGUE)} docs/findings.md describes them all."
            )
    return gates


def check_verdicts(gates: Collection[str], possible: Collection[str]) -> None:
    """Refuse gates on drift verdicts, if this flow gives none of those that are named."""
    named = [gate for gate in gates if CATALOGUE[gate].topic == "Drift verdicts"]
    if named and not set(named) & set(possible):
        raise InputError(
            f"This flow never gives the verdict {named[0]!r}, so fail_on would never fail it. Its "
            f"verdicts are {listing(possible)}."
        )


def failed_gates(
    findings: Iterable[Finding], verdict: str | None, gates: Collection[str]
) -> list[str]:
    """The codes of the failed findings, and the warnings and drift verdict that `gates` names."""
    codes = [f.code for f in findings if f.status == "failed" or (f.raised and f.code in gates)]
    if verdict and verdict in gates:
        codes.append(verdict)
    return list(dict.fromkeys(codes))
