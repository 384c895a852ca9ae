"""What `rerun` takes, and that each state and cause is true."""

import os
import re
import signal

import pytest
from pretend import ROOT, Submitter, gate, wait_until
from test_nothing_lost import processes


@pytest.fixture
def me(make_host):
    return Submitter(make_host(2))


def test_bare_failed_takes_only_what_jobs_lists(me):
    old = me.submit("echo old >>ran; false")
    me.wait(old)
    journal = me.folder(old) / "run.1"
    journal.write_bytes(re.sub(rb'"written":[0-9]+', b'"written":5', journal.read_bytes()))
    me.wait(*[me.submit("true", "-g 0") for _ in range(20)])
    assert old not in me.gpuden("jobs").out and me.gpuden("rerun --failed").out == "" and me.lines("ran") == ["old"]


@pytest.mark.parametrize(
    ("first", "second"), [("test -e mended", "test -e mended"), ("--name a false", "--name a true")]
)
def test_a_job_that_was_submitted_again_is_left_and_named(me, first, second):
    failed = me.id_from("submit", first)
    me.wait(failed)
    me.open_gate("mended")
    later = me.id_from("submit", second)
    done = me.gpuden("rerun --failed")
    assert done.out == "" and f"leaving job {failed}" in done.err and later in done.err
    assert me.gpuden("rerun", failed).out.strip() == failed


@pytest.mark.parametrize("source", ["list", "<list"])
@pytest.mark.parametrize("how", ["", "--detach"])
def test_what_resume_has_finished_is_not_run_again(me, source, how):
    me.host.write("/tmp/list", "echo a >>ran\nwait\necho b >>ran; test -e mended\n")
    sweep = me.host.sh(f"cd /tmp; gpuden each --detach {source}").out.strip()
    assert me.wait(sweep) == 1
    me.open_gate("mended")
    me.host.sh(f"cd /tmp; gpuden each --resume {how} {source}; gpuden wait --all")
    for words in ("--failed", f"--failed {sweep}"):
        done = me.gpuden("rerun", words)
        assert done.out == "" and "leaving" in done.err
    assert me.lines("ran") == ["a", "b", "b"]


def test_a_rerun_takes_up_what_was_skipped_because_of_it_and_a_dry_run_says_so(me):
    first, other = me.submit("test -e mended"), me.submit("false")
    second = me.submit("echo second >>ran", f"--after {first}")
    third = me.submit("echo third >>ran", f"--after {second}")
    stuck = me.submit("echo stuck >>ran", f"--after {first},{other}")
    me.wait(third, stuck)
    me.open_gate("mended")
    assert f"comes after {first}" in me.gpuden("rerun", second).err
    assert me.gpuden("rerun --dry-run", first).out.count("would rerun") == 3 and me.job(first)["state"] == "failed"
    done = me.gpuden("rerun", first)
    assert done.out.split() == [first, second, third] and f"leaving job {stuck}" in done.err
    assert me.wait(third) == 0 and me.lines("ran") == ["second", "third"]


def test_the_line_that_ended_a_script_brings_the_rest_with_it_and_no_other_does(me):
    sweep = me.sweep(["set -e", "echo a >>ran", "test -e mended", "echo b >>ran"])
    assert me.wait(sweep) == 1
    assert "1 command (skipped)" in me.gpuden(f"rerun {sweep}.2").err and me.wait(sweep) == 1
    me.open_gate("mended")
    assert me.gpuden(f"rerun {sweep}.3").returncode == me.wait(sweep) == 0 and me.lines("ran") == ["a", "a", "b"]


def test_new_limits_are_checked_and_then_kept(me):
    job = me.submit(f"which-gpus; {gate()}", "-t 0.2s")
    assert me.wait(job) == 124
    assert "only 2 can be had" in me.gpuden("rerun -g 3", job).err and me.job(job)["state"] == "timed_out"
    me.open_gate()
    for options in ("-t 1h -g 2", ""):
        assert me.gpuden("rerun", options, job).returncode == me.wait(job) == 0
    assert me.log(job).count("[0,1]") == me.log(job).count("time limit 1h00m") == 2


def test_lost_takes_no_failure(me):
    failed, lost = me.submit("false"), me.submit(f"touch up; {gate()}")
    me.wait(failed)
    wait_until(me.host.path("/tmp/up").exists)
    me.host.reboot()
    me.open_gate()
    assert me.gpuden("rerun --lost").out.split() == [lost] and me.wait(lost) == 0


