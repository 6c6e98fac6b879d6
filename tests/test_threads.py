import threading

import numpy  # noqa: F401  Its BLAS is the one under test.
from threadpoolctl import threadpool_info, threadpool_limits

from ampturn.threads import one_thread


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_limit_holds_until_the_last_thread_leaves():
    """The first thread to enter is the first to leave, which a plain context manager gets wrong."""
    entered, may_leave = threading.Event(), threading.Event()

    def other():
        with one_thread():
            entered.set()
            may_leave.wait(60)

    with threadpool_limits(2, "blas"):
        before, thread = blas_threads(), threading.Thread(target=other)
        with one_thread():
            thread.start()
            entered.wait(60)
        during = blas_threads()
        may_leave.set()
        thread.join()
        assert 2 in before and (during, blas_threads()) == ({1}, before)
