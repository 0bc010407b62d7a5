"""Numbers, shares and metric names as findings and the report show them."""

import math
import re

_METRIC_LABELS = {name: name.upper() for name in ("rmse", "mae", "mase", "f1", "ndcg")}
_METRIC_LABELS |= {"r2": "R²", "roc_auc": "ROC AUC", "brier": "Brier score", "d2": "D²"}
_METRIC_LABELS |= {"poisson": "Poisson deviance", "gamma": "gamma deviance"}
_METRIC_LABELS |= {"tweedie": "Tweedie deviance", "gini": "Gini index", "pinball": "pinball loss"}


def number(value: float, digits: int = 3) -> str:
    """About `digits` significant digits, and an exponent only where plain digits would run on."""
    if not math.isfinite(value):
        return {math.inf: "∞", -math.inf: "-∞"}.get(value, "n/a")
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    decimals = 0 if value == int(value) else digits - 1 - math.floor(math.log10(abs(value)))
    return f"{value:,.{max(decimals, 0)}f}"


def figure(value: float, digits: int = 3) -> str:
    """`number` without trailing zeros, for a value that is not read beside others."""
    return re.sub(r"\.0+$|(\.\d*[1-9])0+$", r"\1", number(value, digits))


def p_text(p_value: float) -> str:
    """A p-value that has underflowed is not 0."""
    return "<1e-300" if p_value < 1e-300 else number(p_value, 2)


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < min(abs(share), abs(1 - share)) < 0.095 else f"{share:.0%}"


def metric_label(name: str) -> str:
    return _METRIC_LABELS.get(name, name.replace("_", " "))
