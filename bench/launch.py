#!/usr/bin/python3
"""Times a launch of `true` beside the tools that do the same job.

As root, after scripts/unpack-schedulers, also beside a real Slurm and task-spooler.
"""

import os
from functools import partial

from stage import ROOT, Figures, compare, enter, interleaved_medians, measure_on, pretend_host, time_command

PIN = f"taskset -c {min(os.sched_getaffinity(0))}"
HIDE = "--dev /dev " + " ".join(f"--dev-bind /dev/{n} /dev/{n}" for n in ("nvidia1", "nvidiactl", "nvidia-uvm"))
COMMANDS = {
    "fenced": "gpuden run -q -c 1 --fence require true",
    "flock bwrap taskset true": f"flock /tmp/lock bwrap --bind / / {HIDE} {PIN} true",
    "masks only": "gpuden run -q -c 1 --fence off true",
    "flock taskset env true": f"flock /tmp/lock {PIN} env CUDA_VISIBLE_DEVICES=0 true",
    "srun true": "srun --gres=gpu:1 true",
    "tsp -fn true": "tsp -fn true",
}


def measure(rounds: str, *names: str) -> Figures:
    return interleaved_medians({name: partial(time_command, COMMANDS[name]) for name in names}, int(rounds))


def main() -> None:
    for nvml, title in (("absent", "Without NVML:"), ("works", "With the stand-in NVML:")):
        with pretend_host(nvml) as host:
            figures = measure_on(host, __file__, "400", *list(COMMANDS)[:4])
        print(title)
        compare(figures, "fenced", "flock bwrap taskset true")
        compare(figures, "masks only", "flock taskset env true")

    overlay = ROOT / "build/schedulers/overlay"
    if os.geteuid() != 0 or not overlay.exists():
        return
    with pretend_host(overlay=str(overlay)) as host:
        from clusters import Slurm

        Slurm(host)
        figures = measure_on(host, __file__, "60", "fenced", "srun true", "tsp -fn true")
    print("Beside other queues, without NVML:")
    compare(figures, "fenced", "srun true")
    compare(figures, "fenced", "tsp -fn true")


if __name__ == "__main__":
    enter(main, measure)
