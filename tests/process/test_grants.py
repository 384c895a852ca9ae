"""Grants, from the variables and files that each scheduler gives a job."""

from pathlib import Path

import pytest
from pretend import ALICE, BOB, Card

SLURM = {"SLURM_JOB_ID": "12", "SLURMD_NODENAME": "node1"}
TORQUE = {
    "PBS_VERSION": "TORQUE-master",
    "PBS_JOBID": "0.node1",
    "PBS_GPUFILE": "/mnt/aux//0.node1gpu",
    "PBS_NODEFILE": "/mnt/aux/0.node1",
}
PBS = {
    "PBS_JOBID": "16.node1",
    "PBS_JOBCOOKIE": "0" * 32,
    "PBS_JOBDIR": "/home",
    "NCPUS": "1",
    "PBS_NODEFILE": "/mnt/aux/16.node1",
}
CONDOR = {"_CONDOR_SLOT": "slot1_3", "_CONDOR_SCRATCH_DIR": "/var/tmp", "_CONDOR_MACHINE_AD": "/mnt/machine.ad"}
SGE = {"JOB_ID": "7", "SGE_JOB_SPOOL_DIR": "/mnt/spool", "SGE_TASK_ID": "undefined", "QUEUE": "all.q"}
LSF = {"LSB_JOBID": "88", "LSB_JOBINDEX": "0", "LSB_MCPU_HOSTS": "node10 8 node1 1"}
FLUX = {"FLUX_JOB_ID": "ƒ2Xy"}
CVD = "CUDA_VISIBLE_DEVICES"


def in_every_way(host, env):
    """The GPUs that a job ends up with, which `run`, `env` and one after the other must agree on."""
    script = 'gpuden run which-gpus; eval "$(gpuden env)"; which-gpus; gpuden run --fence off which-gpus'
    job = host.sh(script, env=env)
    assert len(job.out.split()) == 3 and len(set(job.out.split())) == 1, job.out + job.err
    return [int(index) for index in job.out.split()[0].strip("[]").split(",") if index]


def refusal(host, env):
    job = host.run("gpuden run which-gpus", env=env)
    assert (job.returncode, job.out) == (125, "")
    assert host.sh('eval "$(gpuden env)" || which-gpus', env=env).gpus == []
    return job.err


def confine(host, *kept):
    for index, card in enumerate(host.cards):
        if index not in kept:
            host.path(f"/dev/nvidia{card.minor}").unlink()


def program(host, name, output, code=0):
    host.write(f"/mnt/bin/{name}", f"#!/bin/sh\ncat <<'END'\n{output}\nEND\nexit {code}\n", 0o755)


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        (SLURM | {"SLURM_JOB_GPUS": "0,3", CVD: "0,3"}, [0, 3]),
        (SLURM | {"SLURM_JOB_GPUS": "0,3", "SLURM_STEP_ID": "0", "SLURM_STEP_GPUS": "1", CVD: "1"}, [1]),
        (CONDOR | {"_CONDOR_AssignedGPUs": "CUDA0, CUDA2", CVD: "CUDA0,CUDA2"}, [0, 2]),
        (CONDOR | {"_CONDOR_AssignedGPUs": "CUDA1,CUDA1", CVD: "1,1"}, [3]),
        (SGE | {"SGE_HGR_gpu": "gpu3 gpu1", "SGE_HGR_gpu_mem": "8.000000G", CVD: "0"}, [1, 3]),
        (SGE | {"SGE_HGR_NVIDIA_GPUS": "0"}, [0]),
        (LSF | {CVD: "1,0", "CUDA_VISIBLE_DEVICES_ORIG": "1,0"}, [0, 1]),
        (LSF | {CVD + "1": "1", CVD + "2": "2"}, [1, 2]),
        (FLUX | {CVD: "1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, [1]),
        ({"FLUX_URI": "local:///mnt/x", "FLUX_ENCLOSING_ID": "f1", CVD: "0,1"}, [0, 1]),
        ({"PBS_VERSION": "TORQUE-6.1", "PBS_JOBID": "1.head", "PBS_NODENUM": "1", CVD: "1,0"}, [0, 1]),
    ],
)
def test_these_gpus(host, env, expected):
    assert in_every_way(host, env) == expected


