#!/usr/bin/python3 -S
"""Prints the indices of the GPUs whose device files it can open.

With --hold it keeps them open until its input ends, and tries again for each line. With --stay, until it is killed.
"""

import os
import sys

NODES = ["/dev/nvidia1", "/dev/nvidia2", "/dev/nvidia3", "/dev/nvidia0", "/dev/dri/renderD128"]


def can_open(path):
    try:
        return os.open(path, os.O_RDWR | os.O_NOCTTY) >= 0
    except PermissionError:
        return False


while True:
    print([index for index, path in enumerate(NODES) if can_open(path)], flush=True)
    if "--stay" in sys.argv:
        os.read(os.pipe()[0], 1)
    if "--hold" not in sys.argv or not sys.stdin.readline():
        break
