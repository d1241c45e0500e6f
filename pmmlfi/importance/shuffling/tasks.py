"""Cutting a shuffle into tasks for threads, and what they add up to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from pmmlfi.arrays import Floats
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.shuffling.protocol import Engine
from pmmlfi.threads import in_threads

Done = TypeVar("Done")

# More would only take memory.
REPEATS_AT_ONCE = 10


@dataclass(frozen=True)
class Shuffled:
    baseline: float  # the loss with nothing shuffled
    increases: Floats  # [groups, repeats]
    influences: Floats  # [groups, folds], as `intervals` describes


class Task(NamedTuple):
    rows: slice
    repeats: slice


def each_task(engine: Engine, repeats: int, work: Callable[[Task], Done], pace: Pace) -> Iterator[Done]:
    tasks = [
        Task(rows, slice(first, first + REPEATS_AT_ONCE))
        for rows in engine.chunks
        for first in range(0, repeats, REPEATS_AT_ONCE)
    ]
    return in_threads(work, tasks, min(pace.threads, engine.most_threads), pace.progress)
