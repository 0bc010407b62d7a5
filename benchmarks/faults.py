"""Kills at random moments, a late kill, four first runs at once, and a full disk.

python benchmarks/faults.py [kills | late | together | disk] [--small-disk FOLDER]

Moments are measured in CPU time, so they are spread evenly however busy the machine is.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import outfold

DATA = Path(__file__).parents[1] / "data"
LATER = DATA / "credit_later.csv"
QUICK = ("--models", "linear,boosting")


def start(place: Path, out: str = "out", flags: tuple[str, ...] = QUICK) -> psutil.Popen:
    words = [
        "train",
        str(DATA / "credit.csv"),
        "--target",
        "Status",
        "--out",
        out,
        "--json",
        *flags,
    ]
    return psutil.Popen(
        [sys.executable, "-m", "outfold", *words],
        cwd=place,
        env=os.environ | {"OUTFOLD_HOME": str(place / "workspace")},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def watch(process: psutil.Popen, until=lambda seconds: False) -> tuple[float, int]:
    """Kill the process once `until` says so. Gives its CPU seconds, and the orphans it left."""
    seconds = 0.0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            seconds = sum(process.cpu_times()[:2])
            if until(seconds):
                process.suspend()
                children = process.children(recursive=True)
                process.kill()
                process.wait()
                alive = psutil.wait_procs(children, timeout=30)[1]
                return seconds, sum(child.status() != psutil.STATUS_ZOMBIE for child in alive)
        time.sleep(0.05)
    assert process.returncode == 0, process.stderr.read()
    return seconds, 0


def is_whole(out: Path, expected) -> bool:
    """Whatever is there at all is complete."""
    if (out / "summary.json").exists():
        json.loads((out / "summary.json").read_text())
        if not ((out / "model").exists() and (out / "report.html").exists()):
            return False
    if (out / "report.html").exists() and "</html>" not in (out / "report.html").read_text():
        return False
    return not (out / "model").exists() or outfold.predict(out, LATER).equals(expected)


def kills(place: Path, count: int, rerun_every: int) -> None:
    total, _ = watch(start(place, "uninterrupted"))
    expected = outfold.predict(place / "uninterrupted", LATER)
    for number, share in enumerate(np.random.default_rng(0).random(count), 1):
        process = start(place)
        _, orphans = watch(process, lambda seconds, share=share: seconds >= share * total)
        line = f"{number}: at {share:.0%}, exit {process.returncode}, {orphans} orphans, "
        line += f"output whole: {is_whole(place / 'out', expected)}"
        if number % rerun_every == 0:
            watch(start(place))
            line += f", rerun the same: {outfold.predict(place / 'out', LATER).equals(expected)}"
        print(line, flush=True)


def late(place: Path) -> None:
    def fitting_seconds(process: psutil.Popen) -> tuple[float, int]:
        """How long the search took, and how many fits the run made."""
        fits: set[Path] = set()
        watch(process, lambda _: fits.update(kept()))
        line = next(line for line in process.stderr if line.startswith("Fitting the candidates"))
        return float(line.split()[-2]), len(fits)

    def kept() -> list[Path]:
        return [path for path in place.glob("workspace/fits/*/*") if not path.suffix]

    whole, fits = fitting_seconds(start(place, "uninterrupted", ()))
    watch(start(place, flags=()), lambda _: len(kept()) >= 0.8 * fits)
    resumed, _ = fitting_seconds(start(place, flags=()))
    same = outfold.predict(place / "out", LATER).equals(
        outfold.predict(place / "uninterrupted", LATER)
    )
    print(
        f"killed after 80% of {fits} fits: the search took {resumed} s, not {whole} s; same: {same}"
    )


def together(place: Path) -> None:
    flags = ("--models", "linear", "--register", "shared", "--cores", "1")
    processes = [start(place, f"out{number}", flags) for number in range(4)]
    for process in processes:
        watch(process)
    summaries = [json.loads(path.read_text()) for path in place.glob("out*/summary.json")]
    print(
        "four first runs finished, as versions",
        sorted(s["registered"]["version"] for s in summaries),
    )


def disk(place: Path) -> None:
    """`place` must be on a small file system of its own, which this fills."""
    if shutil.disk_usage(place).total > 2**28:
        sys.exit("disk needs --small-disk: a folder on a file system of at most 256 MiB")
    watch(start(place))
    expected = outfold.predict(place / "out", LATER)
    for spare in (0, 1_500_000):
        (place / "filler").write_bytes(bytes(shutil.disk_usage(place).free - spare))
        process = start(place)
        last = process.communicate()[1].splitlines()[-1:]
        (place / "filler").unlink()
        print(f"{spare:,} bytes free: exit {process.returncode}, {last}")
        print(
            "  earlier output whole:",
            (place / "out/summary.json").exists() and is_whole(place / "out", expected),
        )
    watch(start(place))
    print("with space again, the same:", outfold.predict(place / "out", LATER).equals(expected))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=["kills", "late", "together", "disk"])
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--rerun-every", type=int, default=1)
    parser.add_argument("--small-disk")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.small_disk) as folder:
        if options.trial == "kills":
            kills(Path(folder), options.kills, options.rerun_every)
        else:
            {"late": late, "together": together, "disk": disk}[options.trial](Path(folder))