def test_grants_by_uuid(host):
    first, second = host.cards[1].uuid, host.cards[2].uuid
    short = f"{first[:12]},{second[:12]}"
    assert in_every_way(host, CONDOR | {"_CONDOR_AssignedGPUs": short, CVD: short}) == [1, 2]
    assert in_every_way(host, SLURM | {"SLURM_JOB_GPUS": "0", CVD: second}) == [2]
    assert in_every_way(host, PBS | {CVD: f"{first},{second}", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}) == [1, 2]


@pytest.mark.parametrize(
    "env",
    [
        SLURM,
        SLURM | {CVD: "NoDevFiles"},
        SLURM | {CVD: "0"},
        SLURM | {"SLURM_JOB_GPUS": "0,1", "SLURM_STEP_ID": "2"},
        TORQUE | {CVD: "0,1"},
        PBS | {CVD: ""},
        CONDOR | {"_CONDOR_AssignedGPUs": "10000", CVD: "10000"},
        {"_CONDOR_SLOT": "1", CVD: "10000"},
        LSF,
        FLUX | {CVD: "-1"},
    ],
)
def test_no_gpus_in_every_spelling(host, env):
    assert in_every_way(host, env) == []
    refused = host.run("gpuden run -g 1 true", env=env)
    assert refused.returncode == 125 and "was given none" in refused.err


@pytest.mark.parametrize(
    ("env", "quoted"),
    [
        (SLURM | {"SLURM_JOB_GPUS": "1,9"}, "SLURM_JOB_GPUS=1,9"),
        (SLURM | {CVD: "MIG-d5385a41"}, "MIG-d5385a41"),
        (CONDOR | {"_CONDOR_AssignedGPUs": "GPU-ffffffff"}, "GPU-ffffffff"),
        (SGE | {"SGE_HGR_gpu": "left"}, "SGE_HGR_gpu='left'"),
        (LSF | {CVD: "0,x"}, "'0,x'"),
        (FLUX | {CVD: "4"}, "'4'"),
    ],
)
def test_a_grant_that_cannot_be_resolved_is_quoted(host, env, quoted):
    assert quoted in refusal(host, env)


def test_a_granted_gpu_that_cannot_be_opened_is_not_swapped_for_another(make_host):
    host = make_host([Card(), Card(mode=0)])
    assert "you may not open" in refusal(host, SLURM | {"SLURM_JOB_GPUS": "1", CVD: "1"})


def test_runs_divide_the_grant_and_queue_for_it(host):
    env = SLURM | {"SLURM_JOB_GPUS": "1,3", CVD: "1,3"}
    first, second = host.running("-g 1", env=env), host.running("-g 1", env=env)
    assert (first.got, second.got) == ([1], [3])
    third = host.queued("-g 1", env=env)
    first.finish()
    assert third.started() == [1]
    assert host.run("gpuden run -G 0 true", env=env).returncode == 125


def test_runs_outside_the_scheduler_keep_off_a_granted_gpu_but_cannot_block_it(host):
    host.start("gpuden run -G 1 sh -c 'echo; exec cat'", user=BOB).line()
    host.change(0, computing="1")
    assert host.running("--no-wait", env=SLURM | {"SLURM_JOB_GPUS": "0,1,2"}).got == [0, 1, 2]
    assert host.states() == ["leased", "leased", "leased", "free"]
    assert len(host.status()["jobs"]) == 2
    assert host.gpus(user=BOB) == [3]


def test_the_scripts_own_mask_narrows_a_slurm_grant(host):
    assert host.gpus(env=SLURM | {"SLURM_JOB_GPUS": "1,3", CVD: "3", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}) == [3]


