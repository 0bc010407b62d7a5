"""Servers as child processes that end with their parent, however it dies.

A child prints its URL once it is up, and ends when its standard input closes.
"""

import asyncio
import gc
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from outfold.adapters.links import redirecting
from outfold.core import systems
from outfold.core.errors import InputError, OutfoldError
from outfold.core.process import own_environment

_HOST = "127.0.0.1"
# The time that an orphaned server gets to finish its writes.
_SHUTDOWN_SECONDS = 10
# A log of more bytes is started afresh.
_LONGEST_LOG = 2**20


class ChildServer:
    """The parent's side. It starts at once, and `url` waits for it."""

    def __init__(
        self, module: str, arguments: list[str], log: Path, environment: Mapping[str, str]
    ) -> None:
        self.log = log
        self._url, self._waiting = "", threading.Lock()
        with log.open("wb" if log.exists() and log.stat().st_size > _LONGEST_LOG else "ab") as file:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=file,
                env={**own_environment(), "PYTHONIOENCODING": "utf-8", **environment},
                encoding="utf-8",
                # Ctrl-C must not reach it: it may have yet to record a run as cancelled.
                **systems.shielded_from_ctrl_c(),
            )

    @property
    def url(self) -> str:
        assert self._process.stdout
        with self._waiting:
            self._url = self._url or self._process.stdout.readline().strip()
        if self._url:
            return self._url
        log = self.log.read_text(encoding="utf-8", errors="replace")
        cause = "".join(log.strip().splitlines()[-1:]) or "the disk may be full"
        cause = cause.removeprefix("outfold.core.errors.OutfoldError: ").rstrip(".")
        raise OutfoldError(f"A server did not start: {cause}. See {self.log}.")

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask_to_stop(self) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # on Windows, a broken pipe is EINVAL
            self._process.stdin.write("\n")
            self._process.stdin.close()

    def stop(self) -> None:
        self.ask_to_stop()
        self._process.wait()


class ServerProcess:
    """The child's side. Make it before anything slow, so that the child can end at any moment."""

    def __init__(self, port: int) -> None:
        self._orphaned, self._started = threading.Event(), threading.Event()
        threading.Thread(target=self._end_with_parent, daemon=True).start()
        gc.disable()
        # The parent reads one line only, so whatever else is printed goes to the log.
        self._parent = os.dup(1)
        os.dup2(2, 1)
        self._listener = socket.create_server((_HOST, port))
        # asyncio sets this only on its own sockets. Without it each answer waits 40 ms for an ACK.
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.origin = f"http://{_HOST}:{self._listener.getsockname()[1]}"

    def serve(self, app: Any, url: str) -> NoReturn:
        import uvicorn

        config = uvicorn.Config(redirecting(app), log_level="error", timeout_graceful_shutdown=2)
        server = uvicorn.Server(config)

        async def run() -> NoReturn:
            running = asyncio.create_task(server.serve([self._listener]))
            while not running.done() and not self._orphaned.is_set():
                if server.started and not self._started.is_set():
                    gc.freeze()
                    gc.enable()
                    self._started.set()
                    os.write(self._parent, f"{url}\n".encode())
                await asyncio.sleep(0.05 if self._started.is_set() else 0.01)
            server.should_exit = True
            await running
            os._exit(0)

        asyncio.run(run())

    def _end_with_parent(self) -> None:
        systems.wait_until_closed(0)
        self._orphaned.set()
        if self._started.is_set():  # it may still have something to write down
            time.sleep(_SHUTDOWN_SECONDS)
        os._exit(0)


def free_port(asked: int | None, usual: int) -> int:
    """The port asked for, else the usual one, else 0, which lets the system choose."""
    try:
        socket.create_server((_HOST, usual if asked is None else asked)).close()
    except (OSError, OverflowError):
        if asked is not None:
            raise InputError(f"Port {asked} is in use or not allowed. Choose another.") from None
        return 0
    return usual if asked is None else asked
