"""One plain executor for independent jobs: this process, local processes or a Dask cluster."""

import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any

from ampturn.errors import InputError, check_range, require

MAX_WORKERS = 1024
CONNECT_TIMEOUT_S = 10
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC")


class Workers(Executor):
    """A `concurrent.futures` executor that knows how many jobs it runs at once.

    Jobs and their arguments must pickle: use module-level functions.
    """

    def __init__(self, count: int, pool: Executor | None = None) -> None:
        self.count = count
        self._pool = pool

    def submit[T](self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        if self._pool is not None:
            return self._pool.submit(fn, *args, **kwargs)
        future: Future[T] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future

    def map[T](self, fn: Callable[..., T], *iterables: Any, **options: Any) -> Iterator[T]:
        """Results in order. In this process each job runs when its result is asked for."""
        if self._pool is None:
            return map(fn, *iterables, strict=False)
        # Executor.map cancels what remains on Ctrl-C, and loky's shutdown then raises on those.
        futures = [self.submit(fn, *args) for args in zip(*iterables, strict=False)][::-1]
        return (futures.pop().result() for _ in range(len(futures)))


def core_count() -> int:
    """The cores that this process may use."""
    return os.process_cpu_count() or 1


@contextmanager
def executor(workers: int | None = None, scheduler: str | None = None) -> Iterator[Workers]:
    """Run jobs on `workers` local processes (default: one a core), or on a Dask `scheduler`.

    One worker means this process. Leaving the block, by Ctrl-C too, drops the jobs that remain.
    """
    count = core_count() if workers is None else workers
    check_range("workers", count, 1, MAX_WORKERS)
    if scheduler is not None:
        yield from _cluster(scheduler)
    elif count == 1:
        yield Workers(1)
    else:
        yield from _processes(count)


def _processes(count: int) -> Iterator[Workers]:
    # loky neither forks, which can deadlock beside JAX's threads, nor runs the user's script again.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        count,
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),  # the parent answers Ctrl-C
        # Workers keep solvers and compiled networks, which loky would take for a leak.
        env=dict.fromkeys(_THREAD_COUNTS, "1") | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"},
    )
    try:
        yield Workers(count, pool)
    finally:
        pool.shutdown(kill_workers=True)


def _cluster(address: str) -> Iterator[Workers]:
    distributed = require("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Give the address that `dask scheduler` printed."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_S)
        except TimeoutError as error:
            raise InputError(
                f"The Dask scheduler at {address} has no workers. "
                f"Start some with `dask worker {address}`."
            ) from error
        yield Workers(sum(client.nthreads().values()), client.get_executor(pure=False))