@pytest.mark.parametrize(
    ("gres", "expected"),
    [
        ("Name=gpu File=/dev/nvidia[0-3]", [3]),
        (
            "NodeName=node[2-9] Name=gpu File=/dev/nvidia0\nnodename=x,node[1,10] NAME=gpu File=/dev/nvidia[2-3] # two",
            [1],
        ),
        ("AutoDetect=nvml\nName=gpu File=/dev/nvidia[0-3]", [0]),
        ("AutoDetect=nvidia", [3]),
        ("Name=gpu Type=b File=/dev/nvidia[0-1]\nInclude more.conf", [2]),
    ],
    ids=["files", "per-node", "nvml", "by-name", "types"],
)
def test_slurms_numbers_follow_gres_conf(host, gres, expected):
    host.write("/etc/slurm/gres.conf", gres)
    host.write("/etc/slurm/more.conf", "Name=gpu Type=a \\\n File=/dev/nvidia3")
    host.write("/etc/slurm/slurm.conf", "NodeName=node[1-2] Gres=gpu:a:1,gpu:b:2")
    assert host.gpus(env=SLURM | {"SLURM_JOB_GPUS": "0", CVD: "0"}) == expected


@pytest.mark.parametrize(
    "env",
    [
        SLURM | {"SLURM_JOB_GPUS": "2,3", CVD: "0,1"},
        SLURM | {"SLURM_JOB_GPUS": "2,3", CVD: "2,3"},
        LSF | {CVD: "0,1", "CUDA_VISIBLE_DEVICES_ORIG": "2,3"},
        SGE | {"SGE_HGR_gpu": "2 3"},
    ],
    ids=["cgroup", "container", "lsf", "sge"],
)
def test_a_job_that_is_confined_to_its_devices(host, env):
    confine(host, 2, 3)
    assert in_every_way(host, env) == [2, 3]


def test_a_pods_devices_are_its_grant_and_another_container_is_a_small_host(host):
    confine(host, 1, 2)
    assert in_every_way(host, {"KUBERNETES_SERVICE_HOST": "api", "NVIDIA_VISIBLE_DEVICES": "void"}) == [1, 2]
    host.write("/run/.containerenv", "")
    assert [host.running().got for _ in range(2)] == [[1], [2]]


def test_a_container_without_gpus_runs_without(host):
    confine(host)
    host.write("/run/.containerenv", "")
    assert host.gpus() == []


@pytest.mark.parametrize(
    "text",
    [
        "node1-gpu3\nnode10-gpu0\nnode1-gpu1\n",
        "\ufeffNODE1.example.org-gpu1\r\n\r\n  node1-gpu3 \r\nnode1-gpu3\r\nnode1-gpu-2-gpu0",
    ],
    ids=["clean", "untidy"],
)
def test_the_gpu_file_counts_for_this_host_only_and_outranks_the_mask(host, text):
    host.write("/mnt/aux/0.node1gpu", text)
    assert in_every_way(host, TORQUE | {CVD: "3,2,1"}) == [1, 3]


def test_a_gpu_file_without_this_host(host):
    host.write("/mnt/aux/0.node1gpu", "node10-gpu0\n")
    assert "node10-gpu0" in refusal(host, TORQUE)
    host.write("/mnt/aux/0.node1", "node1\nnode10\n")
    assert in_every_way(host, TORQUE) == []


@pytest.mark.parametrize(
    ("text", "mode", "quoted"), [("node1:gpu0", 0o644, "node1:gpu0"), ("node1-gpu0", 0, "Permission denied")]
)
def test_an_unreadable_gpu_file(host, text, mode, quoted):
    host.write("/mnt/aux/0.node1gpu", text, mode)
    assert quoted in refusal(host, TORQUE)


def test_when_nothing_is_said_the_hosts_ledger_decides(host):
    host.running("-G 0", user=BOB)
    assert host.running(env=PBS).got == [1]
    stale = host.run("gpuden run which-gpus", env=SGE | {CVD: "7,8"})
    assert stale.gpus == [2] and "ignoring CUDA_VISIBLE_DEVICES='7,8'" in stale.err
    refused = host.sh('eval "$(gpuden env)" || which-gpus', env=PBS)
    assert refused.gpus == [] and "gpuden run" in refused.err


