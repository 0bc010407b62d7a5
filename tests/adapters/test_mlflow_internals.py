"""Each of these fails when MLflow changes something undocumented that we rely on.

The server's modules and its version are tried on real servers in test_tracking_servers.py.
"""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import mlflow

from outfold.adapters import workspace
from outfold.adapters.tracking import internals
from outfold.adapters.tracking.store import connect


def test_the_columns_that_we_rewrite_are_those_that_hold_the_workspaces_path(trained):
    here, found = (workspace.home() / "artifacts").as_uri(), set()
    with closing(sqlite3.connect(workspace.database_path("mlflow"))) as link:
        columns = "select t.name, c.name from sqlite_master t, pragma_table_info(t.name) c"
        for table, column in link.execute(f"{columns} where t.type = 'table'").fetchall():
            query = f'select 1 from "{table}" where instr("{column}", ?) = 1'
            if link.execute(query, [here]).fetchone():
                found.add((table, column))
    assert found == set(internals.PATH_COLUMNS)


def test_tables_are_tagged_as_mlflow_tags_them(trained):
    client = connect()
    run = client.create_run(client.get_run(trained["run_id"]).info.experiment_id).info.run_id
    client.log_table(run, {"a": [1]}, "findings.json")
    ((key, ours),) = internals.table_tags(["findings.json"]).items()
    assert client.get_run(run).data.tags[key] == ours
    assert ours[1:-1] in client.get_run(trained["run_id"]).data.tags[key]
    client.delete_run(run)


def test_one_file_writes_the_keys_of_mlflows_ui():
    root = Path(internals.__file__).parents[4]
    sources = (path for top in ("src", "flows", "tasks") for path in (root / top).rglob("*.py"))
    keys = re.compile(r"mlflow\.(loggedArtifacts|sharedViewState|experimentKind)")
    assert [path for path in sources if keys.search(path.read_text())] == [Path(internals.__file__)]


def test_the_ui_still_reads_the_keys_that_we_write():
    scripts = (Path(mlflow.__file__).parent / "server/js/build/static/js").glob("*.js")
    code = "".join(script.read_text(encoding="utf-8") for script in scripts)
    stored = re.findall(r'localStorage\["(\S+)_v(\d+)"\]', internals._START_HTML)
    assert len(stored) == 2
    keys = [f'key:"{key}",version:{version}' for key, version in stored]
    tags = internals.experiment_tags({})
    keys += [f'"{tag.removesuffix("outfold")}"' for tag in tags]
    keys += [tags["mlflow.experimentKind"], "selectedColumns", "columnOrder", "columnWidths"]
    page = internals.page_of(SimpleNamespace(experiment_id=1, tags=tags))
    keys += [*re.findall(r"[?&](\w+)=", page), "machine_learning"]
    assert [key for key in keys if key not in code] == []
