"""How findings word what reading skipped or changed in a file's layout."""

from outfold.findings import Status

LAYOUT_WORDING: dict[str, tuple[Status, str, str, str]] = {
    "title_rows": ("passed", "row", "above the header skipped", "--header-row overrides this."),
    "units_row": ("warned", "row", "of units skipped", "With --header-row, it is read as data."),
    "footer_rows": ("warned", "row", "of totals or notes skipped", "--footer-rows 0 keeps them."),
    "empty_rows": ("passed", "row", "skipped as empty", ""),
    "repeated_header": ("warned", "row", "skipped for repeating the header", ""),
}
