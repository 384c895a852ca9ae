"""GPU 0 is divided into the instances 2, 3 and 4. GPU 1 is whole."""

import pytest
from pretend import BOB, Card
from test_grants import CONDOR, CVD, SLURM, in_every_way


@pytest.fixture
def host(make_host):
    return make_host([Card(instances=3), Card()])


@pytest.mark.parametrize("fence", ["require", "off"])
def test_instances_are_leased_one_by_one_after_whole_cards(host, fence):
    assert [host.running(f"--fence {fence}").got for _ in range(4)] == [[1], [2], [3], [4]]
    assert host.run("gpuden run --no-wait true", user=BOB).returncode == 75


def test_the_parent_is_never_leased_whole(host):
    assert "divided into the MIG instances 2,3,4" in host.run("gpuden run -G 0 true").err
    assert "cannot work together" in host.run("gpuden run -g 2 true").err
    gpus = host.status()["gpus"]
    assert [(gpu["state"], gpu["parent"]) for gpu in gpus[:3]] == [("unavailable", None), ("free", None), ("free", 0)]
    assert gpus[2]["memory_total_bytes"] == 5 << 30


def test_the_fence_hides_the_other_instances(host):
    assert host.run(f"gpuden run -G 4 env {CVD}=0 which-gpus").gpus == [4]
    assert host.run(f"gpuden run -G 4 env {CVD}={host.cards[3].uuid} which-gpus").gpus == []


def test_choosing_an_instance(host):
    assert host.gpus("--model 1g.5gb") == [2]
    assert host.gpus(f"-G {host.cards[3].uuid[:12]}") == [3]
    assert host.gpus(env={CVD: host.cards[4].uuid}) == [4]
    assert host.gpus(env={CVD: f"MIG-{host.cards[0].uuid}/8/0"}) == [3]
    host.change(2, computing="4711")
    assert host.gpus("--model MIG") == [3]


def test_excluding_a_card_excludes_its_instances(host):
    host.write("/etc/gpuden.toml", 'exclude = ["0"]')
    assert host.states() == ["unavailable", "free", "excluded", "excluded", "excluded"]


def test_a_granted_instance_is_never_widened(host):
    uuid = host.cards[3].uuid
    assert in_every_way(host, SLURM | {"SLURM_JOB_GPUS": "1", CVD: uuid}) == [3]
    assert in_every_way(host, CONDOR | {"_CONDOR_AssignedGPUs": uuid}) == [3]


def test_slurm_counts_instances_in_place_of_their_card(host):
    host.write("/etc/slurm/gres.conf", "AutoDetect=nvml\n")
    assert in_every_way(host, SLURM | {"SLURM_JOB_GPUS": "3", CVD: "3"}) == [1]


def test_without_nvml_the_card_is_left_alone_and_the_reason_given(make_host):
    assert "MIG mode, and NVML" in make_host([Card(instances=2)], nvml="absent").run("gpuden run true").err


def test_the_self_test_tries_each_instance(host):
    assert host.run("gpuden doctor --probe --json").out.count("sees exactly") == 20
