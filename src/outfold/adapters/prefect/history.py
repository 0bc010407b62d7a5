"""Deleting old flow runs from the workspace's Prefect database, whether or not a server is up.

Prefect's own vacuum service needs a server that stays up, and cannot tell our runs from others'.
This relies on its tables, so tests/adapters/test_cleaning.py tries it on a real server.
"""

import json
import sqlite3
from datetime import UTC, datetime
from pathlib import Path

from outfold.adapters.databases import transaction
from outfold.adapters.retention import Retention
from outfold.core.settings.flows import FLOWS

# Few enough for a server never to wait long for the database.
_RUNS_AT_ONCE = 50
_ENDED = """
    select r.id, f.name, r.tags, r.parameters, r.state_timestamp
    from flow_run r join flow f on f.id = r.flow_id
    where r.state_type in ('COMPLETED', 'FAILED', 'CANCELLED', 'CRASHED') and r.state_timestamp < ?
"""
_GIVEN = "(select value from json_each(?))"
# States, task runs and inputs follow their flow run by foreign keys.
_ABOUT = "resource_id in (select 'prefect.flow-run.' || value from json_each(?))"
_DELETIONS = (
    f"delete from events where id in (select event_id from event_resources where {_ABOUT})",
    f"delete from log where flow_run_id in {_GIVEN}",
    f"delete from flow_run where id in {_GIVEN}",
)
# Events of no flow run, such as a deployment's. A server that stays up drops them after a week.
_EVENT_SECONDS = 7 * 86_400
_OLD_EVENTS = """
    delete from events where occurred < ? and id not in (
        select event_id from event_resources
        where resource_id in (select 'prefect.flow-run.' || id from flow_run)
    )
"""


def free_history(database: Path, retention: Retention) -> int:
    """Returns the number of flow runs."""
    if retention.settings.keep_days is None:
        return 0
    cutoff = min(retention.cutoff(), retention.activity().since)
    with transaction(database, writing=False) as link:
        expired = _expired(link, _stored(cutoff), retention)
    if retention.dry_run:
        return len(expired)
    for start in range(0, len(expired), _RUNS_AT_ONCE):
        with transaction(database) as link:
            for deletion in _DELETIONS:
                link.execute(deletion, [json.dumps(expired[start : start + _RUNS_AT_ONCE])])
    with transaction(database) as link:
        link.execute(_OLD_EVENTS, [_stored(min(cutoff, retention.now - _EVENT_SECONDS))])
        link.execute("delete from event_resources where event_id not in (select id from events)")
    return len(expired)


def _expired(link: sqlite3.Connection, cutoff: str, retention: Retention) -> list[str]:
    found = []
    for run_id, flow, tags, parameters, ended in link.execute(_ENDED, [cutoff]):
        given = json.loads(parameters)
        # A deployed run has a tag, and its settings one by one. Any other has them together.
        settings = given if "outfold" in json.loads(tags) else given.get("settings")
        is_ours = settings is given or (isinstance(settings, dict) and "fail_on" in settings)
        if flow in FLOWS and is_ours and ended < _stored(retention.cutoff(own=settings)):
            found.append(run_id)
    return found


def _stored(seconds: float) -> str:
    return f"{datetime.fromtimestamp(max(seconds, 0), UTC):%Y-%m-%d %H:%M:%S.%f}"