def test_the_mask_of_an_outer_job_does_not_bind_a_rerun(me):
    job = me.gpuden("run -G 1 gpuden submit which-gpus").out.strip()
    me.wait(job)
    wait_until(lambda: not me.host.names())
    me.host.running("-G 0")
    assert me.gpuden("rerun", job).returncode == me.wait(job) == 0 and me.log(job).count("\n[1]\n") == 2


@pytest.mark.parametrize("kind", ["submit sleep 99", "each --detach /tmp/list"])
@pytest.mark.parametrize(("end", "state"), [("cancel", "cancelled"), ("limit", "timed_out")])
def test_an_inner_job_ends_as_its_outer_job_was_ended(me, kind, end, state):
    me.host.write("/tmp/list", "sleep 99\n")
    outer = me.submit(f"gpuden {kind} >inner; sleep 99", "-t 3s" if end == "limit" else "")
    (inner,) = wait_until(lambda: me.lines("inner"))
    if end == "cancel":
        me.gpuden("cancel", outer)
    me.wait(inner)
    assert me.job(inner)["state"] == state and f"outer job {outer}" in me.job(inner)["cause"]
    assert "lost" not in me.gpuden("jobs --all").out


def test_a_job_that_kills_its_own_process_group_is_not_lost(me):
    job = me.submit("trap 'kill 0' EXIT; sleep 99 &")
    assert me.wait(job) == 143 and me.job(job)["state"] == "failed"


def test_a_waiting_job_whose_front_is_killed_keeps_its_place(me):
    holder = me.host.running("-g 2")
    first = me.submit("echo first >>ran", "-g 2")
    front = processes(me.host, "submit:")[1]
    second = me.submit("echo second >>ran", "-g 2")
    os.kill(front, signal.SIGKILL)
    wait_until(lambda: me.log(first).count("waiting for 2 GPUs") == 2)
    holder.finish()
    assert me.wait(first, second) == 0 and me.lines("ran") == ["first", "second"]


def test_sweeps_with_one_command_in_common_each_rerun_what_was_announced(me):
    sweeps = []
    for name in "abcd":
        me.host.write(f"/tmp/{name}", "test -e mended && echo ran >>ran\n")
        sweeps.append(me.id_from("each --detach -g 0", name))
    assert me.wait(*sweeps) == 1
    me.open_gate("mended")
    assert me.gpuden("rerun --failed").err.count("taking 1 command") == 4
    assert me.wait(*sweeps) == 0 and len(me.lines("ran")) == 4


def test_a_stopped_runner_holds_nothing_up(me):
    first = me.submit(gate())
    me.submit("touch done", f"--after {first}")
    me.reaches(first, "running")
    for pid in processes(me.host, "submit:"):
        if os.getsid(pid) == pid:
            os.kill(pid, signal.SIGSTOP)
    me.open_gate()
    wait_until(me.host.path("/tmp/done").exists)
    assert me.wait(first) == 0


def test_gpudens_own_notice_is_no_cause(make_host):
    me = Submitter(make_host(1, nvml="absent"))
    job = me.submit("exit 3")
    assert me.wait(job) == 3 and "NVML" in me.log(job) and me.job(job)["cause"] == "exit 3"


@pytest.mark.root
@pytest.mark.parametrize("kind", ["submit which-gpus", "each --detach /tmp/list"])
def test_under_a_drain_a_job_waits_for_the_driver(me, kind):
    me.host.write("/tmp/list", "which-gpus\n")
    driver = "/proc/driver/nvidia /sys/bus/pci/drivers /mnt/cards"
    assert me.host.sh(f"for each in {driver}; do mount -t tmpfs none $each; done", user=ROOT).returncode == 0
    assert me.gpuden(kind).returncode != 0 and me.jobs() == {}
    me.host.run("gpuden drain", user=ROOT)
    job, doomed = me.id_from(kind), me.id_from(kind)
    assert "waits for the driver" in me.gpuden("jobs", job).out and me.gpuden("cancel", doomed).returncode == 0
    me.host.sh(f"umount {driver}; gpuden drain --undo", user=ROOT)
    assert me.wait(job) == 0 and "[0]" in me.log(job) and me.job(doomed)["state"] == "cancelled"
