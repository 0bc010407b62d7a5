"""What differs between Linux, macOS and Windows, and has no portable call."""

import os
import stat
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

# Together about 2.5 s, which outlasts a reader or a virus scanner, though not a spreadsheet.
_WAITS = (0.01, 0.03, 0.1, 0.3, 0.7, 1.4)
_IS_WINDOWS = sys.platform == "win32"


def shielded_from_ctrl_c() -> dict[str, Any]:
    """The arguments of `Popen` for a child that the terminal's Ctrl-C does not reach."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"process_group": 0}


def wait_until_closed(pipe: int) -> None:
    """Or until something is written to it."""
    if sys.platform == "win32":
        # While one thread is blocked in a read of standard input, loading a DLL hangs in another.
        import _winapi
        import msvcrt

        with suppress(BrokenPipeError):
            while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(pipe))[0]:
                time.sleep(0.05)
    else:
        os.read(pipe, 1)


def once_closed(change: Callable[[], object]) -> None:
    """Windows refuses to replace or delete a file for as long as any process has it open."""
    for wait in _WAITS if _IS_WINDOWS else ():
        try:
            change()
            return
        except PermissionError:
            time.sleep(wait)
    change()


def openmp_remedy() -> str:
    """LightGBM's wheels leave this library to the system."""
    if sys.platform == "darwin":
        return "Run: brew install libomp"
    if sys.platform == "win32":
        return "Install the Microsoft Visual C++ Redistributable."
    return "Install libgomp: on Debian or Ubuntu, `apt-get install libgomp1`."


def is_link(path: Path) -> bool:
    """A symbolic link or, on Windows, a junction, which `is_symlink` takes for a plain folder."""
    if sys.platform == "win32":
        tag = path.lstat().st_reparse_tag if os.path.lexists(path) else 0
        return tag in (stat.IO_REPARSE_TAG_SYMLINK, stat.IO_REPARSE_TAG_MOUNT_POINT)
    return path.is_symlink()
