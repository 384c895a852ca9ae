"""Hooks, called as each scheduler is known to call them, and inventories."""

import re
from pathlib import Path

import pytest
from pretend import wait_until
from test_grants import CONDOR, CVD, FLUX, LSF, SGE, SLURM, TORQUE

STANDINS = Path(__file__).parents[1] / "standins"


def script_job(host, script):
    """What PBS and Torque put on the standard input of a login shell."""
    host.write("/home/.profile", "PATH=/mnt/bin:$PATH; echo profile\n")
    host.write("/mnt/jobs/job.SC", script, 0o755)
    return "/mnt/jobs/job.SC\n"


@pytest.mark.parametrize("way", ["run", "env", "hook"])
def test_scenario_torque(make_host, way):
    host = make_host(2)
    line = {"run": "gpuden run ", "env": 'eval "$(gpuden env)"; ', "hook": ""}[way] + "which-gpus --work 600000"
    starter = [host.hook("torque")] if way == "hook" else []
    for gpu in (1, 0):
        host.write(f"/mnt/aux/{gpu}gpu", f"node1-gpu{gpu}\n")
        job = host.start(
            [*starter, "/bin/bash"], env=TORQUE | {"PBS_JOBID": str(gpu), "PBS_GPUFILE": f"/mnt/aux/{gpu}gpu"}
        )
        job.stdin.write(script_job(host, line).encode())
        assert way != "hook" or job.line() == "profile"
        assert job.started() == [gpu]


def test_a_hook_execs_and_leaves_the_job_its_environment_and_no_children(host):
    env = LSF | {CVD: "1", "BASH_FUNC_module%%": "() { echo module; }", "ODD.NAME": "kept"}
    script = "echo $$; module; printenv ODD.NAME; which-gpus; exec /usr/bin/python3 -c 'import os; os.wait()'"
    job = host.start([host.hook("lsf"), "bash", "-c", script], env=env)
    pid = host.inside(job.pid)
    assert job.finish().out.split() == [str(pid), "module", "kept", "[1]"]
    assert "ChildProcessError" in job.err


def test_a_job_under_a_hook_reaches_the_history(host):
    host.run([host.hook("lsf"), "true"], env=LSF | {CVD: "1"})
    wait_until(lambda: not host.residents())
    assert [(gpu["index"], gpu["jobs"]) for gpu in host.run("gpuden report --json").json["gpus"]] == [(1, 1)]


def test_a_hook_is_safe_to_run_twice(host):
    hook = host.hook("lsf")
    assert host.run([hook, hook, "true; which-gpus"], env=LSF | {CVD: "1,2"}).gpus == [1, 2]


def test_a_hook_fences_only_if_the_site_asks(host):
    command = [host.hook("lsf"), "env", f"{CVD}=0", "which-gpus"]
    assert host.run(command, env=LSF | {CVD: "3"}).gpus == [0]
    host.write("/etc/gpuden.toml", "[hook]\nfence = true\n")
    assert host.run(command, env=LSF | {CVD: "3"}).gpus == [3]
    assert host.run(command, env=LSF).gpus == []
    host.write("/home/.config/gpuden/config.toml", "[hook]\nfence = false\n")
    assert host.run(command, env=LSF).returncode == 125


def test_the_condor_hook(host):
    hook, uuid = host.hook("condor"), host.cards[1].uuid
    env = CONDOR | {
        "_CONDOR_JOB_AD": "/mnt/job.ad",
        "_CONDOR_AssignedGPUs": uuid,
        "_CONDOR_WRAPPER_ERROR_FILE": "/tmp/error",
    }
    for ad, expected in (("RequestGPUs = 1", [1]), ("RequestGPUs = 0", []), ("RequestCpus = 1", [])):
        host.write("/mnt/job.ad", ad)
        for command in ("which-gpus", "gpuden run which-gpus"):
            assert host.run([hook, *command.split()], env=env).gpus == expected
    assert not host.path("/tmp/error").exists()
    host.write("/mnt/job.ad", "RequestGPUs = 1")
    assert host.run([hook, "true"], env=env | {"_CONDOR_AssignedGPUs": "GPU-ffff"}).returncode == 125
    assert "GPU-ffff" in host.path("/tmp/error").read_text()


def test_a_job_that_said_nothing_gets_a_gpu_only_from_its_queue(host):
    command = [host.hook("sge"), "which-gpus"]
    assert host.run(command, env=SGE).gpus == []
    host.write("/etc/gpuden.toml", '[queue."all.q"]\ngpus = ["A100"]\n')
    assert host.run(command, env=SGE | {CVD: "3"}).gpus == [2]


def test_the_slurm_prolog_reports_a_failure_to_the_user(host):
    prolog = host.run([host.hook("slurm")], env=SLURM | {"SLURM_JOB_GPUS": "9"})
    assert prolog.returncode == 125
    assert f"export {CVD}=-1\n" in prolog.out and "print gpuden: cannot use the grant SLURM_JOB_GPUS=9" in prolog.out


def test_the_flux_plugin(host):
    host.write("/mnt/shell.lua", (STANDINS / "flux_shell.lua").read_text())
    command = ["lua5.4", "/mnt/shell.lua", host.hook("flux"), "which-gpus"]
    assert host.run(command, env=FLUX | {CVD: "1"}).gpus == [1]
    assert host.run(command, env=FLUX).gpus == []
    stray = host.run(
        [*command[:-1], "printenv ROCR_VISIBLE_DEVICES"], env=FLUX | {CVD: "1", "ROCR_VISIBLE_DEVICES": "1"}
    )
    assert (stray.out, stray.err) == ("", "")
    failed = host.run(command, env=FLUX | {CVD: "it's 9"})
    assert (failed.returncode, failed.out) == (1, "")
    assert "it's 9" in failed.err


def test_writing_a_hook_prints_the_steps_and_overwrites_only_its_own(host):
    for _ in range(2):
        told = host.sh("cd /tmp && gpuden site hook slurm")
        assert "TaskProlog=/usr/local/libexec/gpuden-slurm-hook" in told.out and "To remove it" in told.out
    host.write("/tmp/gpuden-sge-hook", "mine", 0o666)
    assert host.sh("cd /tmp && gpuden site hook sge").returncode == 1
    assert host.path("/tmp/gpuden-sge-hook").read_text() == "mine"
    assert [host.run(f"gpuden site {words}").returncode for words in ("", "hook", "hook moab", "make slurm")] == [2] * 4


def test_inventories(make_host):
    host = make_host(3, cpus=8)
    host.write("/etc/gpuden.toml", "exclude = [2]")
    assert "\nnode1 np=8 gpus=2\n" in host.run("gpuden site inventory torque").out
    host.write("/etc/gpuden.toml", "exclude = [0]")
    assert host.run("gpuden site inventory torque").returncode == 1
    pbs = host.run("gpuden site inventory pbs")
    first, *settings = pbs.out.splitlines()
    assert first == "$configversion 2" and "qmgr -c 'create resource ngpus" in pbs.err
    # pbs_mom exits on any other kind of line, a comment included.
    assert all(re.fullmatch(r"node1(\[[12]\])?: resources_available\.\w+ = \w+", line) for line in settings)
    assert {"node1[2]: resources_available.gpu_id = gpu2", "node1[1]: resources_available.ncpus = 4"} <= set(settings)
    assert 'gpus = "1-2"' in host.run("gpuden site inventory flux").out
    assert "resources_max.ngpus=0" in pbs.err and "default_chunk" not in pbs.err
