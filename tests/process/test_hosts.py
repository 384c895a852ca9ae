"""Hosts that are not a plain server with a warm driver."""

import os

import pytest
from pretend import ROOT, Card
from test_doctor import findings, start_daemon


def state_with(make_host, name, settings="", **facts):
    """What gpuden makes of a GPU on which a program of this name computes."""
    host = make_host([Card(**facts)])
    host.write("/etc/gpuden.d/site.toml", settings)
    pid = host.inside(start_daemon(host, name).pid)
    host.change(0, computing=pid, drawing=pid if facts.get("drawing") else "")
    (state,) = host.states()
    assert host.run("gpuden run --no-wait true").returncode == (0 if state == "free" else 75)
    return state


@pytest.mark.parametrize(
    ("name", "facts", "state"),
    [
        ("chrome", {"drawing": "yes", "display": 1}, "free"),
        ("some-editor", {"drawing": "yes", "display": 1}, "free"),
        ("gnome-remote-desktop-daemon", {}, "free"),
        ("some-game", {"drawing": "yes", "display": 1, "process_mib": 6000}, "unmanaged"),
        ("python3", {"drawing": "yes", "display": 1}, "unmanaged"),
        ("gmx", {"display": 1}, "unmanaged"),
    ],
)
def test_a_desktops_small_programs_do_not_make_a_gpu_busy(make_host, name, facts, state):
    assert state_with(make_host, name, **facts) == state


def test_the_site_names_more_such_programs(make_host):
    big = {"process_mib": 9000, "used_mib": 9100}
    assert state_with(make_host, "a-model-server-with-a-long-name", **big) == "unmanaged"
    settings = 'ignore_programs = ["/opt/bin/a-model-server-with-a-long-name"]'
    assert state_with(make_host, "a-model-server-with-a-long-name", settings, **big) == "free"


def test_a_renderer_that_only_draws_is_use(make_host):
    host = make_host(2)
    host.change(0, drawing=host.inside(start_daemon(host, "blender").pid))
    assert host.states() == ["unmanaged", "free"]


def test_a_cold_driver_is_waited_for_and_its_answer_used(make_host):
    job = make_host([Card(start_ms=4500, computing="1"), Card()]).run("gpuden run which-gpus")
    assert job.gpus == [1] and "nvidia-persistenced" in job.err


def without_procfs(host):
    assert host.sh("rm -r /proc/driver/nvidia /dev/nvidia* /sys/bus/pci", user=ROOT).returncode == 0


def test_wsl2(make_host):
    host = make_host([Card(used_mib=9000), Card()])
    without_procfs(host)
    host.write("/dev/dxg", "", 0o666)
    assert [host.start("gpuden run sh -c 'which-gpus; exec cat'").started() for _ in range(2)] == [[0], [1]]
    assert host.run("gpuden run --no-wait true").returncode == 75


def test_wsl2_without_nvml_leaves_the_gpu_visible_and_says_so(make_host):
    host = make_host(1, nvml="absent")
    without_procfs(host)
    host.write("/dev/dxg", "", 0o666)
    job = host.run("gpuden run which-gpus")
    assert job.gpus == [0] and job.err.count("WSL2") == 1


def test_jetson(make_host):
    host = make_host(0, nvml="absent")
    host.write("/dev/nvhost-gpu", "", 0o666)
    job = host.start("gpuden run sh -c 'echo $CUDA_VISIBLE_DEVICES; exec cat'")
    assert job.line() == "0" and host.states() == ["leased"]


@pytest.mark.parametrize(
    "card",
    [Card(memory_mib=12288, reserved_mib=1300), Card(model="NVIDIA GH200 480GB", used_mib=30000)],
    ids=["the driver's reserve", "page cache"],
)
def test_memory_that_no_job_holds(make_host, card):
    assert make_host([card]).states() == ["free"]


def test_a_chip_without_memory_of_its_own_has_the_hosts(make_host):
    host = make_host([Card(model="NVIDIA GB10", memory_mib=0)])
    assert host.status()["gpus"][0]["memory_total_bytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert host.gpus("--share 256M") == host.gpus("--min-mem 256M") == [0]


def test_in_a_container_memory_shows_the_other_containers_work(make_host):
    host = make_host([Card(used_mib=600), Card(used_mib=3)])
    job = host.run("unshare --pid --fork --mount-proc gpuden run printenv GPUDEN_GPUS", user=ROOT)
    assert job.out == "1\n" and "in a container" in job.err


@pytest.mark.parametrize(("facts", "is_down"), [({"fabric": 1}, True), ({"fabric": 3}, False), ({}, True)])
def test_a_board_whose_switches_have_no_device_file(make_host, facts, is_down):
    host = make_host([Card(model="NVIDIA B200", **facts) for _ in range(2)])
    assert ("fabric-manager-down" in findings(host)) == is_down


def test_a_gpu_whose_procfs_file_hangs_takes_no_other_with_it(make_host):
    host = make_host(2)
    path = f"/proc/driver/nvidia/gpus/{host.cards[0].pci}/information"
    assert host.gpus("--fence off", env={"LD_PRELOAD": "/mnt/bin/libtripwire.so", "TRIPWIRE": path}) == [1]
