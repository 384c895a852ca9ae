#!/usr/bin/python3
"""Times `submit` and a sweep beside other queues. It needs scripts/unpack-schedulers and GNU parallel.

bench/others.py [FOLDER]    with a folder that holds bin/pueue, also beside that
"""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from stage import ROOT, Figures, compare, enter, interleaved_medians, measure_on, pretend_host, time_command

PUEUE = "/mnt/borrowed/bin/pueue"
SUBMITTING = {"submit": "gpuden submit -q true", "tsp": "tsp true", "pueue add": f"{PUEUE} add true"}
SWEEPING = {
    "a sweep of 200": "gpuden each -q list",
    "the same, masks only": "gpuden each -q --fence off list",
    "parallel with {%}": "parallel --will-cite -j 8 -a list CUDA_VISIBLE_DEVICES={%} eval {}",
}


def time_and_rest(command: str) -> float:
    """So that no command is timed while the last one's job runs."""
    elapsed = time_command(command)
    time.sleep(0.03)
    return elapsed


def measure() -> Figures:
    os.chdir("/var/tmp")
    os.environ["HOME"] = "/var/tmp"
    Path("list").write_text("/bin/true\n" * 200)
    submitting = dict(SUBMITTING)
    if os.path.exists(PUEUE):
        subprocess.run([f"{PUEUE}d", "--daemonize"], check=True, stdout=subprocess.DEVNULL)
        time.sleep(2)
    else:
        del submitting["pueue add"]
    figures = interleaved_medians({name: partial(time_and_rest, line) for name, line in submitting.items()}, 60)
    return figures | interleaved_medians({name: partial(time_command, line) for name, line in SWEEPING.items()}, 3)


def main() -> None:
    overlay = str(ROOT / "build/schedulers/overlay")
    with pretend_host("real", overlay=overlay, borrowed="".join(sys.argv[1:])) as host:
        figures = measure_on(host, __file__)
    for other in ("tsp", "pueue add"):
        if other in figures:
            compare(figures, "submit", other)
    for ours in list(SWEEPING)[:2]:
        compare(figures, ours, "parallel with {%}")


if __name__ == "__main__":
    enter(main, measure)
