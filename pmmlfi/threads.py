"""Cutting rows into chunks, and working on them in threads."""

import ctypes
import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, cached_property
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from pmmlfi.arrays import Progress

Task = TypeVar("Task")
Done = TypeVar("Done")

# The budget, in float64 values: what one task aims to hold, what it may hold, and what all tasks may.
CELLS_PER_CHUNK, _MOST_CELLS_PER_CHUNK, _CELLS_IN_ALL = 2**22, 2**24, 2**26
# A call of a step holds the GIL for as long as a few thousand operations take, which should be a twentieth.
_OPERATIONS_PER_CALL = 60_000
_FEW_CHUNKS, _MANY_CHUNKS = 8, 32
_FEWEST_ROWS, _LONG_RUN = 8, 1024
_BYTES_TO_REUSE = 2**25 - 2**16  # just under the most that glibc goes by

# In a worker, an event for each job that it is part of. It is set when nobody waits for that job any more.
_abandoned: ContextVar[tuple[threading.Event, ...]] = ContextVar("abandoned", default=())


def chunked(
    rows: int, cells_per_row: float, fewest: int = 512, most: int = 2**15, parts: int = 4
) -> list[slice]:
    """Slices of rows that fit in bounded memory. They never depend on the threads, so nor do results."""
    size = min(max(min(CELLS_PER_CHUNK / max(cells_per_row, 1), -(-rows // parts)), fewest), most)
    count = max(math.ceil(rows / int(size)), 1)
    if count < _MANY_CHUNKS and count & (count - 1):  # a power of two keeps all cores busy to the end
        count = 1 << count.bit_length()
    return _equal_parts(rows, count)


def chunks_for(rows: int, cells_per_row: int, cost_per_row: int, calls: int) -> list[slice]:
    """Many chunks, for threads, but each large enough for its calls to be a small part of its time."""
    enough, parts = _OPERATIONS_PER_CALL * calls // max(cost_per_row, 1) + 1, 1
    while (size := rows // parts) >= 2 * _FEWEST_ROWS:
        # Kernels want long runs of rows, which are given up only for a few threads or for memory.
        is_long, cells = size >= 2 * _LONG_RUN, size * cells_per_row
        # A second thread pays even where the calls take a good part of the time.
        is_enough = size >= (2 * enough if parts > 1 else enough // 2)
        for_threads = is_enough and parts < (_MANY_CHUNKS if is_long else _FEW_CHUNKS)
        if not (for_threads or cells > (CELLS_PER_CHUNK if is_long else _MOST_CELLS_PER_CHUNK)):
            break
        parts *= 2
    return _equal_parts(rows, parts)


def _equal_parts(rows: int, parts: int) -> list[slice]:
    size = max(math.ceil(rows / parts), 1)
    return [slice(start, start + size) for start in range(0, max(rows, 1), size)]


def most_threads(cells_per_task: int) -> int:
    """How many tasks of this size fit in the budget at once."""
    return max(2, _CELLS_IN_ALL // max(cells_per_task, 1))


def in_threads(
    work: Callable[[Task], Done], tasks: Sequence[Task], jobs: int | None, progress: Progress | None = None
) -> Iterator[Done]:
    """The results in order. Few tasks are ahead of the consumer, which bounds memory."""
    workers = min(thread_count(jobs), len(tasks))
    _let_memory_be_reused()
    with one_blas_thread(), _pool(workers) as submit:
        ahead: deque[Future[Done]] = deque()
        for position, task in enumerate(tasks):
            if workers == 1:
                check_interrupted()
                yield work(task)
            else:
                upcoming = tasks[position + len(ahead) : position + 2 * workers]
                ahead.extend(submit(work, each) for each in upcoming)
                yield ahead.popleft().result()
            if progress:
                progress((position + 1) / len(tasks))


@contextmanager
def meanwhile(work: Callable[[], object], jobs: int | None) -> Iterator[None]:
    """Do some work on another thread while the block runs, or after it if there is to be only one."""
    if thread_count(jobs) == 1:
        yield
        work()
        return
    with _pool(1) as submit:
        done = submit(lambda _: work(), None)
        yield
        done.result()


def check_interrupted() -> None:
    """Ends a worker's task once its job is given up, as on Ctrl-C. Long tasks call this between steps."""
    for event in _abandoned.get():
        if event.is_set():
            raise CancelledError


def thread_count(jobs: int | None = None) -> int:
    """`jobs`, or else as many as the cores that this process may use."""
    if jobs and jobs > 0:
        return jobs
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _let_memory_be_reused() -> None:
    """glibc keeps freed memory up to twice the largest block that it has seen freed, below 32 MiB.

    Giving each task's arrays back to the system would hold the GIL, and take a fifth of a job's time.
    """
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        libc.free(ctypes.c_void_p(libc.malloc(_BYTES_TO_REUSE)))  # it is never touched, so it costs nothing


@contextmanager
def _pool(workers: int) -> Iterator[Callable[..., Future[Any]]]:
    """Gives a function that starts a task. On leaving, waiting tasks are dropped and running ones told."""
    abandoned, pool = threading.Event(), ThreadPoolExecutor(max(workers, 1))
    context = copy_context()
    context.run(_abandoned.set, (*_abandoned.get(), abandoned))
    try:
        yield lambda work, task: pool.submit(context.copy().run, work, task)
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


class _Blas:
    """Its threads would fight ours, and make sums depend on their number.

    Their number is the whole process's, so the first job to start lowers it and the last to end restores it.
    """

    def __init__(self) -> None:
        self._lock, self._jobs = threading.RLock(), 0
        self._limit: Any = None

    @cached_property
    def _libraries(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

    def own_threads(self) -> int:
        """As many as the user lets BLAS have, for work that takes the place of its threads."""
        with self._lock:
            if self._jobs:
                return int(self._limit.get_original_num_threads().get("blas") or 1)
            return max((each["num_threads"] for each in self._libraries.info()), default=1)

    @contextmanager
    def at_one_thread(self) -> Iterator[None]:
        """Also for small products between jobs, where BLAS's idle threads would spin on the cores."""
        with self._lock:
            if not self._jobs:
                self._limit = self._libraries.limit(limits=1)
            self._jobs += 1
        try:
            yield
        finally:
            with self._lock:
                self._jobs -= 1
                if not self._jobs:
                    self._limit.restore_original_limits()


_BLAS = _Blas()
one_blas_thread, blas_threads = _BLAS.at_one_thread, _BLAS.own_threads
