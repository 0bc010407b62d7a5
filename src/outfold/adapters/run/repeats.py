"""The config that repeats a run, and whether a repeat has read what the first run did."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from outfold.adapters.run.current import Run
from outfold.core.findings import Finding
from outfold.core.settings.repeats import DESTINATIONS, EarlierRun, TableDigest
from outfold.report.blocks import Chapter


def config_of(run: Run, chapters: Sequence[Chapter]) -> dict[str, Any]:
    """Under a budget it also says where the clock cut the search."""
    settings = run.settings.model_dump(mode="json", exclude_defaults=True)
    config = {"flow": run.flow} | {k: v for k, v in settings.items() if k not in DESTINATIONS}
    for chapter in chapters:
        if config.get("budget") and "replay" in chapter.summary:
            config["replay"] = dict(chapter.summary["replay"])
    return config | {"repeats": _inputs(run).model_dump(mode="json", exclude_defaults=True)}


def repeat_findings(run: Run) -> list[Finding]:
    if (before := run.repeats) is None:
        return []
    now, first = _inputs(run), f"MLflow run {before.run_id}" if before.run_id else "an earlier run"
    names = [f"the table {each['name']!r}" for each in run.record.datasets]
    pairs = list(zip_longest(names, before.tables, now.tables))
    # A life cycle reads its related tables only if it has work to do.
    pairs += [
        (f"the related table {name!r}", before.related[name], table)
        for name, table in now.related.items()
        if name in before.related
    ]
    changes = [_change(*pair) for pair in pairs if pair[1] != pair[2]]
    if before.model and before.model != now.model:
        changes.append(f"the stored model is no longer that of MLflow run {before.model}")
    if not changes:
        return [Finding("changed_inputs", "passed", f"This repeats {first}, on the same data.")]
    message = (
        f"This repeats the settings of {first}, but {', and '.join(changes)}. Do not expect the "
        "same result."
    )
    return [Finding("changed_inputs", "warned", message)]


def _inputs(run: Run) -> EarlierRun:
    tables = (
        TableDigest(fingerprint=each["fingerprint"], rows=each["rows"])
        for each in run.record.datasets
    )
    related = {
        name: TableDigest(fingerprint=table.fingerprint, rows=len(table))
        for name, table in run.related.items()
    }
    return EarlierRun(
        run_id=run.record.run_id, tables=tuple(tables), related=related, model=run.model_run
    )


def _change(name: str | None, before: TableDigest | None, now: TableDigest | None) -> str:
    if before is None or now is None:
        return f"{name} is new" if now else "one of its tables was not read"
    if before.rows == now.rows:
        return f"{name} has changed (it still has {now.rows:,} rows)"
    return f"{name} has changed (from {before.rows:,} rows to {now.rows:,})"
