"""How findings word what reading skipped or changed in a file's layout."""

from outfold.core.findings import Status

LAYOUT_WORDING: dict[str, tuple[Status, str, str, str]] = {
    "assumed_encoding": (
        "warned",
        "file",
        "read as Windows-1252",
        "If its letters look wrong, name its encoding with --encoding.",
    ),
    "other_sheets": ("passed", "other sheet", "not read", "--sheet chooses the sheet."),
    "title_rows": ("passed", "row", "above the header skipped", "--header-row overrides this."),
    "units_row": ("warned", "row", "of units skipped", "With --header-row, it is read as data."),
    "second_header": (
        "warned",
        "row",
        "skipped as a further line of the header",
        "With --header-row, it is read as data.",
    ),
    "footer_rows": ("warned", "row", "of totals or notes skipped", "--footer-rows 0 keeps them."),
    "subtotal_rows": ("warned", "row", "of subtotals skipped", "--footer-rows 0 keeps them."),
    "possible_total": (
        "warned",
        "row",
        "labelled as a total but read as data, as the rows above do not add up to it",
        "If it is a total, delete it, or skip the last rows with --footer-rows.",
    ),
    "empty_rows": ("passed", "row", "skipped as empty", ""),
    "repeated_header": ("warned", "row", "skipped for repeating the header", ""),
    "merged_cells": ("passed", "cell", "filled down from the top of a merged cell", ""),
    "uncalculated_formulas": (
        "warned",
        "formula",
        "with no stored value read as missing",
        "Open the workbook in a spreadsheet program, recalculate it and save it.",
    ),
}
