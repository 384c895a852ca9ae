#!/usr/bin/python3
"""Times `gpuden explain` beside `grep -F -f` with the same phrases on 1 GiB logs, and reports its peak memory."""

import os
import random
import re
import statistics
import string
import subprocess
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
SIZE = 1 << 30
LOGS = {
    "training": (
        "[rank{}]: epoch {} step {} loss 0.{} lr 3e-4 on CUDA device cuda:0, memory allocated 11.2 GiB\n",
        "2026-01-02 03:{}:{} INFO loading shard {} of {} from /data/train, GPU is available\n",
        "W tensorflow/stream_executor/cuda/cuda_gpu_executor.cc:{}] NUMA node {} read {} times, {} skipped\n",
    ),
    "coloured bars": ("\r\x1b[32m{}%\x1b[0m|\u2588\u2588\u2588\u258c      | {}/9999 [00:{}<01:{}, 9.1it/s, loss=0.3]",),
    "near misses": (
        "node1:{}:{} [0] NCCL INFO Channel {}/0 : 0[1a000] -> {}[3b000] via NET/IB/0/GDRDMA, no error\n",
        "WARNING step {}: validation error 0.{} on cuda:0, sample {} not found, retry {} failed\n",
        "I dso_loader.cc:{}] Successfully opened dynamic library libcudart.so.{} for GPU {} of job {}\n",
    ),
    "no two lines alike": (
        "2026-01-02 03:{}:{} INFO sample {word} of /data/train/{word}.jpg took {} ms, score 0.{}\n",
    ),
}


def measure(argv: list[str]) -> tuple[float, int]:
    start = time.perf_counter()
    # By GNU time, since a child of ours would start with our own peak.
    environment = {"LC_ALL": "C", "PATH": os.defpath}
    done = subprocess.run(["time", "-f", "%M", *argv], capture_output=True, env=environment)
    return time.perf_counter() - start, int(done.stderr.split()[-1])


def phrases() -> str:
    """The long ones, since grep stops reading a line at its first match."""
    tables = "".join(path.read_text() for path in REPOSITORY.glob("src/diagnose/wordings_*.cpp"))
    rows = re.findall(r"^(?:hint|vague|general|specific|decisive|\$\S+ =) +(.*)", tables, re.MULTILINE)
    found = {phrase.strip('"*') for row in rows for phrase in re.split(r" [|&+!@-] ", row)}
    return "".join(f"{phrase}\n" for phrase in found if len(phrase) > 20)


def compare(name: str, lines: tuple[str, ...], patterns: str) -> None:
    dice = random.Random(1)

    def make_line() -> str:
        word = "".join(dice.choices(string.ascii_lowercase, k=8))
        return dice.choice(lines).format(*dice.sample(range(9999), 4), word=word)

    block = "".join(make_line() for _ in range(500_000)).encode() + b"\n"
    with tempfile.NamedTemporaryFile() as log:
        log.writelines(block for _ in range(SIZE // len(block) + 1))
        log.flush()
        size = log.tell()
        explain = [str(REPOSITORY / "build/release/gpuden"), "explain", "--log-only", log.name]
        rounds = [(measure(explain), measure(["grep", "-cFi", "-f", patterns, log.name])) for _ in range(3)]
    ours, theirs = (statistics.median(each[side][0] for each in rounds) for side in (0, 1))
    peak = max(each[0][1] for each in rounds) / 1024
    print(f"{name}: {size / ours / 1e6:.0f} MB/s, {ours / theirs:.2f}x the time of grep, in at most {peak:.0f} MiB")


def main() -> None:
    with tempfile.NamedTemporaryFile("w") as patterns:
        patterns.write(phrases())
        patterns.flush()
        for name, lines in LOGS.items():
            compare(name, lines, patterns.name)


if __name__ == "__main__":
    main()
