"""Running a job in joblib's workers, past one that is killed."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing import resource_tracker
from pathlib import Path
from typing import TypeVar

import joblib
from joblib.externals.loky import BrokenProcessPool

from pmmlfi.errors import note

Task = TypeVar("Task")
Done = TypeVar("Done")


def in_workers(
    job: Callable[[Task], Done], tasks: Sequence[Task], jobs: int | None, if_killed: Callable[[Task], Done]
) -> list[Done]:
    """The results in order, under whichever joblib backend is active.

    When a worker dies, the first task that is not done runs again alone, which shows if it was the cause.
    """
    done: list[Done] = []
    deaths = culprits = 0
    while len(done) < len(tasks):
        try:
            for result in _results(job, tasks[len(done) :], jobs):
                done.append(result)
        except BrokenProcessPool:
            deaths += 1
            suspect = tasks[len(done)]
            try:
                done += _results(job, [suspect], jobs)
            except BrokenProcessPool:
                culprits += 1
                done.append(if_killed(suspect))
    if deaths and not culprits:
        note("A worker was killed, and its work was done again. If memory is short, lower `jobs=`.")
    return done


def _results(job: Callable[[Task], Done], tasks: Sequence[Task], jobs: int | None) -> Iterator[Done]:
    calls = (joblib.delayed(_run_in)(Path.cwd(), job, task) for task in tasks)
    backend, _ = joblib.parallel.get_active_backend()
    if not backend.supports_return_generator:
        yield from joblib.Parallel(jobs)(calls)
        return
    with joblib.Parallel(jobs, return_as="generator") as parallel:
        with _interrupts_held():
            results = parallel(calls)
        yield from results


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Workers that start meanwhile never see Ctrl-C, and print no traceback. joblib stops them."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # when it starts later, it lets the signal through again
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _run_in(folder: Path, job: Callable[[Task], Done], task: Task) -> Done:
    # A worker outlives a call, and may have started in another folder than the paths are relative to.
    if folder.is_dir():
        os.chdir(folder)
    return job(task)
