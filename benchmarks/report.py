"""Every kind of report: its size, what cannot be read in it, and its pictures.

python benchmarks/report.py FOLDER [CASE]... [--models A,B] [--pictures-only]

Each is shown alone and inside MLflow at 1280 and 400 px, and printed. Exits with 1 on any fault.
"""

import argparse
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from report_cases import CASES

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from legibility import faults, unfold
from programs import chromium

WIDTHS, HEIGHT = (1280, 400), 900
PAPER = 718  # px: A4 less margins of 1 cm


def alone(page, out, pictures):
    found = []
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": HEIGHT})
        page.goto((out / "report.html").as_uri())
        page.screenshot(path=pictures / f"{out.name}-{width}.png", full_page=True)
        unfold(page)
        page.screenshot(path=pictures / f"{out.name}-{width}-unfolded.png", full_page=True)
        found += [f"at {width} px, {fault}" for fault in faults(page)]
    page.reload()
    margin = dict.fromkeys(("top", "right", "bottom", "left"), "1cm")
    page.pdf(path=pictures / f"{out.name}.pdf", format="A4", margin=margin)
    page.set_viewport_size({"width": PAPER, "height": HEIGHT})
    page.emulate_media(media="print")
    found += [f"in print, {fault}" for fault in faults(page)]
    page.emulate_media(media="null")
    return found


def for_readme(page, out, pictures):
    """The picture that docs/images/report.png is a copy of."""
    page.set_viewport_size({"width": 1040, "height": 100})
    page.goto((out / "report.html").as_uri())
    page.add_style_tag(content="section + section { display: none } main { padding-bottom: 8px }")
    page.screenshot(path=pictures / "report.png", full_page=True)


def in_mlflow(page, url, out, pictures):
    run = json.loads((out / "summary.json").read_text(encoding="utf-8"))["run_id"]
    info = page.request.get(f"{url}/ajax-api/2.0/mlflow/runs/get?run_id={run}").json()["run"][
        "info"
    ]
    found = []
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": HEIGHT})
        page.goto("about:blank")
        page.goto(f"{url}/#/experiments/{info['experiment_id']}/runs/{run}/artifacts/report.html")
        page.frame_locator("iframe").locator("h1").wait_for(state="attached")
        if width < PAPER:
            page.get_by_label("Toggle sidebar").click()
        # MLflow draws its frame anew once the rest of the run has loaded.
        page.wait_for_timeout(2000)
        page.locator("iframe").evaluate("frame => frame.scrollIntoView({inline: 'start'})")
        page.screenshot(path=pictures / f"{out.name}-mlflow-{width}.png")
        frame = page.locator("iframe").element_handle().content_frame()
        unfold(frame)
        inside = frame.evaluate("innerWidth")
        found += [f"in MLflow's frame of {inside} px, {fault}" for fault in faults(frame)]
    return found


@contextmanager
def outfold_ui():
    command = [sys.executable, "-m", "outfold", "ui"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui:
        try:
            yield ui.stdout.readline().split()[-1]
        finally:
            ui.terminate()


def photograph(folder, cases):
    pictures, total = folder / "pictures", 0
    pictures.mkdir(exist_ok=True)
    with outfold_ui() as start, chromium() as browser:
        page, url = browser.new_page(), start.partition("/start#")[0]
        page.set_default_timeout(60_000)
        page.route(lambda to: not to.startswith((url, "blob:", "file:")), lambda it: it.abort())
        page.goto(start)
        page.get_by_text("Run Name", exact=True).wait_for()
        for case in cases:
            out = folder / case
            found = alone(page, out, pictures) + in_mlflow(page, url, out, pictures)
            size = (out / "report.html").stat().st_size / 1e6
            print(f"{case}: {size:.2f} MB, {len(found)} faults", *found[:8], sep="\n  ", flush=True)
            total += len(found)
        for_readme(page, folder / cases[0], pictures)
    return total


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--models", default="linear,boosting:shallow")
    parser.add_argument("--pictures-only", action="store_true", help="of the reports in FOLDER")
    arguments = parser.parse_args()
    os.environ["OUTFOLD_HOME"] = str(arguments.folder / "workspace")
    for name in [] if arguments.pictures_only else arguments.cases:
        print(CASES[name](arguments.folder / name, arguments.models.split(",")).verdict[0])
    sys.exit(photograph(arguments.folder, arguments.cases) > 0)
