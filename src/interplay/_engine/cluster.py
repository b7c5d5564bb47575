"""Run jobs on the caller's Dask cluster, in order, and send their data again if a worker dies with it.

Data is scattered, not put in the task graph, where the scheduler would have to hold a copy of it all.
"""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from typing import Any, TypeVar
from uuid import uuid4

from interplay._errors import InputError
from interplay._progress import listener
from interplay._threads import checkpoint

Job = TypeVar("Job")

_ATTEMPTS = 6
_FEWEST_UNDER_WAY = 8
_WORKER_WAIT_SECONDS = 120
_WHY_LOST = "The workers' logs say why; they may be short of memory."


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._shipped: dict[Hashable, Any] = {}
        self._shipping = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Cluster, (None,)

    @property
    def is_open(self) -> bool:
        return self._client is not None

    def close(self) -> None:
        shipped, self._shipped = self._shipped, {}
        self._cancel(list(shipped.values()))
        self._client = None

    def threads(self) -> int:
        """Of all workers, once there is one."""
        started, demand = time.monotonic(), None
        while not (threads := sum(self._client.nthreads().values())):
            if time.monotonic() - started > _WORKER_WAIT_SECONDS:
                raise InputError(
                    f"The Dask cluster has had no worker for {_WORKER_WAIT_SECONDS} s. Start one, or scan "
                    "without a cluster."
                )
            if demand is None:
                listener().note("Waiting for a Dask worker.")
                demand = self.submit(int)  # An adaptive cluster starts a worker only for a waiting task.
            checkpoint()
            time.sleep(0.1)
        return int(threads)

    def shipped(self, name: Hashable, load: Callable[[], object]) -> Any:
        """The future of some data, which is loaded and sent only if the cluster does not have it."""
        with self._shipping:
            if name not in self._shipped or self._shipped[name].status != "finished":
                checkpoint()
                data = load()
                try:  # The timeout is for workers that have paused for want of memory.
                    (self._shipped[name],) = self._client.scatter(
                        [data], hash=False, timeout=_WORKER_WAIT_SECONDS / _ATTEMPTS
                    )
                except KeyError as error:  # The scheduler no longer knows the worker that took the data.
                    raise ConnectionError(f"The Dask worker at {error} has left.") from error
            return self._shipped[name]

    def release(self, names: Iterable[Hashable]) -> None:
        with self._shipping:
            self._cancel([self._shipped.pop(name) for name in names if name in self._shipped])

    def submit(self, task: Callable[..., object], *arguments: object) -> Any:
        return self._client.submit(task, *arguments, pure=False)

    def map(self, task: Callable[..., Any], shared: bytes, jobs: Iterable[Any]) -> Iterator[Any]:
        """Yield `task(shared, job)` for each job. `shared` travels once."""
        name = uuid4()

        def start(job: Any) -> Any:
            return self.submit(task, self.shipped(name, lambda: shared), job)

        with closing(self.in_order(start, jobs)) as results:
            yield from (outcome for _, outcome in results)
        self.release([name])

    def in_order(
        self, start: Callable[[Job], Any], jobs: Iterable[Job]
    ) -> Generator[tuple[Job, Any], None, None]:
        """Yield each job with the result of the future that `start` makes for it, a few being under way."""
        pending: deque[tuple[Job, Any]] = deque()
        self.threads()
        try:
            for job in jobs:
                pending.append((job, self._started(start, job)))
                # An adaptive cluster grows with the tasks that wait, and then takes more.
                while len(pending) > _FEWEST_UNDER_WAY and len(pending) > 2 * self.threads():
                    yield self._first_result(start, pending)
            while pending:
                yield self._first_result(start, pending)
        finally:
            self._cancel([future for _, future in pending])

    def _started(self, start: Callable[[Job], Any], job: Job) -> Any:
        for attempt in range(_ATTEMPTS - 1):
            try:
                return start(job)
            except (OSError, CancelledError):  # A worker died as data was on its way.
                self._recover(attempt)
        return start(job)

    def _first_result(self, start: Callable[[Job], Any], pending: deque[tuple[Job, Any]]) -> tuple[Job, Any]:
        from distributed import KilledWorker

        attempt = 0
        while True:
            job, future = pending[0]
            while not future.done():
                checkpoint()
                time.sleep(0.002)
            try:
                outcome = future.result()
            except KilledWorker as error:  # Dask has tried it several times already.
                raise RuntimeError(f"Every Dask worker that took one task died. {_WHY_LOST}") from error
            except CancelledError as error:  # Dask cancels whatever needed the scattered data that it lost.
                attempt += 1
                if attempt == _ATTEMPTS:
                    raise RuntimeError(
                        f"The Dask cluster lost the same task {_ATTEMPTS} times. {_WHY_LOST}"
                    ) from error
                self._recover(attempt)
                for index, (job, future) in enumerate(list(pending)):
                    if not index or future.cancelled():
                        pending[index] = job, self._started(start, job)
            else:
                pending.popleft()
                return job, outcome

    def _recover(self, attempt: int) -> None:
        checkpoint()
        time.sleep(0.1 * attempt)  # The scheduler may not yet have noticed the death.
        self.threads()
        with self._shipping:  # A future misses the news of a loss that comes before scatter has returned.
            holders = self._client.who_has()  # Naming a lost future would raise.
            self._shipped = {name: data for name, data in self._shipped.items() if holders.get(data.key)}

    def _cancel(self, futures: list[Any]) -> None:
        if futures and self._client is not None and self._client.status == "running":
            self._client.cancel(futures)


@contextmanager
def cluster_of(client: object) -> Iterator[Cluster | None]:
    """Borrow a client, and take everything off its cluster afterwards."""
    if client is None:
        yield None
        return
    distributed = sys.modules.get("distributed")  # Whoever has a client has imported it.
    if distributed is None or not isinstance(client, distributed.Client):
        raise InputError(
            f"client is of type {type(client).__name__}. Give a dask.distributed.Client, which takes a "
            "cluster or a scheduler's address, or leave it out."
        )
    if client.asynchronous:
        raise InputError("client is asynchronous. Give one made with asynchronous=False.")
    if client.status != "running":
        raise InputError(f"client is {client.status}. Give one that is connected, or leave it out.")
    cluster = Cluster(client)
    try:
        yield cluster
    finally:
        cluster.close()
