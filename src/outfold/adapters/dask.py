"""Jobs on a Dask cluster, whose workers need Outfold installed but share no folder with us."""

import pickle
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, wait
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any

from distributed import KilledWorker, WorkerPlugin, get_worker
from prefect_dask.client import PrefectDaskClient

from outfold.core.errors import InputError, OutfoldError
from outfold.learn.pool import Pool
from outfold.serving.versions import installed_versions

# A cluster may still be starting its first worker.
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


@contextmanager
def dask_pool(address: str) -> Iterator[Pool]:
    try:
        client = PrefectDaskClient(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OutfoldError(f"No Dask scheduler answers at {address} ({error}).") from None
    with closing(client):
        _check_cluster(client, address)
        pool = _DaskPool(client)
        try:
            yield pool
        finally:
            if client.status == "running":
                pool.close()


class _DaskPool:
    def __init__(self, client: PrefectDaskClient) -> None:
        self._client, self.size = client, sum(client.nthreads().values())
        self._plugins: list[str] = []
        self._pending: dict[Future, Any] = {}

    def close(self) -> None:
        """All clients' callbacks share one thread, which a closed client's would block for good."""
        pending = self._pending.copy()
        self._client.cancel(list(pending.values()))
        wait(pending, _WAIT_SECONDS)
        for name in self._plugins:
            self._client.unregister_worker_plugin(name)

    def share(self, data: Any) -> str:
        name = f"outfold-{uuid.uuid4().hex}"
        self._client.register_plugin(_Shared(data), name=name)
        self._plugins.append(name)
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
        self._pending[future] = remote = self._client.submit(_run_job, handle, job, pure=False)
        future.add_done_callback(self._pending.pop)
        remote.add_done_callback(hand_over)
        return future


def _check_cluster(client: PrefectDaskClient, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_WAIT_SECONDS)
    except TimeoutError:
        raise OutfoldError(f"The Dask scheduler at {address} has no workers.") from None
    ours = installed_versions()
    try:
        # The scheduler too unpickles what it hands on.
        client.run_on_scheduler(installed_versions)
        versions = client.run(installed_versions)
    except ImportError as error:
        raise InputError(
            f"The Dask cluster lacks a package ({error}). Install Outfold, in the same "
            "versions as here, on its scheduler and every worker."
        ) from None
    for worker, theirs in versions.items():
        if pins := " ".join(f"{name}=={v}" for name, v in ours.items() if theirs[name] != v):
            raise InputError(f"The Dask worker {worker} has other versions. Install {pins}.")


def _run_job(handle: str, job: bytes) -> Any:
    function, arguments = pickle.loads(job)
    shared: Any = get_worker().plugins[handle]
    return function(shared.data, *arguments)
