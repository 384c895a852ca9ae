import json
import re
import textwrap
from pathlib import Path

import pytest
from pretend import ROOT, Card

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
    OOM + "Including non-PyTorch memory, this process has 38.10 GiB memory in use.",
    OLD_OOM % ("14.20 GiB", "14.60 GiB"),
    "CUDA error: an illegal memory access was encountered",
]
SAMPLES = Path(__file__).parents[1] / "logs"


def read_examples():
    examples, fault = [], None
    for line in (SAMPLES / "examples.txt").read_text().splitlines()[2:]:
        if re.fullmatch(r"\[[a-z-]+\]", line):
            fault = line[1:-1]
        elif line.startswith("  "):
            examples[-1][1] += "\n" + line[2:]
        else:
            examples.append([fault, line])
    return examples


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


def explain(host, log, options="", **how):
    process = host.start(f"gpuden explain --json {options}", **how)
    out, _ = process.communicate(log if isinstance(log, bytes) else log.encode())
    answer = json.loads(out)
    answer["causes"] = [found for found in answer["findings"] if found["severity"] != "note"]
    answer["first"] = answer["causes"][0]["id"] if answer["causes"] else "none"
    assert process.returncode == (0 if answer["causes"] else 1)
    return answer


def causes(host, log):
    return explain(host, log)["causes"]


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


def test_the_examples(anywhere):
    named = [(fault, explain(anywhere, log, "--log-only")["first"], log) for fault, log in read_examples()]
    assert len(named) > 200 and [each for each in named if each[0] != each[1]] == []


def test_what_real_programs_printed(make_host):
    """Two of them say the same for several faults, which only the host can tell apart."""
    without_libcuda = make_host(2)
    without_libcuda.write("/mnt/bin/libcuda.so.1", "")
    wrong = []
    for line in (SAMPLES / "recorded.jsonl").read_text().splitlines():
        case = json.loads(line)
        needs_host = case["fault"] == "libcuda-missing" and case["program"] in ("cupy", "openmm")
        if explain(without_libcuda, case["log"], "" if needs_host else "--log-only")["first"] != (
            case["fault"] or "none"
        ):
            wrong.append(case)
    assert wrong == []


@pytest.mark.parametrize(
    ("log", "fault"),
    [
        ("cudaSetDevice err: 35", "driver-too-old"),
        ("function (*cuptiSubscribePtr)(&s) failed with error 35.", "profiling-counter-permission"),
        ("nvmlInit_v2 err: 35", "none"),
        ("nvmlInit_v2 err: 18", "driver-library-mismatch"),
        ("cudaMemcpy returned 18", "none"),
        ("hipGetDeviceCount returned 100", "hip-rocr-conflict"),
        ("clCreateContext failed: -2", "gpu-busy-exclusive"),
        ("zeInit returned 0x70010000", "device-node-permission"),
        ("Return value 46 from 'cudaStreamCreate(&stream)'", "gpu-busy-exclusive"),
        ("download error 35", "none"),
    ],
)
def test_a_number_counts_only_with_its_api(anywhere, log, fault):
    assert [found["id"] for found in causes(anywhere, log)] == ([] if fault == "none" else [fault])


@pytest.mark.parametrize(
    ("harmless", "telling"),
    [
        ("cudaMalloc returned 47\nnext", "cudaMalloc returned 46\nnext"),
        ("OSError: [Errno 121] x\nnext", "OSError: [Errno 122] x\nnext"),
        (OLD_OOM % ("14.20 GiB", "14.60 GiB") + "\nnext", OLD_OOM % ("01.20 GiB", "01.60 GiB") + "\nnext"),
        ("a\nb\nc\nd\nFunction not implemented\nnext", "fcntl.flock(fd)\nFunction not implemented\nnext"),
        ("the CUDA driver is a\nfine one", "the CUDA driver is a\nstub library"),
    ],
    ids=range(5),
)
def test_a_line_is_not_skipped_for_looking_like_an_earlier_one(anywhere, harmless, telling):
    earlier = f"{harmless}\n" * 3 + "x\n" * 9
    assert causes(anywhere, earlier) == [] and causes(anywhere, earlier + telling) != []


def test_a_message_is_found_anywhere_in_an_endless_line(host):
    for offset in (15330, 16360, 130030, 131050, 400000):
        log = b"x" * offset + b" libcudnn.so.9 is one that we cannot load " + b"y" * 20000
        assert explain(host, log, "--log-only")["first"] == "cuda-library-missing", offset


