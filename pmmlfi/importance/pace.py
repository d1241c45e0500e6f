"""How a long job runs: on how many threads, and who hears of its progress."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral

from pmmlfi.errors import DataError


@dataclass(frozen=True)
class Pace:
    jobs: int | None = None  # None or -1 for all cores
    progress: Callable[[float], None] | None = None  # is called with the fraction done

    def __post_init__(self) -> None:
        if not isinstance(self.jobs, Integral | None):
            raise DataError(f"`jobs=` must be a number of threads, not {self.jobs!r}.")
        if self.progress is not None and not callable(self.progress):
            raise DataError(f"`progress=` must be a function of the fraction done, not {self.progress!r}.")

    @property
    def threads(self) -> int:
        from pmmlfi.threads import thread_count

        return thread_count(self.jobs)

    def part(self, position: int, count: int) -> Pace:
        """For one of several equal parts of the job."""
        whole = self.progress
        return replace(self, progress=whole and (lambda done: whole((position + done) / count)))

    def silent(self) -> Pace:
        return replace(self, progress=None)
