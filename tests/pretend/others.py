"""Describes AMD's and Intel's GPUs as their kernel drivers do."""

import json
from dataclasses import asdict, dataclass

KFD = "/sys/class/kfd/kfd"


@dataclass
class Other:
    name: str  # what other-gpus prints for it
    pci: str
    minor: int  # of its render node
    mode: int = 0o666


@dataclass
class Amd(Other):
    """A node of the KFD topology. The list's order is the nodes'."""

    vendor: str = "amd"
    target: int = 90010
    unique_id: int = 0
    hive: int = 0
    memory_gib: int = 64


@dataclass
class Intel(Other):
    vendor: str = "intel"
    device: str = "56a0"
    tiles: int = 1


def describe_amd(gpu, number):
    bus, device, function = (int(part, 16) for part in gpu.pci[5:].replace(".", ":").split(":"))
    properties = {
        "cpu_cores_count": 0,
        "simd_count": 416,
        "gfx_target_version": gpu.target,
        "device_id": 0x740F,
        "location_id": bus << 8 | device << 3 | function,
        "domain": 0,
        "drm_render_minor": gpu.minor,
        "hive_id": gpu.hive,
        "unique_id": gpu.unique_id,
    }
    node = f"{KFD}/topology/nodes/{number}"
    files = {
        f"{KFD}/topology/nodes/0/properties": "cpu_cores_count 64\nsimd_count 0\n",
        f"{KFD}/proc/1/vram_{1000 + gpu.minor}": "0\n",
        f"{node}/properties": "".join(f"{name} {value}\n" for name, value in properties.items()),
        f"{node}/gpu_id": f"{1000 + gpu.minor}\n",
        f"{node}/mem_banks/0/properties": f"heap_type 1\nsize_in_bytes {gpu.memory_gib << 30}\n",
    }
    if function == 0:
        files[f"/sys/bus/pci/drivers/amdgpu/{gpu.pci}/uevent"] = ""
        files[f"/sys/bus/pci/devices/{gpu.pci}/vendor"] = "0x1002\n"
        files[f"/sys/bus/pci/devices/{gpu.pci}/mem_info_vram_used"] = "11000000\n"
        files[f"/sys/bus/pci/devices/{gpu.pci}/gpu_busy_percent"] = "7\n"
    return files


def describe_intel(gpu):
    device = f"/sys/bus/pci/devices/{gpu.pci}"
    return {
        f"/sys/bus/pci/drivers/i915/{gpu.pci}/uevent": "",
        f"{device}/device": f"0x{gpu.device}\n",
        f"{device}/drm/renderD{gpu.minor}/uevent": "",
    } | {f"{device}/drm/card{gpu.minor - 128}/gt/gt{tile}/id": "" for tile in range(gpu.tiles)}


def describe_others(gpus):
    """Returns their files and device files. Node numbers cross 10, where sorting them as text goes wrong."""
    files, nodes = {"/mnt/others.json": json.dumps([asdict(gpu) for gpu in gpus])}, {}
    for number, gpu in enumerate(gpus, 9):
        files |= describe_amd(gpu, number) if gpu.vendor == "amd" else describe_intel(gpu)
        nodes |= {f"/dev/dri/renderD{gpu.minor}": gpu.mode} | ({"/dev/kfd": 0o666} if gpu.vendor == "amd" else {})
    return files, nodes
