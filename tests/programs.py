"""Finding the programs that tests start. `python programs.py NAME` exits with 1 if it is absent."""

import shutil
import sys
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest


@cache
def find_postgres():
    """The folder of the server's programs. Debian keeps it off the PATH."""
    found = shutil.which("initdb") or next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)
    return Path(found).resolve().parent if found else None


@cache
def find_chromium():
    """Playwright's options for a browser that does start: the system's, else its own download."""
    from playwright.sync_api import Error, sync_playwright

    paths = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    with sync_playwright() as playwright:
        for path in (*paths, None):
            with suppress(Error):
                playwright.chromium.launch(executable_path=path).close()
                return {"executable_path": path}
    return None


def require_postgres():
    return find_postgres() or pytest.skip(
        "no PostgreSQL. Run `sudo apt-get install postgresql`, or put its initdb on the PATH."
    )


def require_chromium():
    return find_chromium() or pytest.skip(
        "no Chromium. Run `sudo apt-get install chromium` or "
        "`.venv/bin/playwright install --with-deps chromium`."
    )


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    options = require_chromium()
    with sync_playwright() as playwright, playwright.chromium.launch(**options) as browser:
        yield browser


if __name__ == "__main__":
    sys.exit(not {"postgres": find_postgres, "chromium": find_chromium}[sys.argv[1]]())