def test_a_count_is_the_default_and_the_most(host):
    host.write("/mnt/machine.ad", "Cpus = 1\nGPUs = 2\n")
    for env in (SGE | {"SGE_HGR_gpu": "2.000000"}, CONDOR | {"_CONDOR_AssignedGPUs": "10000", CVD: "10000"}):
        assert len(host.gpus(env=env)) == 2
        assert "was given 2" in host.run("gpuden run -g 3 true", env=env).err


@pytest.mark.parametrize(
    ("vnodes", "expected"),
    [
        ("(node1[1]:ngpus=1:ncpus=4+node1[0]:ncpus=2)", [1]),
        ("(node1[0]:ncpus=3:ngpus=1:mem=102400kb)+(node1[3]:ncpus=3:ngpu\n\ts=1)+(node10[1]:ngpus=1)", [0, 3]),
        ("(node1[2]:ncpus=1:ngpus=1)+(node1)+(node1[1])", [2]),
        ("(node1[0]:ncpus=1)", []),
    ],
    ids=["spill-over", "folded", "exclhost", "cpu-only"],
)
def test_pbs_vnodes_without_a_hook(host, vnodes, expected):
    program(host, "qstat", f"Job Id: 16.node1\n    exec_vnode = {vnodes}\n    queue = workq")
    describe = """printf '%s\\n     resources_available.gpu_id = gpu%s\\n     resources_available.ngpus = 1\\n' "$2" """
    host.write("/mnt/bin/pbsnodes", f"#!/bin/sh\n{describe} $(echo $2 | cut -d[ -f2 | tr -d ])\n", 0o755)
    assert in_every_way(host, PBS | {CVD: "7,8"}) == expected


def test_a_count_that_pbs_has_not_assigned_comes_from_the_jobs_vnode(host):
    program(host, "qstat", "    exec_vnode = (node1[1]:ncpus=1)\n    Resource_List.select = 1:ngpus=1")
    program(host, "pbsnodes", "node1[1]\n     resources_available.gpu_id = gpu1\n     resources_available.ngpus = 1")
    assert host.gpus(env=PBS) == [1]


def test_qstat_is_found_outside_the_jobs_path_or_missed_aloud(host):
    assert "there is no qstat" in host.run("gpuden run true", env=PBS).err
    host.write("/etc/pbs.conf", "PBS_SERVER=head\nPBS_EXEC=/mnt/pbs\n")
    host.write("/mnt/pbs/bin/qstat", "#!/bin/sh\necho '    exec_vnode = (node1:ngpus=2)'\n", 0o755)
    assert len(host.gpus(env=PBS)) == 2


def test_a_server_that_does_not_answer_is_no_licence(host):
    program(host, "qstat", "cannot connect to server", code=1)
    assert "cannot connect to server" in refusal(host, PBS)


def test_queue_rules_work_under_every_scheduler_that_names_its_queue(host):
    host.write("/etc/gpuden.toml", '[queue.gpuq]\ngpus = ["A100"]\n[queue."cpu.q"]\ngpus = []\n')
    host.write("/home/.config/gpuden/config.toml", '[queue."cpu.q"]\ngpus = [0]\n')
    host.write("/mnt/aux/0.node1gpu", "node1-gpu1\nnode1-gpu2\n")
    for env, variable in (
        (PBS, "PBS_QUEUE"),
        (TORQUE, "PBS_QUEUE"),
        (SGE, "QUEUE"),
        (LSF | {CVD: "1,2"}, "LSB_QUEUE"),
        (SLURM | {"SLURM_JOB_GPUS": "1,2"}, "SLURM_JOB_PARTITION"),
    ):
        assert host.gpus(env=env | {variable: "gpuq"}) == [2]
        assert in_every_way(host, env | {variable: "cpu.q"}) == []


def test_a_queue_name_with_a_dot_is_explained(host):
    host.write("/etc/gpuden.toml", "[queue.all.q]\ngpus = []\n")
    assert '[queue."all.q"]' in host.run("gpuden run true").err


