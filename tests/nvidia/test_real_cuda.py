"""Which GPUs NVIDIA's libcuda gives a job. `which-gpus` finds their indices by the UUIDs that it returns."""

import re
from pathlib import Path

import pytest
from pretend import BOB, ROOT, Card, nvidia
from test_doctor import findings
from test_grants import CONDOR, CVD, FLUX, LSF, PBS, SGE, SLURM, TORQUE, in_every_way
from test_needs import ORDINARY, check_ordinary_work
from test_pbs_hook import pbs_launch
from test_python import check_started_cuda_is_refused

pytestmark = pytest.mark.root
EACH_WAY = pytest.mark.parametrize("fence", ["landlock", "namespaces", "off"])


def test_the_libraries_are_nvidias_and_count_from_the_fastest(host):
    job = host.start("which-gpus --hold")
    assert job.started() == [2, 3, 0, 1]
    versions = "|".join(nvidia.version_in(release) for release in nvidia.RELEASES)
    assert re.search(rf"libcuda\.so\.({versions})", host.path(f"/proc/{host.inside(job.pid)}/maps").read_text())


@EACH_WAY
def test_each_gpu_and_set_of_gpus(host, fence):
    for gpus in ([0], [1], [2], [3], [0, 3], [1, 2, 3]):
        for options in ("", "--uuids"):
            assert host.gpus(f"--fence {fence} {options} -G {','.join(map(str, gpus))}") == gpus
    assert host.gpus(f"--fence {fence} -g 0") == []


def test_the_readmes_first_job_sees_only_its_card_in_nvidia_smi(host):
    host.running(user=BOB)
    job = host.run("gpuden run -- nvidia-smi -L")
    assert job.out == f"GPU 0: NVIDIA TITAN V (UUID: {host.cards[1].uuid})\n", job.err
    assert host.run("nvidia-smi -L").out.count("UUID") == 4


def test_the_readmes_daily_commands_as_they_stand_there(host):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    commands = re.findall(r"^gpuden (?:run|submit|status|jobs)\b.*", readme, re.MULTILINE)
    assert len(commands) == 4
    # As careless as code can be: it drops the mask.
    host.write("/var/tmp/train.py", "import os\nos.execve('/mnt/bin/which-gpus', ['which-gpus'], {})\n")
    host.running(user=BOB)
    env = {"XDG_STATE_HOME": "/var/tmp/state"}
    run, submit, status, jobs = (host.sh(f"cd /var/tmp; {command}", env=env) for command in commands)
    assert run.gpus == [1] and "user2" in status.out and submit.out.strip() in jobs.out
    log = host.run(f"gpuden logs -f {submit.out}", env=env).out
    assert "\n[2,3]\n" in log and "succeeded" in log


@pytest.mark.parametrize("program", ORDINARY)
def test_ordinary_work_in_a_default_job(host, program):
    check_ordinary_work(host, ORDINARY[program])


def test_a_sandbox_keeps_off_the_hosts_lease(host):
    host.running(user=BOB)
    assert host.run("bwrap --dev-bind / / --unshare-net gpuden run which-gpus").gpus == [1]


@pytest.mark.parametrize("fence", ["landlock", "namespaces"])
@pytest.mark.parametrize("user", [BOB, ROOT])
def test_a_fenced_job_that_overwrites_its_mask_keeps_to_its_gpu(host, user, fence):
    changes = {
        f"{CVD}=0": [1],
        f"{CVD}=0,1,2,3": [1],
        f"-u {CVD}": [1],
        f"{CVD}=1": [],
        f"{CVD}={host.cards[2].uuid}": [],
    }
    for change, expected in changes.items():
        assert host.gpus(f"-G 1 --fence {fence} env {change} env", user=user) == expected
    assert host.gpus(f"-G 1 --fence off env {CVD}=0 env", user=user) == [0]


