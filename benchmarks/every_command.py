"""Run every command of an installed Outfold on tiny tables, in the current folder.

    VENV/bin/python every_command.py [STEP...]

With no step named it runs them all, and fails if `outfold --help` lists a command that none ran.
It needs nothing but the install, so that a package that is not declared shows as a failure.
"""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

import outfold as installed

BIN = Path(sys.executable).parent
QUICK = "--target y --models linear,boosting --folds 3 --cores 1"
PATIENCE = 180
ran = set()


def outfold(line, *made, code=0, **variables):
    words = line.split()
    done = subprocess.run(
        [BIN / "outfold", *words], capture_output=True, text=True, env=os.environ | variables
    )
    assert done.returncode == code, f"outfold {line}: exit {done.returncode}\n{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    assert all(Path(name).stat().st_size for name in made)
    ran.add(words[0])
    print(f"ok  outfold {line}", flush=True)
    return done.stdout + done.stderr


@contextmanager
def serving(line):
    """Yields the addresses that the command prints."""
    log = Path("server.log")
    with log.open("w") as file:
        process = subprocess.Popen([BIN / "outfold", *line.split()], stdout=file, stderr=file)
    try:
        until(lambda: "Ctrl-C" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield re.findall(r"http://127\.0\.0\.1:\d+", log.read_text())
    finally:
        process.terminate()
        code = process.wait(PATIENCE)
    assert code == 0, log.read_text()
    ran.add(line.split()[0])
    print(f"ok  outfold {line}", flush=True)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, Path("server.log").read_text()
        time.sleep(0.3)


def tables():
    random = np.random.default_rng(0)
    for name in ("a", "b"):
        x, z, noise = random.normal(size=(3, 200)).round(3)
        shop = np.where(z > 0, "north", "south")
        rows = pd.DataFrame({"x": x, "z": z, "shop": shop, "y": (2 * x + noise).round(3)})
        rows.to_csv(f"{name}.csv", index=False)
    days = pd.date_range("2025-01-01", periods=70)
    sold = 20 + days.day_of_week + random.integers(0, 3, 70)
    pd.DataFrame({"day": days, "sold": sold}).to_csv("sales.csv", index=False)


def training():
    outfold("check a.csv --target y")
    outfold(f"train a.csv {QUICK} --register r --out first", "first/report.html")
    outfold("predict first b.csv --out p.xlsx --interval 0.9 --reasons 1", "p.xlsx")
    outfold("predict models:/r/1 b.csv --out p.parquet", "p.parquet")
    outfold("check b.csv --model first")
    outfold("init a.csv --target y --out made.yaml", "made.yaml")
    with Path("made.yaml").open("a") as config:
        config.write("models: [linear]\nfolds: 3\ncores: 1\nregister: r\n")
    outfold("run made.yaml", "out/a/model/MLmodel")


def batches():
    outfold("monitor first b.csv --out monitor", "monitor/report.html")
    outfold("score first b.csv --out score", "score/predictions.csv")
    outfold("update out/a b.csv --out update", "update/model/manifest.json")
    outfold(f"lifecycle b.csv --archive a.csv {QUICK} --register cycle --out c", "c/report.html")


def analyses():
    outfold("forecast sales.csv --target sold --time day --horizon 3 --out f", "f/forecast.csv")
    outfold("diagnose a.csv --target y --out diagnose", "diagnose/report.html")
    outfold("drift a.csv b.csv --out drift", "drift/report.html")
    outfold("cluster a.csv --k 2 --out cluster", "cluster/clusters.csv")
    outfold("rules a.csv --out rules", "rules/rules.csv")


def servers():
    Path("job.yaml").write_text(
        "{flow: drift, source: a.csv, target: b.csv, out: nightly, schedule: '* * * * * */5'}"
    )
    with serving("serve job.yaml --port 0"):
        until(Path("nightly/summary.json").exists)
    with serving("ui --no-browser --port 0 --prefect-port 0") as (mlflow, prefect):
        for page in (mlflow, prefect):
            assert "<html" in httpx.get(page, follow_redirects=True, timeout=60).text
        pool = {"name": "pool", "type": "process"}
        httpx.post(f"{prefect}/api/work_pools/", json=pool, timeout=60).raise_for_status()
        outfold("deploy job.yaml --pool pool", PREFECT_API_URL=f"{prefect}/api")


def upkeep():
    for line in ("promote r 1", "promote r 2", "rollback r", "sync", "clean --dry-run", "clean"):
        outfold(line)
    outfold("predict models:/r@champion b.csv --out p.csv", "p.csv")


def absent_extras():
    """Each is refused before anything is reached."""
    assert not any(map(find_spec, ("s3fs", "deltalake", "psycopg"))), "install it without extras"
    Path("events/_delta_log").mkdir(parents=True, exist_ok=True)
    for line, remedy in {
        "check s3://bucket/a.csv": "pip install s3fs",
        "check events": "pip install deltalake",
        "check postgresql://127.0.0.1/name --query x": "pip install 'psycopg[binary]'",
    }.items():
        assert remedy in outfold(line, code=2)


STEPS = (tables, absent_extras, training, batches, analyses, servers, upkeep)

if __name__ == "__main__":
    assert Path(installed.__file__).is_relative_to(sys.prefix), "this is a checkout's Outfold"
    for step in STEPS:
        if step.__name__ in sys.argv[1:] or not sys.argv[1:]:
            step()
    listed = set(re.findall(r"^  (\w+)  ", outfold("--help"), re.MULTILINE))
    assert sys.argv[1:] or (listed and listed <= ran), f"not run: {listed - ran}"
