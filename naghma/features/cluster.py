"""joblib's Dask backend, with a cluster's failures as errors of one line. It needs the extra `dask`."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from distributed import Client
from joblib._dask import DaskDistributedBackend

from naghma.errors import NaghmaError, SettingsError

CONNECT_S, WORKERS_S = 10, 120
"""How long the scheduler may take to answer, and its first worker to arrive."""


@contextmanager
def connected(address: str) -> Iterator[DaskDistributedBackend]:
    """Yield the backend for the scheduler at `address`."""
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise SettingsError(f"features.cluster: no Dask scheduler answers at {address} ({_cause(error)})") from error
    with client:
        try:
            backend = _Backend(client=client, wait_for_workers_timeout=WORKERS_S)
            backend.effective_n_jobs(-1)
        except TimeoutError as error:
            raise SettingsError(f"features.cluster: no worker joined {address} in {WORKERS_S} s") from error
        yield backend


class _Backend(DaskDistributedBackend):
    """joblib's own waits for ever on a task that Dask gives up, as it does with one that cannot be unpickled."""

    def effective_n_jobs(self, n_jobs: int) -> int:
        # Given one job, joblib would do the work here.
        return max(super().effective_n_jobs(n_jobs), 2)

    def submit(self, func: Callable[[], Any], callback: Callable[[Future], None]) -> Future:
        future = super().submit(func, lambda _: None)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future) -> Any:
        out = future.exception() or future.result()
        if isinstance(out, BaseException) and not isinstance(out, NaghmaError):
            raise NaghmaError(f"the cluster gave up ({_cause(out)}); what was extracted so far is kept") from out
        return super().retrieve_result_callback(out)


def _cause(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
