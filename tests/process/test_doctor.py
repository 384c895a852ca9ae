"""For each fault, a host that has it and a near miss that does not."""

import json
import os
from pathlib import Path

import pytest
from pretend import ALICE, ROOT, Card
from test_grants import CVD, SLURM

CPUS = len(os.sched_getaffinity(0))
MIXED = [{}, {"model": "Tesla V100", "speed": 2}]
LIBRARY = "/mnt/bin/libcuda.so.1"
SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"


def put(path, text="", mode=0o644):
    return f"mkdir -p $(dirname {path}); printf '{text}' >{path}; chmod {mode:o} {path};"


def driver(version):
    return put("/proc/driver/nvidia/version", f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {version}  Fri May  7")


def library(name, target):
    return f"mkdir -p $(dirname {target}); cp {LIBRARY} {target}; ln -sf {target} /mnt/bin/{name};"


def cudnn(folder, version):
    return put(f"/mnt/{folder}/libcudnn.so.{version}") + f"ln -s libcudnn.so.{version} /mnt/{folder}/libcudnn.so.9;"


def count_kills(count):
    """For either version of cgroups, since the pretend host shows this machine's /proc/self/cgroup."""
    files = ("memory.events", "memory/memory.oom_control")
    return "".join(put(f"/sys/fs/cgroup/{name}", f"oom 9\\noom_kill {count}\\n", 0o666) for name in files)


MODULE = put("/lib/modules/$(uname -r)/modules.dep", "updates/dkms/nvidia.ko.xz: x")
CUDA_13 = library("libcudart.so", "/mnt/cuda/libcudart.so.13.0.88")
ICD = "/etc/OpenCL/vendors/x.icd"
RANKS = {"LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "3"}
TASK = SLURM | {"SLURM_STEP_GPUS": "1", CVD: "1", "SLURM_GPUS_ON_NODE": "2", "SLURM_STEP_TASKS_PER_NODE": "2"}
PBS_CONF = put("/etc/pbs.conf", "PBS_HOME=/mnt/pbs")
MOM_LOG = "/mnt/pbs/mom_logs/20260102"
LEAK = "01/02/2026 10:00:00;0100;pbs_python;Hook;pbs_python;env orig: TOKEN=secret"
LISTENER = "import socket, sys; s = socket.create_server(('', int(sys.argv[1]))); print(flush=True); sys.stdin.read()"
TMPFS = "mount -t tmpfs -o"

# A scene has `cards`, PretendHost's options, a `prepare` script for root, `env`, `umask` and a `daemon`.
CASES = {
    "driver-not-loaded": ({"driver": None}, {"cards": [], "driver": None}),
    "nouveau-bound": ({"driver": "nouveau"}, {"driver": None}),
    "secure-boot-module-rejected": (
        {"driver": None, "prepare": MODULE + put(SECURE_BOOT, r"\006\0\0\0\001")},
        {"driver": None, "prepare": MODULE + put(SECURE_BOOT, r"\006\0\0\0\0")},
    ),
    "nvidia-uvm-missing": ({"prepare": "rm /dev/nvidia-uvm"}, {"prepare": "rm /dev/nvidia-uvm;" + driver("319.82")}),
    "fabric-manager-down": (
        {"prepare": put("/dev/nvidia-nvswitch0")},
        {"prepare": put("/dev/nvidia-nvswitch0"), "daemon": "nv-fabricmanager"},
    ),
    "gpu-fell-off-bus": (
        {"prepare": put("/sys/bus/pci/devices/0000:1a:00.0/config", r"\377\377\377\377")},
        {
            "prepare": put("/sys/bus/pci/devices/0000:1a:00.0/config", r"\377\377\377\377")
            + put("/sys/bus/pci/devices/0000:1a:00.0/power/runtime_status", "suspended")
        },
    ),
    "gpu-failed-to-start": ({"cards": [{"fails_to_start": 1}, {}]}, {"cards": [{"mode": 0}, {}]}),
    "foreign-mask": tuple({"env": env} for env in ({"ROCR_VISIBLE_DEVICES": "0"}, {CVD: "0"})),
    "pbs-logs-environment": tuple({"prepare": PBS_CONF + put(MOM_LOG, LEAK, mode)} for mode in (0o644, 0o600)),
    "opencl-driver-hang": ({"prepare": driver("260.19.21")}, {"prepare": driver("270.18")}),
    "profiling-counter-permission": tuple(
        {"prepare": put("/proc/driver/nvidia/params", f"RmProfilingAdminOnly: {n}")} for n in (1, 0)
    ),
    "check-skipped": ({"nvml": "hangs"}, {}),
    "driver-library-mismatch": tuple(
        {"prepare": library("libcuda.so.1", f"/mnt/l/libcuda.so.{v}")} for v in ("575.51.03", "580.82.7")
    ),
    "driver-too-old": ({"prepare": CUDA_13 + driver("575.51.03")}, {"prepare": CUDA_13}),
    "no-kernel-image": tuple({"cards": [{"capability": c}], "prepare": CUDA_13} for c in ("70", "75")),
    "libcuda-missing": ({"prepare": put(LIBRARY)}, {"cards": [], "prepare": put(LIBRARY)}),
    "stub-libcuda": tuple({"prepare": library("libcuda.so.1", f"/mnt/{d}/libcuda.so")} for d in ("stubs", "lib64")),
    "opencl-no-platform": ({"env": {"OCL_ICD_VENDORS": "/mnt/empty"}}, {"prepare": put(ICD, LIBRARY)}),
    "opencl-dangling-icd": (
        {"prepare": put(ICD, "/opt/gone/libamdocl64.so")},
        {"prepare": put(ICD, LIBRARY + r"\r\n")},
    ),
    "gpu-busy-exclusive": ({"cards": [{"compute_mode": 3, "computing": "1"}]}, {"cards": [{"compute_mode": 3}]}),
    "gpu-memory-held": tuple({"cards": [{"used_mib": 39000, "computing": "1", "load": n}]} for n in (0, 90)),
    "mig-no-instance": (
        {"cards": [{"mig": "1"}]},
        {
            "cards": [{"mig": "1"}],
            "prepare": put("/dev/nvidia-caps/x") + put("/proc/driver/nvidia/capabilities/gpu0/mig/gi1/access"),
        },
    ),
    "device-node-permission": ({"cards": [{"mode": 0}]}, {"prepare": put("/dev/kfd", mode=0o666)}),
    "mps-unreachable": tuple(
        {"prepare": put("/tmp/nvidia-mps/control", mode=m), "daemon": "nvidia-cuda-mps-control"} for m in (0, 0o666)
    ),
    "display-watchdog": tuple({"cards": [{"display": n, "capability": "52"}]} for n in (1, 0)),
    "grant-unusable": tuple({"env": SLURM | {"SLURM_JOB_GPUS": n, CVD: n}} for n in ("5", "1")),
    "unassigned-gpu-use": ({"env": SLURM}, {"env": SLURM | {CVD: "-1"}}),
    "no-device-visible": ({"env": {CVD: "2"}}, {"env": {CVD: "1,2"}}),
    "wrong-gpu-order": (
        {"cards": MIXED, "env": {CVD: "1"}},
        {"cards": MIXED, "env": {CVD: "1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}},
    ),
    "invalid-device-ordinal": tuple({"env": TASK | {"SLURM_LOCALID": n}} for n in ("1", "0")),
    "duplicate-gpu-ranks": ({"env": RANKS}, {"env": RANKS | {"LOCAL_WORLD_SIZE": "2"}}),
    "gpu-id-not-integer": ({"env": {CVD: "GPU-24182112"}}, {"env": {CVD: "0"}}),
    "hip-rocr-conflict": tuple(
        {"prepare": put("/dev/kfd", mode=0o666), "env": {"ROCR_VISIBLE_DEVICES": "2", "HIP_VISIBLE_DEVICES": n}}
        for n in ("2", "0")
    ),
    "mask-misspelt": ({"env": {"CUDA_VISABLE_DEVICES": "0"}}, {"env": {CVD + "1": "0", CVD + "_ORIG": "0"}}),
    "fence-unavailable": ({"prefix": "refuse landlock refuse unshare"}, {"prefix": "refuse unshare"}),
    "thread-oversubscription": tuple({"cpus": 512, "env": env} for env in ({}, {"OMP_NUM_THREADS": "1"})),
    "shared-tmp-ownership": tuple({"prepare": f"mkdir -m {m} /tmp/nvidia"} for m in ("770", "777")),
    "restrictive-umask": ({"umask": 0o007}, {"umask": 0o002}),
    "tmp-noexec": (
        {"prepare": f"{TMPFS} noexec x /tmp"},
        {"prepare": f"{TMPFS} noexec x /tmp", "env": {"TMPDIR": "/var/tmp"}},
    ),
    "socket-path-too-long": tuple({"env": {"TMPDIR": "/" + "x" * n}} for n in (39, 38)),
    "shm-too-small": tuple({"prepare": f"{TMPFS} size={size} x /dev/shm"} for size in ("64m", "1g")),
    "gpu-hardware-error": tuple({"cards": [{"ecc_errors": n}]} for n in (2, 0)),
    "cuda-library-missing": tuple(
        {"env": {"LD_LIBRARY_PATH": f"/mnt/bin:{d}"}} for d in ("/opt/x/cuda-9/lib", "/opt/x")
    ),
    "cuda-library-clash": tuple(
        {"prepare": cudnn("a", "9.1.0") + cudnn("b", v), "env": {"LD_LIBRARY_PATH": "/mnt/bin:/mnt/a:/mnt/b"}}
        for v in ("9.5.1", "9.1.0")
    ),
    "jit-toolchain": tuple(
        {"prepare": put(f"/mnt/cuda/bin/{name}", mode=0o755), "env": {"CUDA_HOME": "/mnt/cuda"}}
        for name in ("x", "nvcc")
    ),
    "gpu-too-old": tuple({"cards": [{"capability": c}]} for c in ("61", "70")),
    "container-toolkit-missing": (
        {"prepare": put("/mnt/bin/podman", mode=0o755)},
        {"prepare": put("/mnt/bin/podman", mode=0o755) + put("/etc/cdi/nvidia.yaml")},
    ),
    "host-memory-limit": tuple({"prepare": count_kills(n)} for n in (1, 0)),
    "ulimit-too-low": tuple({"prefix": f"prlimit --nofile={n}"} for n in (512, 1024)),
    "home-not-writable": tuple({"env": {"HOME": home}} for home in ("/", "/tmp")),
    "port-in-use": tuple({"listens": 4000, "env": {"MASTER_PORT": port}} for port in ("4000", "4001")),
    "nccl-network": tuple(
        {"prepare": put("/sys/class/net/eno1/x"), "env": {"NCCL_SOCKET_IFNAME": name}} for name in ("eth0", "eth0,en")
    ),
    "no-internet": tuple({"env": SLURM | {CVD: "-1"} | proxy} for proxy in ({}, {"https_proxy": "http://127.0.0.1:1"})),
}
# A test cannot bring these about, so each is written into a snapshot: the probe's answer with the fault, and without.
RECORDED = {
    "disk-quota": ("storage /home/.cache", "122\n0\nlocal", "0\n0\nlocal"),
    "cache-on-network-disk": ("storage /home/.cache", "0\n37\nnetwork", "0\n0\nlocal"),
    "glibc-too-old": ("libc", "2.17", "2.28"),
    "gpu-hardware-error": ("kernel_xids", "Xid (PCI:0000:1a:00): 48", "Xid (PCI:0000:1a:00): 31"),
}
ONLY_IN_LOGS = {"time-limit", "request-refused", "cpu-only-build"}  # the last is in test_python_doctor.py


def start_daemon(host, name):
    host.write(f"/mnt/daemons/{name}", Path("/bin/cat").read_bytes(), 0o755)
    daemon = host.start([f"/mnt/daemons/{name}"], user=ROOT)
    daemon.stdin.write(b"up\n")
    daemon.line()
    return daemon


def findings(host, options="", prefix="", **how):
    result = host.run(f"{prefix} gpuden doctor --json {options}", **({"umask": 0o022} | how))
    found = {finding["id"]: finding for finding in json.loads(result.out)["findings"]}
    assert result.returncode == any(finding["severity"] == "error" for finding in found.values())
    return found


def examine(
    make_host,
    cards=({}, {}),
    prepare="",
    daemon=None,
    listens=None,
    env=None,
    umask=0o022,
    prefix="",
    cpus=CPUS,
    **options,
):
    """The findings, which a snapshot of the host must give as well."""
    host = make_host([Card(**card) for card in cards], cpus=cpus, **options)
    prepared = host.sh("set -e;" + prepare, user=ROOT)
    assert prepared.returncode == 0, prepared.err
    running = start_daemon(host, daemon) if daemon else None
    if listens:
        host.start(["python3", "-c", LISTENER, listens]).line()
    found = findings(host, prefix=prefix, env=env, umask=umask)
    if options.get("nvml") != "hangs":
        host.write("/mnt/saved", host.run(f"{prefix} gpuden snapshot", env=env, umask=umask).out)
        assert findings(host, "--host /mnt/saved").keys() == found.keys()
    if running:
        running.finish()
    return found


@pytest.mark.root
@pytest.mark.parametrize("fault", CASES)
def test_a_fault_gives_one_finding_and_its_near_miss_none(make_host, fault):
    found = examine(make_host, **CASES[fault][0])
    assert found[fault]["evidence"] and found[fault]["fix"]["user"] and found[fault]["fix"]["admin"]
    assert [name for name, finding in found.items() if finding["severity"] != "note" and name != fault] == []
    assert fault not in examine(make_host, **CASES[fault][1])


def test_a_revoked_container_from_a_snapshot(host):
    """A test may not make device cgroups, so the denial is written into the recording."""
    saved = host.run("gpuden snapshot").json
    assert "container-lost-gpu" not in findings(host)
    saved["access"]["/dev/nvidiactl"] = "blocked"
    host.write("/mnt/saved", json.dumps(saved))
    assert "container-lost-gpu" in findings(host, "--host /mnt/saved")


@pytest.mark.parametrize("fault", RECORDED)
def test_a_fault_from_a_snapshot(host, fault):
    probe, *answers = RECORDED[fault]
    saved = host.run("gpuden snapshot").json
    assert probe in saved["probes"]
    for answer, is_faulty in zip(answers, (True, False), strict=True):
        saved["probes"][probe] = answer
        host.write("/mnt/saved", json.dumps(saved))
        assert (fault in findings(host, "--host /mnt/saved")) == is_faulty


@pytest.mark.root
def test_of_the_kernels_log_a_snapshot_keeps_only_the_xids(host):
    host.write("/dev/kmsg", "4,1,1,-;NVRM: Xid (PCI:0000:1a:00): 94, pid=7, name=secret, Contained\n6,2,2,-;secret\n")
    assert "94" in findings(host)["gpu-hardware-error"]["evidence"][0]
    assert "secret" not in host.run("gpuden snapshot").out


def test_every_fault_has_a_case_and_the_manual_is_current(anywhere):
    manual = anywhere.run("gpuden explain --all").out
    tested = {*CASES, *RECORDED, *ONLY_IN_LOGS, "container-lost-gpu", "locked-out-by-guard"}  # that one is in tests/vm
    assert {line[3:] for line in manual.splitlines() if line.startswith("## ")} == tested
    assert manual == (Path(__file__).parents[2] / "docs/faults.md").read_text(), (
        "run: gpuden explain --all >docs/faults.md"
    )


@pytest.mark.parametrize("gpus", [0, 4])
def test_a_healthy_host_gets_one_calm_screen(make_host, gpus):
    host = make_host(gpus, cpus=CPUS)
    for command in ("gpuden doctor", "gpuden run gpuden doctor"):
        result = host.run(command, umask=0o022)
        assert result.returncode == 0 and "Nothing is wrong" in result.out, result.out
        assert len(result.out.splitlines()) <= 24 and max(map(len, result.out.splitlines())) <= 80
    assert list(host.path("/tmp").iterdir()) == []


def test_a_check_that_fails_does_not_stop_the_others(host):
    host.write("/etc/X11/xorg.conf", b"\0binary")
    host.write("/etc/gpuden.toml", "exlude = []")
    assert {"check-skipped", "bad-settings", "no-device-visible"} <= findings(host, env={CVD: "9"}).keys()


def test_a_snapshot_names_nobody_and_replays_elsewhere(host, make_host):
    host.write(
        "/proc/driver/nvidia/version", "NVRM version: Open Kernel Module 580.82.07 Release Build (builder@farm)\n"
    )
    host.write("/etc/X11/xorg.conf", "# made by user1 on node1\n")
    host.write("/etc/gpuden.toml", "exclude = [2]")
    env = SLURM | {
        "SLURM_JOB_GPUS": "1,2",
        "HOME": "/home/user1",
        "TMPDIR": "/scratch/user1/12.node1",
        "TOKEN": "secret",
    }
    text = host.run("gpuden snapshot", env=env, user=ALICE).out
    assert not [word for word in ("user1", "node1", "builder", "secret") if word in text]
    laptop = make_host(0)
    laptop.write("/mnt/saved", "\ufeff" + text.replace("\n", "\r\n"))
    assert laptop.run("gpuden status --json --host /mnt/saved").json["gpus"] == host.status()["gpus"]
    assert laptop.run("gpuden run --dry-run --json --host /mnt/saved").json["gpus"] == [1]
    assert laptop.run("gpuden run --host /mnt/saved true").returncode == 125


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("{", "not a snapshot"),
        ("[]", "not a snapshot"),
        ('{"gpuden_snapshot": 2}', "version 2"),
        ("[" * 99999, "nested"),
        ('{"gpuden_snapshot": 1, "files": 3}', "not a snapshot"),
    ],
    ids=range(5),
)
def test_a_bad_snapshot_is_refused(host, text, reason):
    host.write("/mnt/saved", text)
    result = host.run("gpuden status --host /mnt/saved")
    assert result.returncode == 1 and reason in result.err
