"""The workers that extract features: this machine's cores, or a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

from joblib import Parallel, cpu_count
from joblib.externals.loky import get_reusable_executor

from naghma.errors import NaghmaError, SettingsError
from naghma.hardware import leave_accelerator


@contextmanager
def workers(wanted: int, cluster: str) -> Iterator[Parallel]:
    """Yield a `Parallel` that generates results in order: on all of `cluster`, or in up to `wanted` processes here."""
    if cluster:
        try:
            from naghma.features.cluster import connected
        except ModuleNotFoundError as error:
            raise SettingsError("features.cluster needs Dask; install naghma with its extra, naghma[dask]") from error
        with connected(cluster) as backend:
            yield Parallel(-1, backend, return_as="generator")
        return

    count = min(wanted, cpu_count(only_physical_cores=True))
    try:
        yield Parallel(count, return_as="generator", initializer=leave_accelerator)
    except BrokenProcessPool as error:
        raise NaghmaError(
            "a worker was killed, perhaps for want of memory; what was extracted so far is kept"
        ) from error
    if count > 1:
        # Left idle, they would hold their memory through most of the training.
        get_reusable_executor(reuse=True).shutdown(wait=False)
