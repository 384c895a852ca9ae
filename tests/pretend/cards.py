"""Describes GPUs, and the files through which the kernel and the stand-in libraries tell of them."""

import hashlib
from dataclasses import asdict, dataclass


@dataclass
class Card:
    model: str = "NVIDIA A100-SXM4-40GB"
    speed: int = 1  # CUDA's default order is fastest first
    memory_mib: int = 40960  # 0 for a chip that has none of its own
    reserved_mib: int = 400  # the driver's own
    used_mib: int = 100
    process_mib: int = 512  # of each process
    load: int = 0
    display: int = 0
    computing: str = ""  # pids, or "unsupported"
    drawing: str = ""
    nvlinks: str = ""  # the indices of the peers
    compute_mode: int = 0
    mig: str = ""
    instances: int = 0  # of MIG; place() appends them to the list
    capability: str = ""  # "86" for 8.6
    lost: int = 0
    ecc_errors: int = 0  # uncorrectable ones
    fails_to_start: int = 0
    start_ms: int = 0
    bios: str = ""  # question marks until it has started
    fabric: int = 0  # NVML's state: 1 not started, 3 completed
    numa: int = 0
    switch: int | None = None  # GPUs with the same number share a PCIe switch
    near_cpus: str = ""
    mode: int = 0o666  # of its device file
    omit: tuple = ()  # the lines that its procfs file lacks
    # Filled in by place().
    pci: str = ""
    minor: int = 0
    uuid: str = ""


@dataclass
class Instance(Card):
    parent: int = 0
    gi: int = 0
    ci: int = 0
    gi_cap: int = 0  # the minor numbers of its access files
    ci_cap: int = 0


def place(cards):
    """The list is in PCI order. Minor numbers get another order."""
    for index, card in enumerate(cards):
        card.pci = f"0000:{0x1A + 0x0B * index:02x}:00.0"
        card.minor = (index + 1) % len(cards)
        digits = hashlib.sha256(card.pci.encode()).hexdigest()
        card.uuid = f"GPU-{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:32]}"
    for index, card in enumerate(list(cards)):
        card.mig = "1" if card.instances else card.mig
        for gi in range(7, 7 + card.instances):
            cap = 100 * index + 2 * gi
            facts = {
                "model": f"{card.model} MIG 1g.5gb",
                "memory_mib": 5120,
                "reserved_mib": 0,
                "used_mib": 13,
                "load": "",
            }
            identity = {"pci": card.pci, "minor": card.minor, "uuid": f"MIG-{cap:08x}{card.uuid[12:]}"}
            cards.append(Instance(**facts, **identity, parent=index, gi=gi, gi_cap=cap, ci_cap=cap + 1))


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
    lines |= {"Video BIOS": card.bios} if card.bios else {}
    return "".join(f"{key}: \t {value}\n" for key, value in lines.items() if key not in card.omit)


def describe(cards, driver):
    """Returns the files, links and device files of a host with these cards."""
    files, links, nodes = {}, {}, {}
    for index, card in enumerate(cards):
        files |= {f"/mnt/cards/{index}/{name}": str(value) for name, value in asdict(card).items()}
        if isinstance(card, Instance):
            folder = f"/proc/driver/nvidia/capabilities/gpu{card.minor}/mig/gi{card.gi}"
            for path, minor in ((folder, card.gi_cap), (f"{folder}/ci{card.ci}", card.ci_cap)):
                files[f"{path}/access"] = f"DeviceFileMinor: {minor}\nDeviceFileMode: 292\n"
                nodes[f"/dev/nvidia-caps/nvidia-cap{minor}"] = 0o444
            continue
        port = (
            f"0000:00:{index + 16:02x}.0"
            if card.switch is None
            else f"0000:00:{card.switch:02x}.0/0000:01:{index:02x}.0"
        )
        device = f"devices/pci0000:{card.numa:02x}/{port}/{card.pci}"
        links[f"/sys/bus/pci/devices/{card.pci}"] = f"../../../{device}"
        facts = {"vendor": "0x10de", "class": "0x030200", "numa_node": card.numa, "local_cpulist": card.near_cpus}
        files |= {f"/sys/{device}/{name}": f"{value}\n" for name, value in facts.items()}
        if driver:
            links[f"/sys/{device}/driver"] = f"/sys/bus/pci/drivers/{driver}"
            links[f"/sys/bus/pci/drivers/{driver}/{card.pci}"] = f"/sys/{device}"
        if driver == "nvidia":
            files[f"/proc/driver/nvidia/gpus/{card.pci}/information"] = information(card)
            files["/proc/driver/nvidia/version"] = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.82.07\n"
            nodes |= {f"/dev/nvidia{card.minor}": card.mode, "/dev/nvidiactl": 0o666, "/dev/nvidia-uvm": 0o666}
    return files, links, nodes
