#!/usr/bin/python3
"""Times the hand-off to the next job beside flock's, and `status`, with short and long queues."""

import os
import re
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Any

from stage import Figures, compare, enter, interleaved_medians, measure_on, pretend_host, time_command

ROUNDS = 100
JOB = "dd bs=1 count=2 status=none"  # it echoes one byte when it starts, and ends after the next
RUN = "gpuden run -q --fence off"


class Line:
    """One running job and a steady number of waiting ones, all on the same two pipes."""

    def __init__(self, wrapper: str, waiting: int) -> None:
        self.command = f"{wrapper} {JOB}".split()
        self.input, self.output = os.pipe(), os.pipe()
        self.jobs: list[subprocess.Popen[bytes]] = []
        self.join()
        os.write(self.input[1], b"s")
        os.read(self.output[0], 1)
        for _ in range(waiting):
            self.join()

    def join(self) -> None:
        self.jobs.append(subprocess.Popen(self.command, stdin=self.input[0], stdout=self.output[1]))
        settle(self.jobs[-1].pid)

    def hand_off(self) -> float:
        """From one job's last output to the next one's first."""
        start = time.perf_counter()
        os.write(self.input[1], b"es")
        for _ in "es":
            os.read(self.output[0], 1)
        elapsed = time.perf_counter() - start
        time.sleep(0.02)
        self.join()
        return elapsed * 1000


def proc(pid: int, name: str) -> str:
    return Path(f"/proc/{pid}/{name}").read_text()


def cpu_time(pid: int) -> int:
    return int(proc(pid, "schedstat").split()[0])


def settle(pid: int) -> None:
    before = -1
    while before != (before := cpu_time(pid)) or ") S " not in proc(pid, "stat"):
        time.sleep(0.003)


def private_kib(pid: int) -> int:
    return sum(map(int, re.findall(r"Private_\w+: +(\d+)", proc(pid, "smaps_rollup"))))


def after_quiet(line: Line) -> float:
    """With long jobs, the whole queue is asleep when one ends."""
    time.sleep(3)
    return line.hand_off()


def measure(waiting: str) -> Figures:
    # Every job could use any of the 8 GPUs, and 7 stay held.
    holder = subprocess.Popen(f"{RUN} -g 7 cat".split(), stdin=subprocess.PIPE)
    settle(holder.pid)
    ours, theirs = Line(RUN, int(waiting)), Line("flock /tmp/lock", int(waiting))
    figures = interleaved_medians({"hand-off": ours.hand_off, "flock": theirs.hand_off}, ROUNDS)
    rested = {"hand-off, after quiet": partial(after_quiet, ours), "flock, after quiet": partial(after_quiet, theirs)}
    figures |= interleaved_medians(dict(rested), 11)
    keeper = int(proc(holder.pid, f"task/{holder.pid}/children"))
    pids = [holder.pid, keeper, *(job.pid for job in ours.jobs if job.poll() is None)]
    time.sleep(10)
    before = sum(map(cpu_time, pids))
    time.sleep(5)
    return figures | {"idle ms": (sum(map(cpu_time, pids)) - before) / 1e6, "KiB": max(map(private_kib, pids))}


def status_on(host: Any) -> float:
    return measure_on(host, __file__, "status")["status"]


def time_status() -> Figures:
    """On two hosts at once, so that the rounds can be interleaved."""
    with pretend_host() as short, pretend_host() as long:
        trials = {}
        for host, jobs in ((short, 100), (long, 1000)):
            host.start(["sh", "-c", f"for job in $(seq {jobs}); do {RUN} sleep 999 & done; wait"])
            while len(host.status()["jobs"]) < jobs:
                time.sleep(1)
            trials[f"status, {jobs} jobs"] = partial(status_on, host)
        return interleaved_medians(dict(trials), 15)


def measure_either(what: str) -> Figures:
    if what == "status":
        return interleaved_medians({"status": lambda: time_command("gpuden status")}, 5)
    return measure(what)


def main() -> None:
    for waiting in (10, 1000):
        with pretend_host() as host:
            figures = measure_on(host, __file__, str(waiting))
        print(f"With {waiting} waiting:")
        compare(figures, "hand-off", "flock")
        compare(figures, "hand-off, after quiet", "flock, after quiet")
        print(f"  the largest gpuden has {figures['KiB']:.0f} KiB of private memory")
        print(f"  all of them together use {figures['idle ms']:.1f} ms of CPU in 5 idle seconds")
    compare(time_status(), "status, 1000 jobs", "status, 100 jobs")


if __name__ == "__main__":
    enter(main, measure_either)
