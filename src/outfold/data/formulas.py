"""Text that a spreadsheet would run on opening a CSV file, unless an apostrophe comes first."""

import re

import pyarrow as pa
import pyarrow.compute as pc

# Values such as -5, +ve and @name can do nothing, and are left alone so that joins on them hold.
_FORMULA = r"\s*(?:=.|[-+@].*[(=!|&]|[-+@].*\d\s*[-+*/^]\s*\d)"
# Nor can a phone number such as +1 (555) 010-2000: with two numbers side by side it is no formula.
_PHONE = r"\s*[-+][\d\s().+/,;-]*(?:(?i:ext\.?|x|#)\s*\d+)?\s*$"
_SIDE_BY_SIDE = r"\d\s+\d|\d\s*\(\s*\d|\)\s*\d"


def defused(texts: pa.Array) -> pa.Array:
    risky = pc.match_substring_regex(texts, f"(?s)^{_FORMULA}")
    if not pc.any(risky).as_py():
        return texts
    phone = pc.match_substring_regex(texts, f"^{_PHONE}")
    risky = pc.and_not(risky, pc.and_(phone, pc.match_substring_regex(texts, _SIDE_BY_SIDE)))
    return pc.if_else(risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def restored(texts: pa.Array) -> pa.Array:
    """Undo `defused`, for a file that comes back as input."""
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    guarded = pc.match_substring_regex(texts, f"(?s)^'{_FORMULA}")
    return pc.if_else(guarded, pc.utf8_slice_codeunits(texts, 1), texts)


def restored_name(name: str) -> str:
    return name[1:] if re.match(f"(?s)'{_FORMULA}", name) else name
