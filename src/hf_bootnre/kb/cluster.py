"""The little that we ask of Dask."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

lazy import dask
lazy import distributed

from hf_bootnre.messages import InputError

THREAD_LIMITS = ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS"]
# Under Dask's own setting, a worker hands freed memory back at once, and spends much of its time asking for it again.
MALLOC_LIMITS = {"MALLOC_TRIM_THRESHOLD_": 2**30, "MALLOC_MMAP_THRESHOLD_": 2**25}


@contextmanager
def connect(workers: int | None, scheduler: str | None) -> Iterator[Any]:
    """A client of `workers` new local processes or of the cluster at `scheduler`; None if neither is given."""
    if workers is None and scheduler is None:
        yield None
        return
    if workers is not None and (scheduler is not None or workers < 1):
        raise InputError("Give either --workers, with a number from 1 up, or --scheduler.")
    if find_spec("distributed") is None:
        raise InputError('Workers need Dask. In hf-bootnre\'s folder, run: pip install ".[cluster]"')
    with ExitStack() as stack:
        address = scheduler if workers is None else stack.enter_context(_local_cluster(workers))
        try:
            client = stack.enter_context(distributed.Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler} ({error}). Check the address.") from error
        yield client


def run_all(client: Any, function: Callable[..., None], tasks: Sequence[tuple[Any, ...]]) -> Iterator[None]:
    """Call `function` with each task's arguments, yielding as each ends. Dask repeats those of a worker that dies."""
    futures = [client.submit(function, *task, pure=False) for task in tasks]
    for future in distributed.as_completed(futures, loop=client.loop):
        yield future.result()
        future.release()


@contextmanager
def _local_cluster(workers: int) -> Iterator[Any]:
    threads = dict.fromkeys(THREAD_LIMITS, str(max(1, (os.process_cpu_count() or 1) // workers)))
    settings = {
        "distributed.nanny.pre-spawn-environ": threads | MALLOC_LIMITS,
        "distributed.worker.profile.enabled": False,
    }
    with (
        dask.config.set(settings),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            # Without an address, the scheduler's HTTP server would listen on every interface.
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        ) as cluster,
    ):
        yield cluster