def test_the_host_settles_a_message_with_several_causes(make_host):
    log = "RuntimeError: No CUDA GPUs are available"
    broken = make_host([Card()], driver="nouveau")
    answer = explain(broken, log)
    assert [found["id"] for found in answer["causes"]] == ["nouveau-bound", "no-device-visible"]
    assert answer["confirmed"] == ["nouveau-bound"] and "on this host" in answer["causes"][0]["evidence"][1]
    assert explain(broken, log, "--log-only")["first"] == "no-device-visible"

    healthy = make_host(2)
    answer = explain(healthy, log, env={"CUDA_VISIBLE_DEVICES": "7"})
    assert (answer["first"], answer["confirmed"]) == ("no-device-visible", ["no-device-visible"])
    assert {"driver-not-loaded", "mig-no-instance"} <= set(answer["ruled_out"])
    assert re.search(r"ruled out: +driver-not-loaded", healthy.run("gpuden explain", log).out)

    healthy.write("/mnt/saved", broken.run("gpuden snapshot").out)
    assert explain(healthy, log, "--host /mnt/saved")["first"] == "nouveau-bound"


def test_the_host_overrules_no_plain_message_and_a_laptop_clears_nothing(make_host):
    log = LOGS["driver-library-mismatch"]
    assert explain(make_host([Card()], driver=None), log)["first"] == "driver-library-mismatch"
    healthy = explain(make_host(1), log)
    assert (healthy["first"], healthy["ruled_out"]) == ("driver-library-mismatch", ["driver-library-mismatch"])
    assert explain(make_host(0), log)["ruled_out"] == []


def test_the_host_is_asked_about_what_the_log_names(make_host):
    host = make_host([Card(capability="75")])
    host.sh("ip link set lo up", user=ROOT)
    listener = "import socket, sys; s = socket.create_server(('127.0.0.1', 6021)); print(flush=True); sys.stdin.read()"
    host.start(["python3", "-c", listener]).line()
    for fault, confirming, other in (
        ("port-in-use", "bind to 0.0.0.0:6021: Address already in use", "bind to :6022: Address already in use"),
        ("glibc-too-old", "version `GLIBC_2.99' not found", "version `GLIBC_2.17' not found"),
        ("gpu-too-old", "requires compute capability 8.0", "requires compute capability 7.0"),
        ("cuda-library-missing", "libcudnn.so.3: cannot open shared object", "cuDNN library not found"),
        ("jit-toolchain", "hipcc: command not found", "fatal error: Python.h: No such file"),
    ):
        how = {"env": {"PATH": "/mnt/bin:/usr/bin"}}
        if fault == "jit-toolchain":
            host.write("/mnt/bin/gcc", "", 0o755)
            host.sh("! test -e /usr/bin/hipcc || mount --bind /dev/null /usr/bin/hipcc", user=ROOT)
        assert fault in explain(host, confirming, **how)["confirmed"]
        unconfirmed = explain(host, other, **how)
        assert unconfirmed["first"] == fault and fault not in unconfirmed["confirmed"]


TRACEBACK = """WARNING: could not find a tokenizer: using the default
epoch 1: train error: 0.25
Traceback (most recent call last):
  File "train.py", line 9, in load
    raise KeyError(name)
KeyError: 'label'

During handling of the above exception, another exception occurred:

RuntimeError: the loader has failed
torch.distributed.elastic.multiprocessing.errors.ChildFailedError: train.py FAILED
"""


def test_without_a_cause_it_quotes_the_first_real_error(anywhere):
    assert explain(anywhere, TRACEBACK)["first_error"] == {"line": 6, "text": "KeyError: 'label'", "own_bug": True}
    told = anywhere.run("gpuden explain", TRACEBACK).out
    assert "KeyError: 'label'" in told and "looks like the job's own bug" in told
    unknown = explain(anywhere, "step 1\nfailed to save a picture\nRuntimeError: the server said no\n")["first_error"]
    assert unknown == {"line": 3, "text": "RuntimeError: the server said no", "own_bug": None}
    assert explain(anywhere, "all is well\n")["first_error"] is None
    assert "\x1b" not in anywhere.run("gpuden explain", "Error: \x1b]0;title\x07 \x1b[2J now").out
