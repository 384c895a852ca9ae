import pytest
from pretend import Card

OLD_DRIVER = ("GPU UUID", "Device Minor", "GPU Excluded")


def test_the_pretend_host_numbers_its_gpus_in_three_ways(host):
    assert [card.minor for card in host.cards] == [1, 2, 3, 0]
    assert host.run("which-gpus").gpus == [2, 3, 0, 1]


@pytest.mark.parametrize("fence", ["require", "off"])
def test_an_index_is_the_rank_by_pci_address(host, fence):
    assert [host.gpus(f"-G {index} --fence {fence}") for index in range(4)] == [[0], [1], [2], [3]]


@pytest.mark.parametrize("fence", ["require", "off"])
def test_a_gpu_that_cannot_be_opened_is_skipped_and_shifts_the_numbers(make_host, fence):
    host = make_host([Card(mode=0), Card(), Card()])
    assert host.states() == ["unavailable", "free", "free"]
    assert host.gpus(f"--fence {fence}") == [1]
    assert host.gpus(f"-G 2 --fence {fence}") == [2]
    assert "you may not open /dev/nvidia1" in host.run("gpuden run -G 0 true").err


def test_nvml_fills_in_what_an_old_driver_leaves_out(make_host):
    host = make_host([Card(omit=OLD_DRIVER), Card(omit=(*OLD_DRIVER, "Model"))])
    assert [(gpu["uuid"], gpu["model"]) for gpu in host.status()["gpus"]] == [(c.uuid, c.model) for c in host.cards]
    assert host.gpus(f"-G {host.cards[1].uuid} --fence require") == [1]


def test_an_old_driver_without_nvml_gets_masks(make_host):
    host = make_host([Card(omit=OLD_DRIVER), Card(omit=OLD_DRIVER)], nvml="absent")
    job = host.run("gpuden run -G 1 which-gpus")
    assert job.gpus == [1]
    assert "no fence" in job.err
    assert host.status()["gpus"][1]["uuid"] is None
    assert "--uuids needs it" in host.run("gpuden run --uuids true").err
    assert host.run("gpuden run --fence require true").returncode == 125


def test_a_container_that_lists_only_its_own_gpu_keeps_the_hosts_index(make_host):
    host = make_host(3)
    for card in host.cards[:2]:
        host.path(f"/dev/nvidia{card.minor}").unlink()
        folder = host.path(f"/proc/driver/nvidia/gpus/{card.pci}")
        (folder / "information").unlink()
        folder.rmdir()
    assert host.run("gpuden run sh -c 'which-gpus; echo $GPUDEN_GPUS'").out == "[2]\n2\n"


def test_a_sandbox_without_procfs_is_listed_by_nvml(make_host):
    host = make_host(2)
    host.path("/proc/driver/nvidia").rename(host.path("/proc/driver/gone"))
    assert host.gpus("-G 1") == [1]


@pytest.mark.parametrize(
    ("fault", "reason"), [({"lost": 1}, "fallen off"), ({"mig": "1"}, "MIG"), ({"compute_mode": 2}, "Prohibited")]
)
def test_an_unusable_gpu_is_skipped(make_host, fault, reason):
    host = make_host([Card(**fault), Card()])
    assert host.gpus("--fence off") == [1]
    refused = host.run("gpuden run -g 2 true")
    assert refused.returncode == 125
    assert reason in refused.err


@pytest.mark.parametrize(("nvml", "reason"), [("hangs", "in time"), ("crashes", "crashed"), ("mismatched", "version")])
def test_a_broken_nvml_costs_only_a_notice(make_host, nvml, reason):
    job = make_host(1, nvml=nvml).run("gpuden run which-gpus")
    assert job.gpus == [0]
    assert job.err.count(reason) == 1


def test_nvml_is_asked_about_free_candidates_only(host):
    host.running("-G 2")
    host.path("/mnt/cards/asked").write_text("")
    assert host.gpus("--model a100") == [3]
    assert host.path("/mnt/cards/asked").read_text().split() == ["3"]


def test_without_gpu_hardware_the_job_runs_and_is_told(make_host):
    host = make_host(0)
    job = host.run("gpuden run sh -c 'test -d $TMPDIR && echo $OMP_NUM_THREADS'")
    assert int(job.out) >= 1
    assert "has no GPU" in job.err
    for options in ("-g 1", "-G 0", "--model A100"):
        assert host.run(f"gpuden run {options} true").returncode == 125
    assert host.status().items() >= {"schema": 1, "gpus": [], "jobs": []}.items()


@pytest.mark.parametrize(("driver", "reason"), [(None, "no driver loaded"), ("nouveau", "'nouveau'")])
def test_hardware_without_its_driver_is_refused(make_host, driver, reason):
    host = make_host(1, driver=driver)
    refused = host.run("gpuden run echo ran")
    assert (refused.returncode, refused.out) == (125, "")
    assert reason in refused.err
    assert host.run("gpuden run -g 0 true").returncode == 0


@pytest.mark.parametrize("order", [{}, {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}], ids=["fastest-first", "pci"])
@pytest.mark.parametrize("mask", ["0", "3,1", "0, 2,-1,1", "1gpu2,2x", "1,5,0", "0-2", "0,1,2,3"])
def test_the_callers_mask_means_what_it_means_to_cuda(host, mask, order):
    env = {"CUDA_VISIBLE_DEVICES": mask} | order
    seen = host.run("which-gpus", env=env).gpus
    # A mask that only lists every GPU asks for no order.
    assert host.gpus(f"-g {len(seen)}", env=env) == (sorted(seen) if mask == "0,1,2,3" else seen)
    assert host.run(f"gpuden run -g {len(seen) + 1} true", env=env).returncode == 125


@pytest.mark.parametrize("mask", ["", "-1", "NoDevFiles", "0,0", "10000", '"0"', "GPU-"])
def test_a_mask_that_hides_everything_is_not_widened(host, mask):
    refused = host.run("gpuden run true", env={"CUDA_VISIBLE_DEVICES": mask})
    assert refused.returncode == 125
    assert f"CUDA_VISIBLE_DEVICES='{mask}'" in refused.err


def test_a_mask_of_uuid_prefixes(host):
    assert host.gpus(env={"CUDA_VISIBLE_DEVICES": host.cards[1].uuid[:10]}) == [1]


def test_a_mask_whose_meaning_cannot_be_told_is_refused(host):
    host.write("/mnt/bin/libcuda.so.1", "")
    refused = host.run("gpuden run true", env={"CUDA_VISIBLE_DEVICES": "0"})
    assert refused.returncode == 125
    assert "CUDA_DEVICE_ORDER=PCI_BUS_ID" in refused.err
    assert host.run("gpuden run -g 0 true", env={"CUDA_VISIBLE_DEVICES": "0"}).returncode == 0
