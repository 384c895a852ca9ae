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
    preload_kernel,
    pretend_host,
    time_command,
)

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


def compare_launches(title: str, host: Any, rounds: int, names: list[str]) -> None:
    figures = measure_on(host, __file__, str(rounds), *names)
    print(title)
    for ours, theirs in zip(names[::2], names[1::2], strict=True):
        compare(figures, ours, theirs)


def main() -> None:
    both, fenced = list(COMMANDS)[:4], list(COMMANDS)[:2]
    for start_ms in (0, 500):
        print(f"With NVIDIA's own NVML, where opening a GPU takes {start_ms} ms")
        with pretend_host("real", start_ms=start_ms) as host:
            compare_launches("The kernel shows it idle:", host, 400, fenced if start_ms else both)
            preload_kernel(host)
            compare_launches("The same, with the stand-in preloaded:", host, 3 if start_ms else 200, both)
            host.path("/sys/module/nvidia_uvm/refcnt").write_text("2\n")
            compare_launches("The kernel does not say:", host, 3 if start_ms else 40, fenced)

    overlay = ROOT / "build/schedulers/overlay"
    if not overlay.exists():
        return
    with pretend_host("real", overlay=str(overlay)) as host:
        from clusters import Slurm

        Slurm(host)
        figures = measure_on(host, __file__, "60", "fenced", "srun true", "tsp -fn true")
    print("Beside other queues:")
    compare(figures, "fenced", "srun true")
    compare(figures, "fenced", "tsp -fn true")


if __name__ == "__main__":
    enter(main, measure)
