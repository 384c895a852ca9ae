"""AMD, Intel and mixed hosts. `other-gpus` prints what every vendor's runtime shows a program."""

import pytest
from pretend import BOB, ROOT, Amd, Card, Intel
from pretend.others import KFD
from test_doctor import findings
from test_grants import CONDOR, CVD, FLUX, LSF, SLURM

ROCR, HIP, ZE = "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"


def radeons(**last):
    """Named by index. KFD's order, the render nodes' and PCI's all differ."""
    return [
        Amd("amd2", "0000:63:00.0", 129, unique_id=0xC2, hive=7),
        Amd("amd0", "0000:03:00.0", 130, unique_id=0xC0, hive=7),
        Amd("amd1", "0000:43:00.0", 128, unique_id=0xC1, hive=8, **last),
    ]


def arcs(**facts):
    return [Intel(f"arc{n}", f"0000:{0x4D + n:02x}:00.0", 141 - n, **facts) for n in range(2)]


def igpu(**facts):
    return Intel("igpu", "0000:00:02.0", 150, device="4680", **facts)


def seen(host, options="", **how):
    return host.run(f"gpuden run {options} other-gpus", **how).json


@pytest.fixture
def amd(make_host):
    return make_host(0, others=radeons())


def test_amd_jobs_get_different_gpus(amd):
    amd.running()
    amd.running()
    assert seen(amd, user=BOB) == ["amd2"]
    assert amd.states() == ["leased", "leased", "free"]


@pytest.mark.parametrize("options", ["", "--uuids", "--fence require"])
@pytest.mark.parametrize("index", range(3))
def test_amds_masks_do_not_filter_twice(amd, index, options):
    assert seen(amd, f"-G {index} {options}") == [f"amd{index}"]


def test_amd_is_not_fenced_unless_asked(amd):
    assert len(amd.run("gpuden run ls /dev/dri").out.split()) == 3
    assert amd.run("gpuden run --fence require ls /dev/dri").out.split() == ["renderD130"]


def test_xgmi_neighbours_are_taken_together_and_nested_runs_divide_them(amd):
    assert seen(amd, "-g 2") == ["amd0", "amd2"]
    assert seen(amd, "-g 2 gpuden run -G 2") == ["amd2"]


@pytest.mark.parametrize(
    ("env", "left"),
    [
        ({ROCR: "2"}, "amd1"),
        ({ROCR: "2,0", HIP: "1"}, "amd2"),
        ({CVD: "0"}, "amd2"),
        ({HIP: "2", CVD: "0"}, "amd1"),
        ({ROCR: "GPU-00000000000000C2"}, "amd2"),
        ({ROCR: "2,x,1"}, "amd1"),
        ({"GPU_DEVICE_ORDINAL": "2"}, "amd1"),
    ],
)
def test_the_callers_amd_masks_narrow(amd, env, left):
    assert seen(amd, env=env) == [left]
    assert amd.run("gpuden run -g 2 true", env=env).returncode == 125


@pytest.mark.parametrize(
    "env",
    [
        SLURM | dict.fromkeys(("SLURM_JOB_GPUS", ROCR, CVD, ZE, "GPU_DEVICE_ORDINAL"), "2"),
        SLURM | {"SLURM_JOB_GPUS": "2", ROCR: "2"},
        LSF | {ROCR: "2"},
        FLUX | {ROCR: "2", CVD: "2"},
        CONDOR | {"_CONDOR_AssignedGPUs": "GPU-00000000000000c1"},
    ],
)
def test_a_grant_of_an_amd_gpu(amd, env):
    job = amd.sh('gpuden run other-gpus; eval "$(gpuden env)"; other-gpus; gpuden run other-gpus', env=env)
    assert job.out.split() == ['["amd1"]'] * 3, job.err


def test_slurms_numbers_follow_gres_conf_which_the_inventory_writes(amd):
    lines = amd.run("gpuden site inventory slurm").out
    assert "File=/dev/dri/renderD130 Flags=amd_gpu_env" in lines
    amd.write("/etc/slurm/gres.conf", lines)
    assert seen(amd, env=SLURM | {"SLURM_JOB_GPUS": "0", ROCR: "0"}) == ["amd0"]


