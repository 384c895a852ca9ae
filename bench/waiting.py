#!/usr/bin/python3
"""Measures what waiting jobs cost at rest under each rule, and how long stopped ones keep a free GPU.

It needs root, for several users. With the names of mixes as arguments, it measures only those.
The variable WAITERS says how many wait, if not 1,000.
"""

import os
import random
import resource
import signal
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from stage import pretend_host

WAITERS = int(os.environ.get("WAITERS", "1000"))
STOPPED = 300
TRIALS = 5
USERS = range(2001, 2009)
SETTLING_SECONDS = 25
MEASURED_SECONDS = 60
RUN = "gpuden run -q --fence off"


@dataclass
class Mix:
    waiters: list[str]
    settings: str = ""
    holders: list[str] = field(default_factory=lambda: [f"{RUN} -G {gpu} sleep 9999" for gpu in range(8)])
    users: int = len(USERS)
    used_outside: tuple[int, ...] = ()
    first: list[str] = field(default_factory=list)  # another user's


LIMIT = "max_gpus_per_user = 1"
MIXES = {
    "one user": Mix([""], users=1),
    "eight users": Mix([""]),
    "by arrival": Mix([""], 'order = "arrival"'),
    "sharers at a user's limit": Mix(["--share 30G"], LIMIT, [f"{RUN} --share 30G sleep 9999"], users=1),
    "sharers, eight users": Mix(["--share 30G"], LIMIT, [f"{RUN} --share 30G sleep 9999"] * 8),
    "behind a wide job": Mix(["-g 8", "-t 2h", ""], holders=[f"{RUN} -t 1h sleep 9999"]),
    "behind resumable jobs": Mix(
        [""], holders=[f"gpuden submit -q --resumable -G {gpu} sleep 9999" for gpu in range(8)]
    ),
    "outside use": Mix([""], holders=[], used_outside=tuple(range(8))),
    "reserved and booked": Mix(
        ["", "-t 2h"],
        holders=[f"{RUN} -g 4 sleep 9999"],
        first=["gpuden reserve -G 4,5 -t 9h", "gpuden reserve -G 6,7 --at +20m -t 9h"],
        users=1,
    ),
    "all of it": Mix(
        ["-g 2", "--share 30G", "-t 2h", "-c 1", "-G 0", "-G 7"],
        "max_gpus_per_user = 2",
        [f"{RUN} -G 0 sleep 9999", *(f"{RUN} -G {gpu} --share 30G -t 1h sleep 9999" for gpu in range(1, 7))],
        used_outside=(7,),
    ),
}


def cpu_seconds(host: Any) -> float:
    """Of every process on the host, with the children that they have reaped."""
    total = 0.0
    for pid in host.residents():
        try:
            total += int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
            total += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15])) / 100
        except OSError:
            continue
    return total


def await_jobs(host: Any, count: int) -> None:
    while len(host.status()["jobs"]) < count:
        time.sleep(0.1)


def cost_at_rest(mix: Mix) -> str:
    with pretend_host(nvml="works") as host:
        host.write("/etc/gpuden.toml", mix.settings)
        for gpu in mix.used_outside:
            host.change(gpu, computing="1")
        for number, command in enumerate(mix.holders):
            host.start(command, user=USERS[number % mix.users])
            await_jobs(host, number + 1)
        for command in mix.first:
            host.run(command, user=USERS[-1])
        for number in range(WAITERS):
            if number == 1:
                await_jobs(host, len(mix.holders) + 1)
            options = mix.waiters[number % len(mix.waiters)]
            host.start(f"{RUN} {options} sleep 9999", user=USERS[number % mix.users])
        await_jobs(host, WAITERS + len(mix.holders))
        time.sleep(SETTLING_SECONDS)
        before = cpu_seconds(host)
        time.sleep(MEASURED_SECONDS)
        share = (cpu_seconds(host) - before) / MEASURED_SECONDS
        waiting = sum(job["state"] == "waiting" for job in host.status()["jobs"])
        return f"{share:.2%} of a core, with {waiting} waiting"


def delay_behind_stopped(stopped: int, users: int) -> float:
    """From the end of the running job to the start of the first waiter that is not stopped, in seconds."""
    with pretend_host(nvml="works") as host:
        holder = host.running("-g 8")
        sleepers = [host.queued("-g 8", user=USERS[number % users]) for number in range(stopped)]
        passer = host.queued("-g 8", user=USERS[0])
        time.sleep(3)
        for job in sleepers:
            job.send_signal(signal.SIGSTOP)
        start = time.perf_counter()
        holder.stdin.close()
        passer.started()
        return time.perf_counter() - start


def delay_after_stop(stopped: int) -> float:
    """From the stopping of jobs that keep a free GPU to the start of another user's job on it, in seconds."""
    with pretend_host(nvml="works") as host:
        host.running("-g 7")
        sleepers = [host.queued("-g 8", user=USERS[number % 7]) for number in range(stopped)]
        passer = host.queued(user=USERS[7])
        time.sleep(3 + random.random())
        start = time.perf_counter()
        for job in sleepers:
            job.send_signal(signal.SIGSTOP)
        passer.started()
        return time.perf_counter() - start


def print_delays(name: str, trial: Callable[[], float]) -> None:
    delays = [trial() for _ in range(TRIALS)]
    print(f"  {name:28}median {statistics.median(delays):.2f} s, longest {max(delays):.2f} s", flush=True)


def print_all_delays() -> None:
    print("A GPU that comes free behind stopped waiters is taken after:")
    for stopped, users in ((1, 1), (24, 1), (STOPPED, 1), (STOPPED, 8)):
        print_delays(f"{stopped} stopped, of {users} users", partial(delay_behind_stopped, stopped, users))
    print("A free GPU that they kept is taken this long after they are stopped:")
    for stopped in (1, 24, STOPPED):
        print_delays(f"{stopped} stopped", partial(delay_after_stop, stopped))


def print_costs(names: list[str]) -> None:
    print(f"{WAITERS} jobs at rest use:")
    for name in names:
        print(f"  {name:28}{cost_at_rest(MIXES[name])}", flush=True)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    if not sys.argv[1:]:
        print_all_delays()
    print_costs(sys.argv[1:] or list(MIXES))
