"""What makes a finished run end with exit code 3."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

from outfold.core.findings import Finding
from outfold.core.gates import GateError as GateError

_VERDICTS = ("shifted", "harmless", "harmful", "unknown")


def misspelt_gates(gates: Collection[str], findings: Collection[Finding]) -> list[Finding]:
    """A gate that names no check can never fail, which must not go unnoticed."""
    known = {finding.code for finding in findings} | set(_VERDICTS)
    return [
        Finding("gate", "warned", f"No check of this run is called {gate!r}. Is it {near[0]!r}?")
        for gate in gates
        if gate not in known and (near := get_close_matches(gate, sorted(known), 1, 0.75))
    ]


def failed_gates(summary: Mapping[str, Any], gates: Collection[str]) -> list[str]:
    """The failed findings, and the warnings and the drift verdict that `gates` names."""
    codes = [
        finding["code"]
        for finding in summary["findings"]
        if finding["status"] == "failed"
        or (finding["status"] == "warned" and finding["code"] in gates)
    ]
    if (verdict := summary.get("drift", {}).get("verdict")) in gates:
        codes.append(verdict)
    return list(dict.fromkeys(codes))