def test_amds_memory_load_and_outside_use(amd):
    amd.write(f"{KFD}/proc/4711/vram_1130", f"{2 << 30}\n")
    first, second, _ = amd.status()["gpus"]
    assert (first["state"], [process["memory_bytes"] for process in first["processes"]]) == ("unmanaged", [2 << 30])
    assert (second["vendor"], second["memory_total_bytes"], second["load_percent"]) == ("amd", 64 << 30, 7)
    assert seen(amd, "--min-mem 64G") == ["amd1"]


def test_partitions_are_leased_one_by_one(make_host):
    parts = [Amd(f"part{n}", f"0000:05:00.{n}", 128 + n, target=90402, unique_id=5, memory_gib=48) for n in range(4)]
    host = make_host(0, others=parts)
    host.running("-g 2")
    assert seen(host) == ["part2"]
    gpu = host.status()["gpus"][3]
    assert (gpu["model"], gpu["uuid"], gpu["load_percent"]) == ("AMD gfx942 [740f] 104CU", None, None)


def test_a_cgroup_that_closes_a_node_keeps_the_indices(amd):
    for path in (f"{KFD}/topology/nodes/10/properties", "/dev/dri/renderD130"):
        amd.path(path).unlink()
    assert amd.states() == ["unavailable", "free", "free"]
    assert seen(amd, "-G 1") == ["amd1"]
    assert seen(amd, env=SLURM | {"SLURM_JOB_GPUS": "0,2", ROCR: "0,1"}) == amd.run("other-gpus").json


def test_one_forbidden_node_stops_rocm_and_the_error_says_so(make_host):
    host = make_host(0, others=radeons(mode=0))
    assert host.run("other-gpus").json == []
    assert "ROCm starts on no GPU" in host.run("gpuden run true").err
    assert findings(host)["device-node-permission"]["severity"] == "error"


def test_doctor_on_an_amd_host(amd):
    assert amd.run("gpuden doctor").returncode == 0
    assert "no-device-visible" in findings(amd, env={ROCR: "7"})
    assert "unassigned-gpu-use" in findings(amd, env=SLURM | {"SLURM_JOB_GPUS": "1"})


@pytest.mark.parametrize("fence", ["require", "off"])
@pytest.mark.parametrize("facts", [{}, {"device": "0bd5", "tiles": 2}])
def test_intel_cards_are_leased_whole_beside_integrated_graphics(make_host, fence, facts):
    host = make_host(0, others=[igpu(), *arcs(**facts)])
    host.running()
    assert seen(host, f"--fence {fence}") == ["arc1"]
    assert seen(host, f"--fence {fence} -G 2") == ["igpu"]
    host.running()
    assert host.run("gpuden run --no-wait true").returncode == 75


def test_the_fence_holds_an_intel_job_that_clears_its_mask(make_host):
    assert seen(make_host(0, others=arcs()), "-G 1 env ZE_AFFINITY_MASK=") == ["arc1"]


def test_the_callers_level_zero_mask(make_host):
    host = make_host(0, others=[igpu(), *arcs(device="0bd5", tiles=2)])
    assert seen(host, "-g 2", env={ZE: ""}) == ["arc0", "arc1"]
    assert seen(host, env={ZE: "1,2,3"}) == ["arc1"]
    assert seen(host, env={ZE: "1", "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"}) == ["arc1"]
    assert "ZE_AFFINITY_MASK='0'" in host.run("gpuden run true", env={ZE: "0"}).err
    assert "counts among" in host.run("gpuden run true", env={"ONEAPI_DEVICE_SELECTOR": "level_zero:1"}).err


@pytest.mark.parametrize("fence", ["auto", "off"])
def test_a_job_on_a_mixed_host_sees_one_vendor(make_host, fence):
    host = make_host(2, others=[*radeons(), igpu(), *arcs()])
    assert len(host.run("other-gpus").json) == 8
    assert [gpu["vendor"] for gpu in host.status()["gpus"]] == ["nvidia"] * 2 + ["amd"] * 3 + ["intel"] * 3
    for options, gpus in {"": ["nvidia0"], "--model amd": ["amd0"], "--model arc": ["arc0"], "-g 0": []}.items():
        assert seen(host, f"--fence {fence} {options}") == gpus
    for options in ("-g 3", "-G 1,2", "--min-mem 60G"):
        assert "another vendor" in host.run(f"gpuden run {options} true").err
    assert seen(host, env=SLURM | dict.fromkeys(("SLURM_JOB_GPUS", ROCR, CVD, ZE), "1")) == ["nvidia1"]


