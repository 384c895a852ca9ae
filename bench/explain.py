#!/usr/bin/python3
"""Times `gpuden explain` beside `grep -c` on a 1 GB log, interleaved, and reports its peak memory."""

import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

LINES = (
    "[rank{}]: epoch {} step {} loss 0.{} lr 3e-4 on CUDA device cuda:0, memory allocated 11.2 GiB\n",
    "2026-01-02 03:{}:{} INFO loading shard {} of {} from /data/train, GPU is available\n",
    "W tensorflow/stream_executor/cuda/cuda_gpu_executor.cc:{}] NUMA node {} read {} times, {} skipped\n",
)


def measure(argv: list[str]) -> tuple[float, int]:
    start = time.perf_counter()
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        process.stdout.read()
        peak_kib = os.wait4(process.pid, 0)[2].ru_maxrss
    return time.perf_counter() - start, peak_kib


def main() -> None:
    gpuden = str(Path(__file__).resolve().parents[1] / "build/release/gpuden")
    dice = random.Random(1)
    block = "".join(dice.choice(LINES).format(*dice.sample(range(9999), 4)) for _ in range(10_000)).encode()
    with tempfile.NamedTemporaryFile() as log:
        log.writelines(block for _ in range(10**9 // len(block)))
        log.flush()
        grep = ["grep", "-cF", "busy or unavailable", log.name]
        rounds = [(measure([gpuden, "explain", log.name]), measure(grep)) for _ in range(5)]
    ours, theirs = (statistics.median(each[side][0] for each in rounds) for side in (0, 1))
    peak = max(each[0][1] for each in rounds) / 1024
    print(f"explain {ours:.2f} s, grep {theirs:.2f} s: {ours / theirs:.1f}x, in at most {peak:.0f} MiB")


if __name__ == "__main__":
    main()
