"""What macOS and Windows need, as far as Linux can show it."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from outfold.adapters.failures import explained
from outfold.core import ownership, systems

ROOT = Path(__file__).parents[2]
SOURCES = [path for top in ("src", "flows", "tasks") for path in (ROOT / top).rglob("*.py")]
SPAWNED = """
import multiprocessing, operator
from outfold.learn.pool import LocalPool

def work():
    with LocalPool(1) as pool:
        assert pool.submit(operator.add, pool.share(2), 3).result() == 5

if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    work()
    assert multiprocessing.get_start_method() == "spawn"
"""


def test_one_file_holds_what_is_not_portable():
    calls = re.compile(
        r"sys\.platform|add_signal_handler|process_group|start_new_session|preexec_fn|pass_fds"
        r"|os\.(fork|getppid|gete?uid|killpg|setsid|sched_getaffinity)\b|signal\.SIG(KILL|HUP|ALRM)"
        r"|import (fcntl|resource|pwd|termios)\b|\"fork\""
    )
    found = {path.name for path in SOURCES if calls.search(path.read_text(encoding="utf-8"))}
    assert found == {"systems.py"}


def test_no_text_is_read_in_the_locales_encoding():
    bare = [
        f"{path.name}:{node.lineno}"
        for path in SOURCES
        if "read_text()" in (text := path.read_text(encoding="utf-8"))
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Call) and ast.unparse(node).endswith(".read_text()")
    ]
    assert not bare


def test_windows_waits_for_a_reader_to_close_the_file(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [PermissionError(13, "Access is denied")] * 2

    def refusing(self, target):
        if refusals:
            raise refusals.pop()
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(systems, "_IS_WINDOWS", True)
    ownership.write_text(tmp_path / "a", "new")
    assert (tmp_path / "a").read_text() == "new" and not refusals


@pytest.mark.parametrize(
    ("system", "refusal", "remedy"),
    [
        ("darwin", "Library not loaded: @rpath/libomp.dylib", "brew install libomp"),
        ("linux", "libgomp.so.1: cannot open shared object file", "libgomp1"),
        ("win32", "Could not find module 'lib_lightgbm.dll' (or one of its dependencies)", "C++"),
    ],
)
def test_a_missing_openmp_library_is_named(monkeypatch, system, refusal, remedy):
    monkeypatch.setattr(sys, "platform", system)
    assert remedy in str(explained(OSError(refusal)))


def test_workers_serve_a_program_that_spawns(tmp_path):
    (tmp_path / "program.py").write_text(SPAWNED)
    subprocess.run([sys.executable, tmp_path / "program.py"], check=True, timeout=120)
