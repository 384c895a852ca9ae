"""A launch always asks the driver, and has it start as few GPUs as it can."""

import pytest
from pretend import Card

COLD, WARM = "??.??.??.??.??", "92.00.19.00.01"


def started(host):
    """The GPUs that NVML has opened at each of its starts."""
    lines = host.path("/mnt/cards/started").read_text().splitlines()
    return [[int(rank) for rank in line.split()] for line in lines]


@pytest.mark.parametrize("fence", ["auto", "off"])
@pytest.mark.parametrize(
    "trouble",
    [{"mig": "1"}, {"compute_mode": 2}, {"drawing": "1", "process_mib": 4000}, {"fails_to_start": 1}],
    ids=["MIG without an instance", "prohibited", "a renderer's", "broken"],
)
def test_a_card_that_only_the_driver_knows_to_be_unfit(make_host, trouble, fence):
    host = make_host([Card(bios=WARM, **trouble), Card(bios=WARM)])
    host.write("/sys/module/nvidia_uvm/refcnt", "0\n")  # as far as the kernel's files go, both are idle
    assert host.run(f"gpuden run --fence {fence} printenv GPUDEN_GPUS").out == "1\n"


@pytest.mark.parametrize("kernel", ["", "refuse landlock", "refuse unshare"])
def test_nvml_opens_only_the_gpu_to_be_taken(make_host, kernel):
    host = make_host([Card(bios=COLD) for _ in range(3)])
    assert host.run(f"{kernel} gpuden run -G 1 which-gpus").gpus == [1] and started(host) == [[1]]


def test_if_that_one_is_busy_it_looks_at_all(make_host):
    host = make_host([Card(computing="1"), Card(computing="1"), Card()])
    assert host.gpus() == [2] and started(host) == [[0], [0, 1, 2]]


@pytest.mark.parametrize(
    ("command", "first"),
    [("gpuden run --fence off", ""), ("refuse landlock refuse unshare gpuden run", ""), ("gpuden run", "ffmpeg;")],
)
def test_without_a_fence_a_cold_host_is_counted_by_nvml(make_host, command, first):
    host = make_host([Card(bios=COLD, fails_to_start=1), Card(bios=COLD), Card(bios=COLD)])
    job = host.run(f"{command} -G 1 sh -c '{first} which-gpus; echo $CUDA_VISIBLE_DEVICES'")
    assert job.out == "[1]\n0\n", job.err
