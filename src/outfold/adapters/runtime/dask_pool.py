"""Fitting on a Dask cluster, whose workers need Outfold installed but share no folder with us."""

import pickle
import uuid
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Future
from functools import cached_property
from typing import Any, Self

from distributed import KilledWorker, WorkerPlugin, get_worker

from outfold.core.errors import InputError, OutfoldError
from outfold.serving.versions import installed_versions

_WAIT_SECONDS = 60


class _Shared(WorkerPlugin):
    """The scheduler hands a plugin to each worker once, and to any that joins or restarts.

    Scattered data would not do: Dask thins out its copies, and the last dies with its worker.
    """

    def __init__(self, data: Any) -> None:
        self._pickled = pickle.dumps(data, pickle.HIGHEST_PROTOCOL)

    @cached_property
    def data(self) -> Any:
        return pickle.loads(self._pickled)


class DaskPool:
    def __init__(self, address: str) -> None:
        from prefect_dask.client import PrefectDaskClient

        try:
            self._client = PrefectDaskClient(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OutfoldError(f"No Dask scheduler answers at {address} ({error}).") from None
        self._shared: list[str] = []
        try:
            self.size = self._count_threads(address)
        except BaseException:
            self._client.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for name in self._shared if self._client.status == "running" else ():
                self._client.unregister_worker_plugin(name)
        finally:
            self._client.close()

    def share(self, data: Any) -> str:
        name = f"outfold-{uuid.uuid4().hex}"
        self._client.register_plugin(_Shared(data), name=name)
        self._shared.append(name)
        return name

    def submit(self, function: Callable[..., Any], handle: str, *arguments: Any) -> Future:
        future: Future = Future()

        def hand_over(remote: Any) -> None:
            try:
                future.set_result(remote.result())
            except (KilledWorker, CancelledError) as error:
                future.set_exception(BrokenExecutor(str(error)))
            except Exception as error:
                future.set_exception(error)

        # Dask would look inside our arguments for its own futures, and rebuild what it finds.
        job = pickle.dumps((function, arguments))
        self._client.submit(_run_job, handle, job, pure=False).add_done_callback(hand_over)
        return future

    def _count_threads(self, address: str) -> int:
        try:
            self._client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except TimeoutError:
            raise OutfoldError(f"The Dask scheduler at {address} has no workers.") from None
        ours = installed_versions()
        try:
            # The scheduler too unpickles what it hands on.
            self._client.run_on_scheduler(installed_versions)
            versions = self._client.run(installed_versions)
        except ImportError as error:
            raise InputError(
                f"The Dask cluster lacks a package ({error}). Install Outfold, in the same "
                "versions as here, on its scheduler and every worker."
            ) from None
        for worker, theirs in versions.items():
            if pins := " ".join(f"{name}=={v}" for name, v in ours.items() if theirs[name] != v):
                raise InputError(f"The Dask worker {worker} has other versions. Install {pins}.")
        return sum(self._client.nthreads().values())


def _run_job(handle: str, job: bytes) -> Any:
    function, arguments = pickle.loads(job)
    shared: Any = get_worker().plugins[handle]
    return function(shared.data, *arguments)
