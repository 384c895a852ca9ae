#!/usr/bin/python3
"""Times a launch of `true` beside the tools that do the same job.

It needs root and scripts/unpack-nvidia. After scripts/unpack-schedulers, it is also timed
beside a real Slurm and task-spooler.
"""

import os
from functools import partial
from typing import Any

from stage import (
    ROOT,
    Figures,
    compare,
    enter,
    interleaved_medians,
    measure_on,
    pretend_host,
    time_command,
)

PIN = f"taskset -c {min(os.sched_getaffinity(0))}"
HIDE = "--dev /dev " + " ".join(f"--dev-bind /dev/{n} /dev/{n}" for n in ("nvidia1", "nvidiactl", "nvidia-uvm"))
COMMANDS = {
    "Landlock": "gpuden run -q -c 1 --fence landlock true",
    "nvidia-smi -L": "nvidia-smi -L",
    "namespaces": "gpuden run -q -c 1 --fence namespaces true",
    "flock bwrap taskset true": f"flock /tmp/lock bwrap --bind / / {HIDE} {PIN} true",
    "masks only": "gpuden run -q -c 1 --fence off true",
    "flock taskset env true": f"flock /tmp/lock {PIN} env CUDA_VISIBLE_DEVICES=0 true",
    "srun true": "srun --gres=gpu:1 true",
    "tsp -fn true": "tsp -fn true",
}


def measure(rounds: str, *names: str) -> Figures:
    return interleaved_medians({name: partial(time_command, COMMANDS[name]) for name in names}, int(rounds))


def compare_launches(title: str, host: Any, rounds: int, names: list[str]) -> None:
    figures = measure_on(host, __file__, str(rounds), *names)
    print(title)
    for ours, theirs in zip(names[::2], names[1::2], strict=True):
        compare(figures, ours, theirs)


def main() -> None:
    for start_ms in (0, 500):
        with pretend_host("real", start_ms=start_ms) as host:
            title = f"With NVIDIA's own NVML, where opening a GPU takes {start_ms} ms:"
            compare_launches(title, host, 3 if start_ms else 60, list(COMMANDS)[:6])

    overlay = ROOT / "build/schedulers/overlay"
    if not overlay.exists():
        return
    with pretend_host("real", overlay=str(overlay)) as host:
        from clusters import Slurm

        Slurm(host)
        figures = measure_on(host, __file__, "60", "Landlock", "srun true", "tsp -fn true")
    print("Beside other queues:")
    compare(figures, "Landlock", "srun true")
    compare(figures, "Landlock", "tsp -fn true")


if __name__ == "__main__":
    enter(main, measure)
