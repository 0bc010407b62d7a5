"""What scripts/setup does on machines that lack things. Every program on its PATH is a stand-in."""

import shutil
import subprocess
from pathlib import Path

import pytest

SETUP = Path(__file__).parents[1] / "scripts" / "setup"

# Each package that "apt-get" installs leaves a file of its name.
PYTHON = """case "$*" in
    *ensurepip*) [ -e python3.11-venv ] ;;
    *print*) echo python3.11-venv ;;
    "-m pip"*) [ -e python3-pip ] ;;
    *lightgbm*) [ -e libgomp1 ] ;;
    *postgres) [ -e postgresql ] ;;
    *chromium) [ -e chromium ] ;;
esac"""
APT = 'if [ "$1" = install ]; then shift 4; for name; do : > "$name"; done; fi'


@pytest.fixture
def set_up(tmp_path):
    def program(path, body=""):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f'#!/bin/sh\necho "${{0##*/}} $*" >> calls\n{body}\n')
        (tmp_path / path).chmod(0o755)

    def run(step, user, installed=()):
        program("bin/id", f"echo {0 if user == 'root' else 1000}")
        program("bin/sudo", 'shift; "$@"' if user == "sudoer" else "exit 1")
        program("bin/apt-get", APT)
        program("bin/python3", PYTHON)
        program(".venv/bin/python", PYTHON)
        program(".venv/bin/playwright", "exit 1")
        if "python3-pip" not in installed:
            program(".venv/bin/pip")
        (tmp_path / "bin" / "env").symlink_to(shutil.which("env"))
        for name in installed:
            (tmp_path / name).touch()
        options = {"cwd": tmp_path, "env": {"PATH": str(tmp_path / "bin")}, "text": True}
        done = subprocess.run([SETUP, step], capture_output=True, **options)
        return done, (tmp_path / "calls").read_text()

    return run


@pytest.mark.parametrize("user", ["root", "sudoer"])
@pytest.mark.parametrize(
    ("step", "packages"),
    [("python", ["python3.11-venv", "libgomp1"]), ("programs", ["postgresql", "chromium"])],
)
def test_apt_installs_what_is_missing(set_up, tmp_path, user, step, packages):
    done, calls = set_up(step, user)
    assert done.returncode == 0 and all((tmp_path / name).exists() for name in packages)
    assert calls.splitlines().count("apt-get update -qq") == 1 and "playwright" not in calls


def test_without_root_the_browser_is_downloaded_and_a_failure_is_left_to_the_tests(set_up):
    done, calls = set_up("programs", "plain")
    assert done.returncode == 0 and "playwright install --only-shell chromium" in calls
    assert "apt-get install" not in calls


def test_without_ensurepip_the_systems_pip_fills_the_environment(set_up):
    done, calls = set_up("python", "plain", ["python3-pip", "libgomp1"])
    assert done.returncode == 0 and "-m pip --python .venv/bin/python install" in calls


def test_without_any_pip_the_package_is_named(set_up):
    done, _ = set_up("python", "plain")
    assert done.returncode == 2 and "apt-get install python3.11-venv" in done.stderr
