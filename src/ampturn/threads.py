"""One BLAS thread for work on small matrices.

NumPy and SciPy each bring a thread pool that spins while the other works. With both at their
default size, a planar solve takes 14 times as long as on one thread.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import OpenBLASController, ThreadpoolController


class _SharedLimit:
    """A pool's size belongs to the process, so only the last thread to leave may restore it.

    threadpoolctl heeds only the thread that last set the size, so that claim is cleared first.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limited: set[ThreadpoolController] = set()
        self._undo = ExitStack()

    def enter(self) -> None:
        with self._lock:
            self._users += 1
            controller = _controller("scipy.linalg" in sys.modules, "ngsolve" in sys.modules)
            if controller not in self._limited:
                self._limited.add(controller)
                OpenBLASController.clear_controlling_thread(force=True)
                self._undo.enter_context(controller.limit(limits=1))

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limited.clear()
                OpenBLASController.clear_controlling_thread(force=True)
                self._undo.close()


_LIMIT = _SharedLimit()


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS within a block or, as a decorator, within a function."""
    _LIMIT.enter()
    try:
        yield
    finally:
        _LIMIT.leave()


@cache
def _controller(*loaded: bool) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is redone only when more are `loaded`."""
    return ThreadpoolController().select(user_api="blas")
