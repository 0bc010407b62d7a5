"""Fitting on a Dask cluster, whose workers need Outfold installed but share no folder with us."""

import pickle
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Future
from typing import Any, Self

from outfold.errors import InputError, OutfoldError
from outfold.model.versions import installed_versions

_WAIT_SECONDS = 60


class DaskPool:
    def __init__(self, address: str) -> None:
        try:
            from prefect_dask.client import PrefectDaskClient
        except ModuleNotFoundError:
            raise InputError("Dask is an extra. Install it: pip install 'outfold[dask]'") from None
        try:
            self._client = PrefectDaskClient(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OutfoldError(f"No Dask scheduler answers at {address} ({error}).") from None
        try:
            self.size = self._count_workers(address)
        except BaseException:
            self._client.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def share(self, data: Any) -> Any:
        """Every worker gets a copy, so one that dies takes nothing with it."""
        return self._client.scatter([data], broadcast=True, hash=False)[0]

    def submit(self, function: Callable[..., Any], handle: Any, *arguments: Any) -> Future:
        from distributed import KilledWorker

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
        self._client.submit(run_job, handle, job, pure=False).add_done_callback(hand_over)
        return future

    def _count_workers(self, address: str) -> int:
        try:
            self._client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except TimeoutError:
            raise OutfoldError(f"The Dask scheduler at {address} has no workers.") from None
        ours = installed_versions()
        for worker, theirs in self._client.run(installed_versions).items():
            if pins := " ".join(f"{name}=={v}" for name, v in ours.items() if theirs[name] != v):
                raise InputError(f"The Dask worker {worker} has other versions. Install {pins}.")
        return sum(self._client.nthreads().values())


def run_job(data: Any, job: bytes) -> Any:
    function, arguments = pickle.loads(job)
    return function(data, *arguments)
