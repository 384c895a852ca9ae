#!/usr/bin/python3
"""Measures detached sweeps of 1,000 and 100,000 commands, and `jobs` with 1,000 and 10,000 finished jobs."""

import json
import os
import re
import resource
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

from stage import Figures, compare, enter, interleaved_medians, measure_on, pretend_host, time_command

COMMAND = "true --learning-rate 0.001 --batch-size 256 --output results/run --seed"
STARTS = 500


def gpuden(*words: str) -> str:
    return subprocess.run(["gpuden", *words], check=True, capture_output=True, text=True).stdout.strip()


def peak_mib_of_runner(sweep: str) -> float:
    for name in Path("/proc").glob("[0-9]*/stat"):
        try:
            pid, title, _, _, _, session = name.read_text().split()[:6]
        except OSError:
            continue
        if title == f"(submit:{sweep})" and pid == session:
            return int(re.findall(r"VmHWM:\s+(\d+)", (name.parent / "status").read_text())[0]) / 1024
    raise SystemExit("the sweep has ended too soon")


def time_starts(size: int, figures: Figures) -> float:
    """Milliseconds from one start to the next."""
    Path("/tmp/list").write_text("".join(f"{COMMAND} {seed}\n" for seed in range(size)))
    sweep = gpuden("each", "--detach", "--fence", "off", "/tmp/list")
    figures.setdefault(f"submitter {size}", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
    folder = Path(os.environ["XDG_STATE_HOME"], f"gpuden/jobs-{os.geteuid()}", sweep)
    while len(os.listdir(folder / "logs")) < STARTS + 20:
        time.sleep(0.1)
    figures[f"runner {size}"] = peak_mib_of_runner(sweep)
    gpuden("cancel", sweep)
    gpuden("rerun", "--failed", sweep)
    figures[f"rerun's runner {size}"] = peak_mib_of_runner(sweep)
    gpuden("cancel", sweep)
    lines = [json.loads(line) for line in (folder / "run.1").read_text().strip().splitlines()]
    starts = [line["started"] for line in lines if line["state"] == "running" and "line" in line]
    gpuden("clean", sweep)
    return float(starts[STARTS] - starts[0]) / STARTS * 1000


def sealed(fields: bytes) -> bytes:
    """With the checksum that ends a description."""
    checksum = 0xCBF29CE484222325
    for byte in fields:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    return fields + b"end=%016x\0" % checksum


def store_copies(count: int) -> str:
    """Of one real job, as if that had ended in 2001. It returns their XDG_STATE_HOME."""
    job = gpuden("submit", "true")
    gpuden("wait", job)
    jobs = f"gpuden/jobs-{os.geteuid()}"
    files = {path.name: path.read_bytes() for path in Path(os.environ["XDG_STATE_HOME"], jobs, job).iterdir()}
    files["run.1"] = re.sub(rb'("(?:started|ended|written)":)\d{10}', rb"\g<1>1000000000", files["run.1"])
    fields = files.pop("description").rpartition(b"end=")[0]
    for number in range(count):
        folder = Path(f"/var/tmp/state{count}", jobs, f"{number:08x}")
        folder.mkdir(parents=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        (folder / "description").write_bytes(sealed(fields.replace(job.encode(), folder.name.encode())))
    return f"/var/tmp/state{count}"


def measure() -> Figures:
    figures: Figures = {}
    rounds = [{size: time_starts(size, figures) for size in (1000, 100_000)} for _ in range(5)]
    figures |= {f"a start, of {size}": statistics.median(each[size] for each in rounds) for size in rounds[0]}
    homes = {count: store_copies(count) for count in (1000, 10_000)}
    trials = {f"jobs, {count}": f"env XDG_STATE_HOME={home} gpuden jobs --all" for count, home in homes.items()}
    for count, home in homes.items():
        for name, words in (("plain jobs", "jobs"), ("submit", "submit -q -g 0 true")):
            trials[f"{name}, {count}"] = f"env XDG_STATE_HOME={home} gpuden {words}"
    return figures | interleaved_medians({name: partial(time_command, words) for name, words in trials.items()}, 15)


def main() -> None:
    with pretend_host() as host:
        figures = measure_on(host, __file__)
    compare(figures, "a start, of 100000", "a start, of 1000")
    print(f"  of 100,000: the runner peaks at {figures['runner 100000']:.0f} MiB,", end=" ")
    print(f"""that of its rerun at {figures["rerun's runner 100000"]:.0f} MiB,""", end=" ")
    print(f"and `each --detach` itself at {figures['submitter 100000']:.0f} MiB")
    for name in ("jobs", "plain jobs", "submit"):
        compare(figures, f"{name}, 10000", f"{name}, 1000")


if __name__ == "__main__":
    enter(main, measure)