def test_scenario_opencl_a_static_slot_means_a_gpu_and_a_mask_wins(host):
    assert host.gpus(env={"_CONDOR_SLOT": "3"}) == [2]
    assert host.gpus(env={"_CONDOR_SLOT": "slot3_2"}) == [0]
    host.running("-G 1", user=BOB)
    assert host.gpus(env={"_CONDOR_SLOT": "slot2"}) == [0]
    host.write("/etc/gpuden.toml", "[condor]\nslot_is_gpu = true\n")
    assert in_every_way(host, {"_CONDOR_SLOT": "slot2"}) == [1]
    assert in_every_way(host, {"_CONDOR_SLOT": "slot2", CVD: "0"}) == [2]
    assert "_CONDOR_SLOT=slot5" in refusal(host, {"_CONDOR_SLOT": "slot5"})


def test_an_allocation_on_a_login_node_is_no_job(host):
    assert host.gpus(env={"SLURM_JOB_ID": "12"}) == [0]


BOTH = SLURM | {"SLURM_JOB_GPUS": "0"} | TORQUE


def under(host, daemon, command, **how):
    host.write(f"/mnt/daemons/{daemon}", Path("/bin/sh").read_bytes(), 0o755)
    return host.run([f"/mnt/daemons/{daemon}", "-c", f"{command}; exit"], **how)


def test_stale_variables_lose_to_ancestry_then_to_local_evidence(host):
    host.write("/mnt/aux/0.node1gpu", "node1-gpu3\n")
    assert under(host, "slurmstepd", "gpuden run which-gpus", env=BOTH).gpus == [0]
    assert under(host, "pbs_mom", "gpuden run which-gpus", env=BOTH).gpus == [3]
    assert host.gpus(env=BOTH) == [3]
    host.path("/mnt/aux/0.node1gpu").unlink()
    assert host.gpus(env=BOTH) == [0]
    assert "cannot tell whether" in refusal(host, BOTH | {"SLURMD_NODENAME": "elsewhere"})


def test_a_glidein_wins_over_the_job_that_it_runs_in(host):
    host.write("/mnt/aux/0.node1gpu", "node1-gpu2\nnode1-gpu3\n")
    assert host.gpus(env=TORQUE | CONDOR | {"_CONDOR_AssignedGPUs": host.cards[3].uuid[:12]}) == [3]


def test_a_cleared_environment_does_not_escape_the_grant(host):
    inner = "sh -c 'env -i PATH=/mnt/bin ASAN_OPTIONS=detect_leaks=0 gpuden run which-gpus; exit'"
    assert under(host, "slurmstepd", inner, env=SLURM | {"SLURM_JOB_GPUS": "3"}).gpus == [3]


def test_a_job_submitted_from_inside_a_run_is_not_part_of_it(host):
    host.running("-G 0")
    carried = {"GPUDEN_JOB": host.status()["jobs"][0]["id"]}
    assert host.gpus(env=SLURM | {"SLURM_JOB_GPUS": "3"} | carried) == [3]


@pytest.mark.two_cpus
def test_the_granted_cpus_set_the_threads(host):
    host.write("/mnt/aux/0.node1", "node1\nnode10\nnode10\n")
    host.write("/mnt/machine.ad", "CPUS = 1\n")
    host.write("/mnt/hostfile", "node10 4 all.q@node10 UNDEFINED\nnode1.example.org 1 all.q@node1 UNDEFINED\n")
    step = {"SLURM_CPUS_ON_NODE": "3", "SLURM_STEP_TASKS_PER_NODE": "1(x2),3", "SLURM_NODEID": "2"}
    for env in (TORQUE, PBS, CONDOR, LSF, SGE | {"NSLOTS": "5", "PE_HOSTFILE": "/mnt/hostfile"}, SLURM | step):
        assert host.run("gpuden run printenv OMP_NUM_THREADS", env=env | {"OMP_NUM_THREADS": "32"}).out == "1\n", env
    assert "was given 1" in host.run("gpuden run -c 2 true", env=PBS).err


