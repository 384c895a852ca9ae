import json
import textwrap

import pytest

OOM = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total "
    "capacity of 39.39 GiB of which 1.20 GiB is free. "
)
OLD_OOM = (
    "CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 15.78 GiB total capacity; %s already "
    "allocated; 9.75 MiB free; %s reserved in total by PyTorch)"
)
LOGS = {
    "gpu-busy-exclusive": "solver: cudaSetDevice: CUDA-capable device(s) is/are busy or unavailable",
    "gpu-memory-held": OOM
    + "Process 47 has 36.00 GiB memory in use. Including non-PyTorch memory, this process has 2.10 GiB memory in use.",
    "no-device-visible": "init.cu:12: no CUDA-capable device is detected",
    "invalid-device-ordinal": "select_gpu(3): invalid device ordinal",
    "gpu-id-not-integer": "ValueError: invalid literal for int() with base 10: 'GPU-0a1b'",
    "duplicate-gpu-ranks": "NCCL WARN Duplicate GPU detected : rank 1 and rank 0 both on CUDA device 1a000",
    "hip-rocr-conflict": "Please use HIP_VISIBLE_DEVICES instead of ROCR_VISIBLE_DEVICES",
    "display-watchdog": "step 40: the launch timed out and was terminated",
    "driver-library-mismatch": "NVML init: Driver/library version mismatch",
    "driver-too-old": "main.cu: CUDA driver version is insufficient for CUDA runtime version",
    "no-kernel-image": "reduce: no kernel image is available for execution on the device",
    "driver-not-loaded": "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.",
    "secure-boot-module-rejected": "modprobe: ERROR: could not insert 'nvidia_drm': Required key not available",
    "nvidia-uvm-missing": "modprobe: FATAL: Module nvidia-uvm not found in directory /lib/modules/6.1",
    "fabric-manager-down": "cudaGetDeviceCount: system not yet initialized",
    "gpu-fell-off-bus": "NVRM: Xid (PCI:0000:1a:00): 79, pid=0, GPU has fallen off the bus.",
    "libcuda-missing": "ImportError: libcuda.so.1: cannot open shared object file: No such file or directory",
    "stub-libcuda": "context: CUDA driver is a stub library",
    "opencl-no-platform": "get_platforms failed with CL_PLATFORM_NOT_FOUND_KHR",
    "thread-oversubscription": "libgomp: Thread creation failed: Ressource temporairement non disponible",
    "shared-tmp-ownership": "PermissionError: [Errno 13] Permission denied: '/tmp/ray/session_latest'",
    "tmp-noexec": "ImportError: /tmp/x/ext.so: failed to map segment from shared object",
    "shm-too-small": "NCCL WARN Error while creating shared memory segment /dev/shm/nccl-x",
}
HARMLESS = [
    "",
    "epoch 3: loss 0.21, device cuda:0, 8 GPUs available, no error",
    OOM + "Including non-PyTorch memory, this process has 38.10 GiB memory in use.",
    OLD_OOM % ("14.20 GiB", "14.60 GiB"),
    "CUDA error: an illegal memory access was encountered",
    "cudaMemcpy: cudaErrorInvalidDevicePointer",
    "Unable to initialize backend 'rocm': No visible GPU devices",
    "hwloc/opencl: Failed to get number of platforms with clGetPlatformIDs(): -1001",
    "Number of platforms      2",
    "modprobe: ERROR: could not insert 'vboxdrv': Key was rejected by service",
    "umount: device is busy or unavailable",
    "PermissionError: [Errno 13] Permission denied: '/data/train.csv'",
]


def wrapped(text, width, prefix):
    return "".join(f"{prefix}{text[at : at + width]}\n" for at in range(0, len(text), width))


DISGUISES = {
    "plain": lambda text: text.encode(),
    "utf-16": lambda text: f"start\r\n{text}\r\n".encode("utf-16"),
    "no-break-spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "junk": lambda text: bytes(range(256)) * 512 + b"\n" + text.encode() + b"\n\xff\xfe\x00",
    "colour": lambda text: f"\x1b[31m2026-01-02 03:04:05 [rank1]: {text[:30]}\x1b[1;33m{text[30:]}\x1b[0m\n".encode(),
    "words-wrapped": lambda text: "\r\n".join(textwrap.wrap(text, 60)).encode(),
    "cut-with-prefix": lambda text: wrapped(text, 52, "[rank3]: 12:00:01 ").encode(),
}


def causes(host, log):
    process = host.start("gpuden explain --json")
    out, _ = process.communicate(log)
    found = json.loads(out)["findings"]
    assert process.returncode == (0 if found else 1)
    return found


@pytest.mark.parametrize("disguise", DISGUISES)
def test_each_message_names_its_fault(anywhere, disguise):
    # The sizes in an out-of-memory message, and a module's name, are read from unbroken lines only.
    skipped = {"gpu-memory-held", "secure-boot-module-rejected"} if disguise == "cut-with-prefix" else set()
    logs = {fault: log for fault, log in LOGS.items() if fault not in skipped}
    named = {
        fault: [found["id"] for found in causes(anywhere, DISGUISES[disguise](log))][:1] for fault, log in logs.items()
    }
    assert named == {fault: [fault] for fault in logs}


def test_harmless_lines_and_the_jobs_own_bugs_are_no_faults(anywhere):
    assert [log for log in HARMLESS if causes(anywhere, log.encode())] == []
    assert causes(anywhere, (OLD_OOM % ("900.00 MiB", "1.00 GiB")).encode())[0]["id"] == "gpu-memory-held"


def test_a_specific_message_outranks_a_general_one_which_names_its_rivals(anywhere):
    first, second = causes(anywhere, f"{LOGS['no-device-visible']}\nmore\n{LOGS['driver-library-mismatch']}\n".encode())
    assert (first["id"], first["evidence"]) == ("driver-library-mismatch", [LOGS["driver-library-mismatch"]])
    assert "can also mean driver-not-loaded or" in second["evidence"][1]


def test_a_message_is_found_wherever_reads_divide_it(host):
    for offset in range(131072 - 1060, 131072 + 8, 29):
        host.write("/mnt/log", b"x" * offset + b" CUDA driver is a stub library")
        assert host.run("gpuden explain /mnt/log").returncode == 0, offset


def test_pages_and_unreadable_logs(anywhere):
    assert "LIBRARY_PATH" in anywhere.run("gpuden explain stub-libcuda").out
    mistyped = anywhere.run("gpuden explain stub-libcda")
    assert mistyped.returncode == 2 and "stub-libcuda" in mistyped.err
