"""A thread pool made for one call, which gives results in order and stops soon after Ctrl-C."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_this_thread = threading.local()
_blas_lock = threading.Lock()
_blas_limits: list[Any] = []  # one entry for each call under way


def available_threads() -> int:
    """The cores that this process may use, within a container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are small, and our own threads share the work. The last of overlapping calls restores."""
    with _blas_lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else _blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (a controller knows only the libraries that are loaded)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def checkpoint() -> None:
    """End the running task if its caller has given up. Call this between kernels."""
    stopped = getattr(_this_thread, "stopped", None)
    if stopped is not None and stopped.is_set():
        raise CancelledError


def run_in_order(task: Callable[[Item], Outcome], items: Iterable[Item], threads: int) -> Iterator[Outcome]:
    """Map `task` over `items`, taking only a few more of them than there are threads.

    Within another pool's task it makes no threads, since the cores are taken.
    """
    if threads <= 1 or hasattr(_this_thread, "stopped"):
        yield from map(task, items)
        return
    stopped = threading.Event()
    pending: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_this_thread, "stopped", stopped))
    try:
        for item in items:
            pending.append(pool.submit(task, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
