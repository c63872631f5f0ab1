"""The one way to spread work: over this machine's cores, or over a Dask cluster."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, NamedTuple, NoReturn, TypeVar

from stethos._base.options import option, spelling_alike
from stethos.errors import InputError, StethosError, import_extra

Item = TypeVar("Item")
Answer = TypeVar("Answer")

MAX_JOBS = 512
_CONNECT_SECONDS = 10
_PR_SET_PDEATHSIG = 1


class Workers(NamedTuple):
    """Where work runs: in this process, in `jobs` others, or on a Dask cluster."""

    jobs: int = 1
    scheduler: str | None = None  # its workers must have Stethos, and see the same files
    isolated: bool = False  # whether even one job has a process of its own

    def map(
        self,
        function: Callable[[Item], Answer],
        items: Iterable[Item],
        if_killed: Callable[[Item], Answer] | None = None,
    ) -> Generator[Answer, None, None]:
        """One answer for each item, in the items' order, wherever they ran.

        An item whose worker dies is run again. If it kills that one too, `if_killed` gives its
        answer. The function and the items must pickle.
        """
        if not 1 <= self.jobs <= MAX_JOBS or (self.scheduler and self.jobs > 1):
            raise InputError(
                f"give {option('jobs')} from 1 to {MAX_JOBS}, "
                f"or {option('scheduler')}, but not both"
            )
        if_killed = if_killed or _give_up
        if self.scheduler:
            with _cluster(self.scheduler) as client:
                yield from _on_cluster(client, spelling_alike(function), items, if_killed)
        elif self.jobs > 1 or self.isolated:
            yield from _on_this_machine(self.jobs, spelling_alike(function), iter(items), if_killed)
        else:
            yield from map(function, items)


def _give_up(item: object) -> NoReturn:
    raise StethosError(
        f"worker processes keep dying, perhaps for lack of memory; try {option('jobs')} 1"
    )


def _on_this_machine(
    jobs: int,
    function: Callable[[Item], Answer],
    items: Iterator[Item],
    if_killed: Callable[[Item], Answer],
) -> Iterator[Answer]:
    from concurrent.futures.process import BrokenProcessPool

    unanswered: deque[Item] = deque()
    while True:
        with suppress(BrokenProcessPool):
            yield from _in_pool(jobs, function, unanswered, items)
            return
        # A single worker takes the suspects in order, so if it dies, the first one killed it.
        while unanswered:
            try:
                yield from _in_pool(1, function, unanswered, iter(()))
            except BrokenProcessPool:
                yield if_killed(unanswered.popleft())


def _in_pool(
    jobs: int, function: Callable[[Item], Answer], unanswered: deque[Item], items: Iterator[Item]
) -> Iterator[Answer]:
    """The answers to `unanswered`, and then to `items`. What is under way stays in the former."""
    from concurrent.futures.process import ProcessPoolExecutor
    from multiprocessing import get_context

    # Forking would copy the locks of DuckDB's and the solvers' threads.
    pool = ProcessPoolExecutor(jobs, get_context("spawn"), initializer=_end_with_parent)
    try:
        started = pool.submit(int)
        futures = deque(pool.submit(function, item) for item in unanswered)
        if jobs == 1 and started.exception():
            _give_up(None)  # no item is to blame for a worker that cannot start
        while True:
            for item in islice(items, max(0, 4 * jobs - len(unanswered))):
                unanswered.append(item)
                futures.append(pool.submit(function, item))
            if not unanswered:
                return
            answer = futures.popleft().result()
            unanswered.popleft()
            yield answer
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    """End this worker when its parent ends, even if that is killed."""
    from multiprocessing import parent_process

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    if sys.platform == "linux":
        import ctypes

        # The kernel can also end a worker whose solver keeps that thread from running.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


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
        yield client


def _on_cluster(
    client: Any,
    function: Callable[[Item], Answer],
    items: Iterable[Item],
    if_killed: Callable[[Item], Answer],
) -> Iterator[Answer]:
    killed = import_extra("distributed", "cluster").KilledWorker
    running: deque[tuple[Item, Any]] = deque()

    def oldest() -> Any:
        item, future = running.popleft()
        try:
            return future.result()
        except killed:
            return if_killed(item)

    ahead = 8 * max(2, sum(client.nthreads().values()))
    for item in items:
        # An object of our own, since Dask would look into a tuple or list among a task's arguments.
        running.append((item, client.submit(_Task(os.getcwd(), function, item), pure=False)))
        if len(running) > ahead:
            yield oldest()
    while running:
        yield oldest()


class _Task:
    def __init__(self, folder: str, function: Callable[[Any], Any], item: Any) -> None:
        self._folder = folder
        self._function = function
        self._item = item

    def __call__(self) -> Any:
        if os.path.isdir(self._folder):
            os.chdir(self._folder)  # so that relative paths mean the same there
        return self._function(self._item)
