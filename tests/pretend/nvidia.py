"""What NVIDIA's own libraries need of a host, beside the stand-in for their kernel driver."""

import os
import re
from pathlib import Path

RELEASES = ("bookworm", "trixie")  # Debian's, with the drivers 535 and 550
UNPACKED = Path(__file__).parents[2] / "build/nvidia"  # by scripts/unpack-nvidia
NVIDIA_MAJOR, UVM_MAJOR = 195, 510


def version_in(release):
    return next((UNPACKED / release).glob("usr/lib/libcuda.so.*.*")).name.removeprefix("libcuda.so.")


def driver_files(release):
    version = version_in(release)
    return {
        "/mnt/cards/driver": version,
        "/proc/driver/nvidia/version": f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {version}\n",
        "/proc/driver/nvidia/params": "ModifyDeviceFiles: 1\nDeviceFileUID: 0\nDeviceFileGID: 0\nDeviceFileMode: 438\n",
        "/sys/module/nvidia/initstate": "live\n",
        "/sys/module/nvidia_uvm/initstate": "live\n",
        "/sys/devices/system/memory/block_size_bytes": "8000000\n",
        "/sys/devices/system/node/node0/meminfo": "Node 0 MemTotal: 16000000 kB\nNode 0 MemFree: 8000000 kB\n",
        "/mnt/devices": f"Character devices:\n{NVIDIA_MAJOR} nvidia-frontend\n{UVM_MAJOR} nvidia-uvm\n",
    }


def device_number(path):
    """The libraries check it, and make the file anew if it is wrong."""
    if path == "/dev/nvidia-uvm":
        return os.makedev(UVM_MAJOR, 0)
    return os.makedev(NVIDIA_MAJOR, 255 if path == "/dev/nvidiactl" else int(re.search(r"\d+", path)[0]))
