"""Runs a benchmark's measuring half as an ordinary user, on a pretend host with 8 GPUs.

Run scripts/test first: the pretend host needs what it builds.
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
DEV_ENTRIES = 106
Figures = dict[str, float]


@contextmanager
def pretend_host(nvml: str = "absent", overlay: str = "", borrowed: str = "", start_ms: int = 0) -> Iterator[Any]:
    """With nvml="real" it has NVIDIA's own libraries, and opening a GPU takes start_ms."""
    sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "tests/schedulers")]
    from pretend import Card, PretendHost

    cards = [Card(start_ms=start_ms, bios="??" if start_ms else "92.00") for _ in range(8)]
    driver = {"real": "trixie"} if nvml == "real" else {"nvml": nvml}
    host = PretendHost(ROOT / "build/release", cards, overlay=overlay, borrowed=borrowed, **driver)
    try:
        for number in range(DEV_ENTRIES - len(os.listdir(host.path("/dev")))):
            host.write(f"/dev/other{number}", "")
        # As on a real host. A search for libc would slow every exec, and the tools beside gpuden have more of those.
        host.write("/etc/ld.so.cache", Path("/etc/ld.so.cache").read_bytes())
        if nvml != "works":
            del host.environment["LD_LIBRARY_PATH"]
        if nvml == "real":
            assert len(host.run("gpuden run true").err.splitlines()) == 1
        yield host
    finally:
        host.close()


def measure_on(host: Any, script: str, *arguments: str) -> Figures:
    for path in (__file__, script):
        host.write(f"/mnt/bench/{Path(path).name}", Path(path).read_text())
    command = ["/usr/bin/python3", f"/mnt/bench/{Path(script).name}", "--measure", *arguments]
    # Through files, since what it starts may outlive it.
    host.start(["sh", "-c", '"$@" >/var/tmp/figures 2>/var/tmp/errors', "-", *command]).wait()
    output, errors = (host.path(f"/var/tmp/{name}").read_text() for name in ("figures", "errors"))
    figures: Figures = json.loads(output or sys.exit(errors))
    return figures


def time_command(command: str) -> float:
    """In milliseconds."""
    argv = command.split()
    quiet = [(os.POSIX_SPAWN_OPEN, 1, "/dev/null", os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawnp(argv[0], argv, os.environ, file_actions=quiet), 0)
    elapsed = time.perf_counter() - start
    if status != 0:
        sys.exit(f"failed: {command}")
    return elapsed * 1000


def interleaved_medians(trials: dict[str, Callable[[], float]], rounds: int) -> Figures:
    results = [{name: trial() for name, trial in trials.items()} for _ in range(rounds)]
    return {name: statistics.median(result[name] for result in results) for name in trials}


def compare(figures: Figures, ours: str, theirs: str) -> None:
    ratio = figures[ours] / figures[theirs]
    print(f"  {ours:24}{figures[ours]:7.2f} ms   {theirs:25}{figures[theirs]:7.2f} ms   {ratio:.2f}x")


def enter(main: Callable[[], None], measure: Callable[..., Figures]) -> None:
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(*sys.argv[2:])))
    else:
        main()
