"""What the libraries that this process has loaded already must be asked or told."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path
from typing import Mapping


def cuda_has_started() -> bool:
    """Importing a framework loads the driver's library, but only cuInit reads the mask."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)


def rocm_has_started() -> bool:
    return any(os.path.realpath(fd) == "/dev/kfd" for fd in Path("/proc/self/fd").iterdir())


def gpus_are_chosen() -> bool:
    return cuda_has_started() or rocm_has_started()


def follow_thread_count() -> None:
    """PyTorch reads the variable when it is imported, which is mostly before the lease."""
    count = os.environ.get("OMP_NUM_THREADS", "")
    torch = sys.modules.get("torch")
    if torch and count.isdigit() and 0 < int(count) < torch.get_num_threads():
        torch.set_num_threads(int(count))


def let_joblib_divide(earlier: Mapping[str, str | None]) -> None:
    """It gives each worker the whole count that os.environ shows. The C runtimes still read it from the process."""
    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        is_the_leases = name in os.environ and earlier.get(name, "") is None
        if is_the_leases and "joblib" in sys.modules:
            os.putenv(name, os.environ.pop(name))
