"""Describes GPUs, and the files through which the kernel and the stand-in libraries tell of them."""

import hashlib
from dataclasses import asdict, dataclass


@dataclass
class Card:
    model: str = "NVIDIA A100-SXM4-40GB"
    speed: int = 1  # CUDA's default order is fastest first
    memory_mib: int = 40960
    used_mib: int = 500
    load: int = 0
    display: int = 0
    computing: str = ""  # pids, or "unsupported"
    drawing: str = ""
    nvlinks: str = ""  # the indices of the peers
    compute_mode: int = 0
    mig: str = ""
    capability: str = ""  # "86" for 8.6
    lost: int = 0
    numa: int = 0
    switch: int | None = None  # GPUs with the same number share a PCIe switch
    near_cpus: str = ""
    mode: int = 0o666  # of its device file
    omit: tuple = ()  # the lines that its procfs file lacks
    # Filled in by place().
    pci: str = ""
    minor: int = 0
    uuid: str = ""


def place(cards):
    """The list is in PCI order. Minor numbers get another order."""
    for index, card in enumerate(cards):
        card.pci = f"0000:{0x1A + 0x0B * index:02x}:00.0"
        card.minor = (index + 1) % len(cards)
        digits = hashlib.sha256(card.pci.encode()).hexdigest()
        card.uuid = f"GPU-{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:32]}"


def information(card):
    lines = {
        "Model": card.model,
        "IRQ": 130,
        "GPU UUID": card.uuid,
        "Bus Type": "PCIe",
        "Bus Location": card.pci,
        "Device Minor": card.minor,
        "GPU Excluded": "No",
    }
    return "".join(f"{key}: \t {value}\n" for key, value in lines.items() if key not in card.omit)


def describe(cards, driver):
    """Returns the files, links and device files of a host with these cards."""
    files, links, nodes = {}, {}, {}
    for index, card in enumerate(cards):
        port = (
            f"0000:00:{index + 16:02x}.0"
            if card.switch is None
            else f"0000:00:{card.switch:02x}.0/0000:01:{index:02x}.0"
        )
        device = f"devices/pci0000:{card.numa:02x}/{port}/{card.pci}"
        links[f"/sys/bus/pci/devices/{card.pci}"] = f"../../../{device}"
        facts = {"vendor": "0x10de", "class": "0x030200", "numa_node": card.numa, "local_cpulist": card.near_cpus}
        files |= {f"/sys/{device}/{name}": f"{value}\n" for name, value in facts.items()}
        files |= {f"/mnt/cards/{index}/{name}": str(value) for name, value in asdict(card).items()}
        if driver:
            links[f"/sys/{device}/driver"] = f"/sys/bus/pci/drivers/{driver}"
            links[f"/sys/bus/pci/drivers/{driver}/{card.pci}"] = f"/sys/{device}"
        if driver == "nvidia":
            files[f"/proc/driver/nvidia/gpus/{card.pci}/information"] = information(card)
            files["/proc/driver/nvidia/version"] = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.82.07\n"
            nodes |= {f"/dev/nvidia{card.minor}": card.mode, "/dev/nvidiactl": 0o666, "/dev/nvidia-uvm": 0o666}
    return files, links, nodes
