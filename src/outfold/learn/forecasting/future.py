"""Covariates that are known ahead, from a table of the periods to be forecast."""

from dataclasses import replace

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError, listing
from outfold.core.findings import Finding
from outfold.data.notes import counted
from outfold.data.table import Table
from outfold.learn.forecasting.clock_changes import zoned_times
from outfold.learn.forecasting.table import SeriesTable, check_repeats, coded


def with_future(series: SeriesTable, future: Table) -> SeriesTable:
    """`future` was read by the history's schema. Without a series column it is for all series."""
    panel, horizon = series.panel, series.panel.horizon
    names = _known_names(series, future)
    rows = _rows_of_steps(series, future)
    covariates, blank = [], []
    for each in panel.covariates:
        if each.name in names:
            given = np.append(coded(future.frame[each.name], series.levels.get(each.name)), np.nan)
            ahead = np.where(rows < 0, each.values[:, -horizon:], given[rows]).astype(np.float32)
            values = np.hstack([each.values[:, :-horizon], ahead])
            each = replace(each, values=values, known_ahead=True)
            blank += [each.name] if np.isnan(ahead).any() else []
        covariates.append(each)
    panel = replace(panel, covariates=tuple(covariates))
    _check_covered(replace(series, panel=panel), future, rows)
    findings = list(future.findings)
    if blank:
        message = (
            f"{listing(blank)} of {future.name} is blank, absent or of a new level for some "
            "periods to be forecast, which get no effect of it. Fill in those values."
        )
        findings.append(Finding("unknown_future", "warned", message, tuple(blank)))
    return replace(series, panel=panel, findings=(*series.findings, *findings))


def _known_names(series: SeriesTable, future: Table) -> list[str]:
    if series.time not in future.frame:
        raise InputError(f"{future.name} has no column {series.time!r}. Add or rename it.")
    covariates = [each.name for each in series.panel.covariates]
    others = {series.time, series.target, *series.keys, *series.dropped, *covariates}
    if unknown := [name for name in future.frame if name not in others]:
        raise InputError(
            f"{future.name} has {listing(unknown)}, which the history lacks, so no effect can be "
            "learnt. Add the past values to the history, or remove the column."
        )
    if not (names := [name for name in covariates if name in future.frame]):
        raise InputError(
            f"{future.name} has none of the history's covariates. Add those that are known "
            "ahead, or leave out --future."
        )
    future.require([name for name in future.frame if name in (series.time, *series.keys, *names)])
    return names


def _rows_of_steps(series: SeriesTable, future: Table) -> Ints:
    """Series x steps: the row of the future that has each, or -1."""
    panel, shared = series.panel, [name for name in series.keys if name in future.frame]
    count, frame = len(panel.values), future.frame
    both = pd.concat([series.keys[shared].astype(object), frame[shared].astype(object)])
    groups = np.zeros(count + len(frame), int)
    if shared:
        groups = both.groupby(shared, sort=False, dropna=False).ngroup().to_numpy()
    phases = np.zeros(groups.max() + 1)
    phases[groups[:count]] = panel.ends % 1

    def periods(positions: Floats, of: Ints) -> Floats:
        return np.round(positions - phases[of])

    positions = panel.frequency.positions(zoned_times(future, series.time))
    timed = np.flatnonzero(~np.isnan(positions))
    theirs = groups[count:][timed]
    cells = theirs, periods(positions[timed], theirs)
    check_repeats(future.name, frame.iloc[timed], series.time, shared, *cells)
    rows = pd.Series(timed, pd.MultiIndex.from_arrays(cells))
    ours = np.repeat(groups[:count], panel.horizon)
    wanted = pd.MultiIndex.from_arrays([ours, periods(panel.ahead.ravel(), ours)])
    found = rows[~rows.index.duplicated()].reindex(wanted, fill_value=-1)
    return found.to_numpy().reshape(count, panel.horizon)


def _check_covered(series: SeriesTable, future: Table, rows: Ints) -> None:
    """A series that ended early may be left out, and so may a period that the history has."""
    panel = series.panel
    ahead = [each.values[:, -panel.horizon :] for each in panel.covariates if each.known_ahead]
    lacking = (rows < 0) & np.isnan(ahead).all(axis=0) & panel.current[:, None]
    if lacking.any():
        first, step = np.argwhere(lacking)[0]
        of = f" of {series.names[first]!r}" if len(series.keys.columns) else ""
        raise InputError(
            f"{future.name} has no row for {counted(lacking.sum(), 'period')} to be forecast, "
            f"such as {series.time_at(panel.ahead[first, step])}{of}. Give it a row for each "
            "series and period of the horizon, or shorten --horizon."
        )
