"""The one way to spread work: over this machine's cores, or over a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, TypeVar

from stethos.errors import InputError, StethosError, import_extra

Item = TypeVar("Item")
Answer = TypeVar("Answer")

MAX_JOBS = 512
_CONNECT_SECONDS = 10
_POOL_RESTARTS = 2


class Workers(NamedTuple):
    jobs: int = 1
    scheduler: str | None = None  # its workers must have Stethos, and see the same files

    def map(
        self, function: Callable[[Item], Answer], items: Iterable[Item]
    ) -> Generator[Answer, None, None]:
        """One answer for each item, in the items' order, wherever they ran.

        An item whose worker dies is run again. The function and the items must pickle.
        """
        if not 1 <= self.jobs <= MAX_JOBS or (self.scheduler and self.jobs > 1):
            raise InputError(f"give --jobs from 1 to {MAX_JOBS}, or --scheduler, but not both")
        if self.scheduler:
            with _cluster(self.scheduler) as client:
                yield from _on_cluster(client, function, items)
        elif self.jobs > 1:
            with closing(_on_this_machine(self.jobs, function, iter(items))) as answers:
                yield from answers
        else:
            yield from map(function, items)


def _on_this_machine(
    jobs: int, function: Callable[[Item], Answer], items: Iterator[Item]
) -> Generator[Answer, None, None]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from itertools import islice
    from multiprocessing import get_context

    unanswered: deque[Item] = deque()
    for _ in range(1 + _POOL_RESTARTS):
        # Forking would copy the locks of DuckDB's and the solvers' threads.
        pool = ProcessPoolExecutor(jobs, get_context("spawn"))
        try:
            futures = deque(pool.submit(function, item) for item in unanswered)
            while True:
                for item in islice(items, 4 * jobs - len(unanswered)):
                    unanswered.append(item)
                    futures.append(pool.submit(function, item))
                if not unanswered:
                    return
                answer = futures.popleft().result()
                unanswered.popleft()
                yield answer
        except BrokenProcessPool:
            continue
        finally:
            pool.shutdown(cancel_futures=True)
    raise StethosError("worker processes keep dying, perhaps for lack of memory; try --jobs 1")


@contextmanager
def _cluster(address: str) -> Iterator[Any]:
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"there is no Dask scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
        except TimeoutError as error:
            raise InputError(f"the scheduler at {address} has no worker") from error
        try:
            yield client
        except distributed.KilledWorker as error:
            raise StethosError(f"a task kills every worker that runs it: {error}") from error


def _on_cluster(
    client: Any, function: Callable[[Item], Answer], items: Iterable[Item]
) -> Iterator[Answer]:
    futures: deque[Any] = deque()
    ahead = 8 * max(2, sum(client.nthreads().values()))
    for item in items:
        # An object of our own, since Dask would look into a tuple or list among a task's arguments.
        futures.append(client.submit(_Task(os.getcwd(), function, item), pure=False))
        if len(futures) > ahead:
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()


class _Task:
    def __init__(self, folder: str, function: Callable[[Any], Any], item: Any) -> None:
        self._folder, self._function, self._item = folder, function, item

    def __call__(self) -> Any:
        if os.path.isdir(self._folder):
            os.chdir(self._folder)  # so that relative paths mean the same there
        return self._function(self._item)
