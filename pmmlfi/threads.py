"""Cutting rows into chunks, and working on them in threads."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from pmmlfi.arrays import Progress

Task = TypeVar("Task")
Done = TypeVar("Done")

CELLS_PER_CHUNK = 2**22


def chunked(
    rows: int, cells_per_row: float, fewest: int = 512, most: int = 2**15, parts: int = 4
) -> list[slice]:
    """Slices of rows that fit in bounded memory. They never depend on the threads, so nor do results."""
    size = int(np.clip(min(CELLS_PER_CHUNK / max(cells_per_row, 1), -(-rows // parts)), fewest, most))
    return [slice(start, start + size) for start in range(0, max(rows, 1), size)]


def in_threads(
    work: Callable[[Task], Done], tasks: Sequence[Task], jobs: int | None, progress: Progress | None = None
) -> Iterator[Done]:
    """The results in order. Few tasks are ahead of the consumer, which bounds memory and lets Ctrl-C in."""
    workers = jobs if jobs and jobs > 0 else _cores()
    ahead: deque[Future[Done]] = deque()
    with _thread_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(workers) as pool:
        for position, task in enumerate(tasks):
            if workers == 1 or len(tasks) == 1:
                yield work(task)
            else:
                upcoming = tasks[position + len(ahead) : position + 2 * workers]
                ahead.extend(pool.submit(work, each) for each in upcoming)
                yield ahead.popleft().result()
            if progress:
                progress((position + 1) / len(tasks))


def part_of(progress: Progress | None, part: int, parts: int) -> Progress | None:
    """The progress of one of several equal parts of a job."""
    return progress and (lambda done: progress((part + done) / parts))


def blas_threads() -> int:
    """As many as the user lets BLAS have, for work that takes the place of its threads."""
    return max((each["num_threads"] for each in _thread_pools().select(user_api="blas").info()), default=1)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
