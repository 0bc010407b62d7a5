"""Plain views of a table, for the tests of reading."""

import pandas as pd


def values(table, name="x"):
    return [None if pd.isna(value) else value for value in table.frame[name]]


def counts(result):
    """The value of each finding, by code."""
    return {finding.code: finding.value for finding in result.findings}
