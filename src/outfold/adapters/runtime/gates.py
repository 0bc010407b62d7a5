"""What makes a finished run end with exit code 3."""

from collections.abc import Collection, Mapping
from typing import Any

from outfold.core.gates import GateError as GateError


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