def test_the_temp_folder_is_in_the_schedulers_scratch(host):
    assert host.run("gpuden run printenv TMPDIR", env=CONDOR).out.startswith("/var/tmp/gpuden-")


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        ("dash", 'eval "$(gpuden env)"'),
        ("tcsh -f", 'eval "`gpuden env --shell csh`"'),
        ("fish -N", "gpuden env --shell fish | source"),
    ],
    ids=["sh", "csh", "fish"],
)
def test_env_keeps_any_value_text_and_fails_closed(host, shell, script):
    hostile = "/tmp/a  b'; touch /tmp/ran; \"$(id)\" `id` !! \\' * é\\"
    argv = [*shell.split(), "-c", f"{script}; printenv TMPDIR; which-gpus"]
    granted = FLUX | {CVD: "1", "FLUX_JOB_TMPDIR": hostile, "LANG": "C.UTF-8"}
    assert host.run(argv, env=granted).out == f"{hostile}\n[1]\n"
    assert not host.path("/tmp/ran").exists()
    assert host.run(argv).out == "[]\n"


def test_env_as_json_for_slurm_and_with_bad_usage(host):
    env = SLURM | {"SLURM_JOB_GPUS": "3"}
    assert host.run("gpuden env --json", env=env).json["environment"]["GPUDEN_GPUS"] == "3"
    assert "export GPUDEN_GPUS=3\n" in host.run("gpuden env --shell slurm", env=env).out
    assert host.sh('eval "$(gpuden env --typo)"; which-gpus', env=env).gpus == []
    broken = host.run("gpuden env --shell slurm", env=FLUX | {CVD: "1", "FLUX_JOB_TMPDIR": "/a\nexport B=c"})
    assert broken.returncode == 1 and "B=c" not in broken.out


def test_env_inside_a_run_gives_its_lease(host):
    assert host.run(
        "gpuden run -G 3 --fence off env -u " + CVD + """ sh -c 'eval "$(gpuden env)"; which-gpus'"""
    ).gpus == [3]


def ranks(host, size, options="", env=None, user=ALICE):
    launch = {"LOCAL_WORLD_SIZE": str(size), "MASTER_PORT": str(len(host.processes))} | (env or {})
    command = f"gpuden run --per-rank {options} sh -c 'which-gpus; echo $OMP_NUM_THREADS; exec cat'"
    return [host.start(command, env=launch | {"LOCAL_RANK": str(rank)}, user=user) for rank in range(size)]


def test_more_ranks_than_gpus_share_the_grant_evenly(host):
    team = ranks(host, 5, env=SLURM | {"SLURM_JOB_GPUS": "1,3", "SLURM_LOCALID": "0", "SLURM_CPUS_ON_NODE": "5"})
    assert [(rank.started(), rank.line()) for rank in team] == [
        ([1], "1"),
        ([3], "1"),
        ([1], "1"),
        ([3], "1"),
        ([1], "1"),
    ]


def test_ranks_outside_a_job_lease_together_until_the_last_has_ended(host):
    host.running("-G 0", user=BOB)
    team = ranks(host, 2)
    assert [rank.started() for rank in team] == [[2], [3]]
    waiter = host.queued("-G 2,3", user=BOB)
    team[0].finish()
    assert host.states() == ["leased", "free", "leased", "leased"]
    team[1].finish()
    assert waiter.started() == [2, 3]


def test_per_rank_needs_a_rank_and_cannot_fence(host):
    assert "mpirun" in host.run("gpuden run --per-rank true").err
    assert "cannot fence" in ranks(host, 1, "--fence require")[0].finish().err


def test_a_single_rank_is_not_fenced_and_is_warned_before_it_waits(host):
    rank = {"OMPI_COMM_WORLD_LOCAL_RANK": "0", "OMPI_COMM_WORLD_LOCAL_SIZE": "2"}
    assert len(host.run("gpuden run env -i /mnt/bin/which-gpus", env=rank).gpus) == 4
    host.running("-g 4")
    assert "--per-rank" in host.queued(env=rank).told
