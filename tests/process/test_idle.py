"""A launch starts NVML only if the kernel leaves a doubt, and then for as few GPUs as it can."""

import pytest
from pretend import ROOT, Card

UVM = "/proc/driver/nvidia-uvm/gpus"
COLD, WARM = "??.??.??.??.??", "92.00.19.00.01"


def started(host):
    """The GPUs that NVML has opened at each of its starts, since the last call."""
    lines = host.path("/mnt/cards/started").read_text().splitlines()
    host.path("/mnt/cards/started").write_text("")
    return [[int(rank) for rank in line.split()] for line in lines]


def use_cuda(host, *gpus):
    host.write("/sys/module/nvidia_uvm/refcnt", f"{2 * len(gpus)}\n")
    for gpu in gpus:
        host.write(f"{UVM}/UVM-{host.cards[gpu].uuid}/0", "")
        host.change(gpu, computing="1")


@pytest.mark.parametrize(("bios", "fence"), [(WARM, "auto"), (WARM, "off"), (COLD, "auto")])
def test_an_idle_gpu_needs_no_nvml(make_host, bios, fence):
    host = make_host([Card(bios=bios) for _ in range(3)])
    use_cuda(host)
    job = host.run(f"gpuden run --fence {fence} sh -c 'which-gpus; echo $CUDA_VISIBLE_DEVICES'")
    assert job.out == "[0]\n0\n" and len(job.err.splitlines()) == 1
    use_cuda(host, 0)
    assert host.gpus(f"--fence {fence}") == [1] and started(host) == []
    assert host.run("gpuden run -G 0 --no-wait true").returncode == 75


def test_nor_before_cuda_was_ever_used(make_host):
    host = make_host(2)
    host.write("/sys/module/nvidia/refcnt", "0\n")
    assert host.gpus() == [0] and started(host) == []


@pytest.mark.parametrize("doubt", ["silence", "an unreadable list", "a renderer", "a cold card among warm ones"])
def test_in_doubt_nvml_opens_only_the_gpu_to_be_taken(make_host, doubt):
    host = make_host([Card(bios=WARM), Card(bios=COLD if "cold" in doubt else WARM), Card(bios=WARM)])
    if doubt != "silence":
        host.write("/sys/module/nvidia_uvm/refcnt", "2\n" if "list" in doubt else "0\n")
    host.write("/sys/module/nvidia_modeset/refcnt", "3\n" if "renderer" in doubt else "1\n")
    host.write("/sys/module/nvidia_modeset/holders/nvidia_drm", "")
    assert host.gpus("-G 1") == [1] and started(host) == [[1]]


def test_if_that_one_is_busy_it_looks_at_all(make_host):
    host = make_host([Card(computing="1"), Card(computing="1"), Card()])
    assert host.gpus() == [2] and started(host) == [[0], [0, 1, 2]]


@pytest.mark.parametrize("command", ["gpuden run --fence off", "refuse unshare gpuden run"])
def test_without_a_fence_a_cold_host_is_counted_by_nvml(make_host, command):
    host = make_host([Card(bios=COLD, fails_to_start=1), Card(bios=COLD), Card(bios=COLD)])
    use_cuda(host)
    job = host.run(f"{command} -G 1 sh -c 'which-gpus; echo $CUDA_VISIBLE_DEVICES'")
    assert job.out == "[1]\n0\n", job.err


@pytest.mark.root
def test_the_probe_fails_if_the_kernel_calls_a_busy_gpu_idle(make_host):
    host = make_host(1)
    assert "the kernel does not say" in host.run("gpuden doctor --probe").out
    host.sh("mkdir -p /sys/module/nvidia_uvm; echo 0 >/sys/module/nvidia_uvm/refcnt", user=ROOT)
    probed = host.run("gpuden doctor --probe")
    assert probed.returncode == 1 and "shows it idle" in " ".join(probed.out.split())