@EACH_WAY
@pytest.mark.parametrize("inner", ["require", "off"])
def test_a_run_inside_a_run(host, fence, inner):
    assert host.gpus(f"-G 1,3 --fence {fence} gpuden run --fence {inner}") == [1, 3]
    assert host.gpus(f"-G 1,3 --fence {fence} gpuden run --fence {inner} -G 3") == [3]


@EACH_WAY
def test_the_callers_mask_means_what_it_means_to_cuda(host, fence):
    for env in ({CVD: "1,0"}, {CVD: "3,2"}, {CVD: "1,0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}):
        assert host.gpus(f"-g 2 --fence {fence}", env=env) == host.run("which-gpus", env=env).gpus


def test_each_schedulers_grant(host):
    host.write("/mnt/aux/0.node1gpu", "node1-gpu3\nnode1-gpu1\n")
    uuids = f"{host.cards[1].uuid},{host.cards[3].uuid}"
    for env in (
        SLURM | {"SLURM_JOB_GPUS": "1,3", CVD: "1,3"},
        TORQUE,
        PBS | {CVD: uuids},
        CONDOR | {"_CONDOR_AssignedGPUs": uuids},
        SGE | {"SGE_HGR_gpu": "gpu1 gpu3"},
        LSF | {CVD: "1,3"},
        FLUX | {CVD: "1,3", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"},
        {"KUBERNETES_SERVICE_HOST": "api", "NVIDIA_VISIBLE_DEVICES": uuids},
    ):
        assert in_every_way(host, env) == [1, 3], env
    assert in_every_way(host, SLURM | {CVD: "NoDevFiles"}) == []
    assert pbs_launch(host, "(node1[1]:ngpus=1)", ["which-gpus"]).finish().gpus == [1]


@EACH_WAY
@pytest.mark.parametrize(("modify", "state"), [(0, "unavailable"), (1, "free")])
def test_a_locked_device_file_which_the_libraries_unlock_where_they_may(make_real_host, fence, modify, state):
    host = make_real_host([Card(mode=0), Card(), Card()])
    parameters = host.path("/proc/driver/nvidia/params")
    parameters.write_text(parameters.read_text().replace("ModifyDeviceFiles: 1", f"ModifyDeviceFiles: {modify}"))
    assert host.gpus(f"-G 1 --fence {fence}") == [1]
    assert host.states()[0] == state


@EACH_WAY
def test_a_gpu_that_has_failed_to_start(make_real_host, fence):
    host = make_real_host([Card(fails_to_start=1), Card(), Card()])
    assert host.run("which-gpus").gpus == [1, 2]
    assert [host.gpus(f"--fence {fence} {options}") for options in ("", "-G 1", "-G 2")] == [[1], [1], [2]]
    assert in_every_way(host, SLURM | {"SLURM_JOB_GPUS": "1"}) == [1]
    assert host.states() == ["unavailable", "free", "free"] and "gpu-failed-to-start" in findings(host)


@EACH_WAY
@pytest.mark.parametrize("user", [BOB, ROOT])
def test_device_files_that_the_libraries_make_on_first_use(host, fence, user):
    for card in host.cards[:2]:
        host.path(f"/dev/nvidia{card.minor}").unlink()
    assert host.gpus(f"-G 2 --fence {fence}", user=user) == [2]


def test_a_cold_host(make_real_host):
    job = make_real_host([Card(start_ms=4500, computing="1"), Card()]).run("gpuden run which-gpus")
    assert job.gpus == [1] and "nvidia-persistenced" in job.err


def test_the_probe_finds_each_card_and_owns_up_that_no_kernel_ran(make_real_host):
    host = make_real_host(2)
    report = findings(host, "--probe")["self-test"]
    for card in host.cards:
        assert sum(f"sees exactly {card.uuid}" in line and "no kernel ran" in line for line in report["evidence"]) == 5


def test_a_python_lease_is_refused_once_the_real_library_has_started(host):
    check_started_cuda_is_refused(host)
