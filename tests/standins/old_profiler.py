#!/usr/bin/python3 -IS
"""Behaves like Nsight Systems 2020 on a remote target: it ignores TMPDIR, and demands mode 0777 of a folder.

It takes nsys's command line, and runs what follows `--`.
"""

import os
import subprocess
import sys

FOLDER = "/tmp/nvidia/nsight_systems/injection_files"

os.makedirs(FOLDER, 0o777, exist_ok=True)
if os.stat(FOLDER).st_mode & 0o777 != 0o777:
    sys.exit("Insufficient permissions for injection data")
with open(f"{FOLDER}/session-{os.getuid()}", "w"):
    sys.exit(subprocess.call(sys.argv[sys.argv.index("--") + 1 :]))
