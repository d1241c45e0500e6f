import threading

import numpy  # noqa: F401 (it loads BLAS)
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from pmmlfi.threads import blas_threads, check_interrupted, chunks_for, in_threads


def blas_now():
    return min(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")


@pytest.mark.parametrize("jobs", [1, 3])
def test_results_come_in_order_with_progress(jobs):
    seen = []
    assert list(in_threads(abs, [-1, -2, -3, -4], jobs, seen.append)) == [1, 2, 3, 4]
    assert seen == [0.25, 0.5, 0.75, 1]


def test_jobs_that_overlap_leave_blas_as_it_was():
    with threadpool_limits(2, "blas"):
        first, second = in_threads(abs, [1, 2], 2), in_threads(abs, [1, 2], 2)
        next(first), next(second), list(first)
        assert (blas_now(), blas_threads()) == (1, 2)
        list(second)
        assert blas_now() == 2


@pytest.mark.parametrize("is_nested", [False, True])
def test_an_interrupt_ends_running_tasks_and_starts_no_others(is_nested):
    started, finished, is_running = [], [], threading.Event()

    def long_task(task):
        is_running.set()
        for _ in range(2000):
            check_interrupted()
            threading.Event().wait(0.005)
        finished.append(task)

    def work(task):
        started.append(task)
        if task == 0:
            return is_running.wait()
        return list(in_threads(long_task, [task] * 2, 2)) if is_nested else long_task(task)

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(in_threads(work, range(50), 2, interrupt))
    assert max(started) <= 2
    assert finished == []


@pytest.mark.parametrize(
    ("rows", "cells", "cost", "count"),
    [
        (0, 1, 1, 1),
        (10_000, 100, 10, 1),
        (10_000, 100, 10**5, 8),
        (200_000, 100, 10**5, 32),
        (64, 2**21, 1, 8),
    ],
)
def test_chunks_cover_the_rows_and_follow_the_cost_and_the_budget(rows, cells, cost, count):
    chunks = chunks_for(rows, cells, cost, calls=100)
    assert len(chunks) == count
    assert [row for chunk in chunks for row in range(rows)[chunk]] == list(range(rows))