@pytest.mark.parametrize("integrated", [igpu(), Amd("igpu", "0000:0e:00.0", 128, target=100306)])
def test_integrated_graphics_is_never_the_default_beside_a_card(make_host, integrated):
    host = make_host(1, others=[integrated])
    assert host.gpus() == [0]
    assert not host.run("gpuden run --dry-run --json").json["fence"]
    host.write("/etc/gpuden.toml", 'exclude = ["0"]')
    assert host.run("gpuden run true").returncode == 125
    assert seen(host, "-G 1") == ["igpu"]
    assert "no driver" in make_host([Card()], driver=None, others=[integrated]).run("gpuden run true").err


def test_integrated_graphics_alone_is_leased_only_on_request(make_host):
    host = make_host(0, others=[igpu()])
    host.running()
    assert host.states() == ["free"] and seen(host, "--no-wait") == ["igpu"]
    host.running("-g 1")
    assert host.states() == ["leased"] and seen(host, "--no-wait") == ["igpu"]
    assert seen(make_host(0, others=[igpu(mode=0)])) == []


def amd_masks(host, options="", **how):
    return host.run(f"gpuden run {options} printenv {ROCR} {HIP}", **how).out.split()


def test_an_nvidia_job_gets_amds_masks_only_where_they_hide_a_card(make_host):
    """verl and some versions of Ray refuse to start when one is set."""
    assert amd_masks(make_host(2, others=[Amd("igpu", "0000:0e:00.0", 128, target=100306)])) == []
    host = make_host(2, others=radeons())
    assert amd_masks(host, "--fence off") == ["-1", "-1"]
    assert amd_masks(host, "--fence require") == []


def test_a_stray_amd_mask_is_dropped(host):
    stray = {ROCR: "0", HIP: "0"}
    assert amd_masks(host, env=stray) == amd_masks(host, "-g 0", env=stray) == []
    granted = stray | SLURM | {"SLURM_JOB_GPUS": "1"}
    for shell, script in (("sh", 'eval "$(gpuden env)"'), ("tcsh -f", 'eval "`gpuden env --shell csh`"')):
        assert host.run([*shell.split(), "-c", f"{script}; printenv {ROCR}; which-gpus"], env=granted).out == "[1]\n"
    assert host.run("gpuden env --json", env=granted).json["unset"] == [ROCR, HIP]


@pytest.mark.parametrize("index", range(2))
def test_graphics_that_level_zero_leaves_out_shifts_no_card(make_host, index):
    host = make_host(0, others=[Intel("old", "0000:00:02.0", 150, device="3e92"), *arcs()])
    assert seen(host, f"--fence off -G {index}") == [f"arc{index}"]
    assert seen(host, "--fence off", env={ZE: str(index), "ZE_ENABLE_PCI_ID_DEVICE_ORDER": "1"}) == [f"arc{index}"]


def test_a_sleeping_amd_card_is_not_woken_for_its_load(amd):
    amd.write("/sys/bus/pci/devices/0000:03:00.0/power/runtime_status", "suspended\n")
    assert [gpu["load_percent"] for gpu in amd.status()["gpus"]] == [0, 7, 7]


def test_a_snapshot_of_a_mixed_host_replays(make_host):
    host = make_host([Card(instances=2)], others=[*radeons(), igpu()])
    host.write("/mnt/host.json", host.run("gpuden snapshot").out)
    live = host.status()
    assert host.run("umount -l /sys", user=ROOT).returncode == 0
    assert host.run("gpuden status --json --host /mnt/host.json").json == live | {"host": None, "time": None}


def test_a_job_that_gets_another_vendors_gpu_is_told_of_nvidias_missing_driver(make_host):
    job = make_host([Card()], driver="nouveau", others=radeons()).run("gpuden run other-gpus")
    assert job.json == ["amd0"] and "nouveau" in job.err
