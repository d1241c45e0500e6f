"""Timing a call or a process, and printing the result beside a peer's."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

# A child starts with its parent's memory on its account, so a small process starts it and reports back.
_LAUNCHER = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - start, usage.ru_maxrss, os.waitstatus_to_exitcode(status))
"""
_RSS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024
WORK = Path(__file__).parent / "work"
PMMLFI = Path(sys.executable).with_name("pmmlfi")


class Timing(NamedTuple):
    seconds: float
    megabytes: float | None = None

    def __str__(self):
        return f"{self.seconds:.3g} s" + (f", {self.megabytes:,.0f} MB" if self.megabytes else "")


class Comparison(NamedTuple):
    job: str
    ours: Timing
    peer_name: str = ""
    peer: Timing | None = None


def time_call(call, repeats=3, warm_up=False):
    """The best of `repeats` calls."""
    if warm_up:
        call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return Timing(min(times))


def time_process(*command, repeats=3, exit_codes=(0,)):
    """The best wall time of a whole process, and its peak memory. Its output is dropped."""
    runs = []
    for _ in range(repeats):
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
        done = subprocess.run(launcher, capture_output=True, text=True, check=False)
        if done.returncode or int(done.stdout.split()[2]) not in exit_codes:
            raise RuntimeError(f"{command} failed:\n{done.stderr}")
        seconds, memory, _ = map(float, done.stdout.split())
        runs.append(Timing(seconds, memory / _RSS_PER_MEGABYTE))
    return min(runs)


def print_table(comparisons):
    """Print Markdown, each row as soon as it is measured."""
    print("| Job | pmmlfi | Peer | Peer's cost | Times as fast | Share of its memory |")
    print("|---|--:|---|--:|--:|--:|")
    for job, ours, peer_name, peer in comparisons:
        speed = f"{peer.seconds / ours.seconds:.3g}" if peer else ""
        memory = f"{ours.megabytes / peer.megabytes:.0%}" if peer and peer.megabytes else ""
        print(f"| {job} | {ours} | {peer_name} | {peer or ''} | {speed} | {memory} |", flush=True)
