#!/usr/bin/python3
"""Times a launch of `true` beside the tools that do the same job, interleaved, on a pretend 8-GPU host.

Run scripts/test first: the pretend host needs what it builds.
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

ROUNDS = 400
DEV_ENTRIES = 106


def contenders() -> dict[str, str]:
    pin = f"taskset -c {min(os.sched_getaffinity(0))}"
    hide = "--dev /dev " + " ".join(f"--dev-bind /dev/{n} /dev/{n}" for n in ("nvidia1", "nvidiactl", "nvidia-uvm"))
    return {
        "gpuden, fenced": "gpuden run -q -c 1 --fence require true",
        "flock bwrap taskset true": f"flock /tmp/lock bwrap --bind / / {hide} {pin} true",
        "gpuden, masks only": "gpuden run -q -c 1 --fence off true",
        "flock taskset env true": f"flock /tmp/lock {pin} env CUDA_VISIBLE_DEVICES=0 true",
    }


def time_once(command: str) -> float:
    argv = command.split()
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawnp(argv[0], argv, os.environ), 0)
    elapsed = time.perf_counter() - start
    if status != 0:
        sys.exit(f"failed: {command}")
    return elapsed * 1000


def measure() -> dict[str, float]:
    commands = contenders()
    rounds = [{name: time_once(command) for name, command in commands.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in commands}


def main() -> None:
    root = Path(__file__).resolve().parents[1]
    sys.path.insert(0, str(root / "tests"))
    from pretend import Card, PretendHost

    for nvml in ("absent", "works"):
        host = PretendHost(root / "build/release", [Card() for _ in range(8)], nvml=nvml)
        try:
            for number in range(DEV_ENTRIES - len(os.listdir(host.path("/dev")))):
                host.write(f"/dev/other{number}", "")
            host.write("/mnt/bench.py", Path(__file__).read_text())
            output, errors = host.start("/usr/bin/python3 /mnt/bench.py --measure").communicate()
        finally:
            host.close()
        if not output:
            sys.exit(errors.decode())
        medians = list(json.loads(output).items())
        print("Without NVML:" if nvml == "absent" else "With the stand-in NVML:")
        for (ours, our_time), (theirs, their_time) in zip(medians[::2], medians[1::2], strict=True):
            print(f"  {ours:19}{our_time:5.2f} ms   {theirs:25}{their_time:5.2f} ms   {our_time / their_time:.2f}x")


if __name__ == "__main__":
    if sys.argv[1:] == ["--measure"]:
        print(json.dumps(measure()))
    else:
        main()
