"""Submitted jobs under kill -9, a full disk, a reboot and a shared home."""

import contextlib
import itertools
import os
import signal
from pathlib import Path

import pytest
from pretend import ROOT, Submitter, gate, wait_until
from pretend.process import children

WORK = "echo start >>ran; echo end >>ran"


@pytest.fixture
def me(make_host):
    return Submitter(make_host(2))


def settle(host):
    wait_until(lambda: not host.residents())


def processes(host, title):
    """Oldest first. A runner's child has the same title."""
    found = []
    for pid in host.residents():
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_text().startswith(title):
                found.append(pid)
    return sorted(found, key=lambda pid: not any(child in found for child in children(pid)))


@pytest.mark.parametrize("kind", ["submit", "sweep"])
@pytest.mark.parametrize("role", ["caller", "runner", "front", "keeper"])
def test_a_kill_after_any_step_runs_nothing_twice_and_invents_or_loses_nothing(me, kind, role):
    """The process with that part is killed after its Nth call that writes, renames, binds, sends or forks."""
    me.host.write("/tmp/list", WORK)
    words = (
        ["submit", "--fence", "off", "sh", "-c", WORK]
        if kind == "submit"
        else ["each", "--detach", "--fence", "off", "list"]
    )
    for step in itertools.count(1):
        env = {
            "LD_PRELOAD": "/mnt/bin/libtripwire.so",
            "TRIPWIRE": f"{role} {step} 9",
            "XDG_STATE_HOME": f"/tmp/state{step}",
        }
        me.how["env"] = {"XDG_STATE_HOME": env["XDG_STATE_HOME"]}
        told = me.gpuden(words, env=env).out.split()
        settle(me.host)
        jobs, ran = me.jobs(), me.lines("ran")
        assert set(told) <= set(jobs) and len(jobs) <= 1, step
        assert ran.count("start") <= len(jobs), step
        for job in jobs.values():
            assert job["state"] in ("succeeded", "lost", "failed"), (step, job)
            assert job["state"] != "succeeded" or ran == ["start", "end"], (step, job)
        assert not me.host.names(), step
        me.host.path("/tmp/ran").unlink(missing_ok=True)
        if not me.host.path("/tmp/tripped").exists():
            break
        me.host.path("/tmp/tripped").unlink()
    assert step > 3 and [job["state"] for job in jobs.values()] == ["succeeded"]


@pytest.mark.parametrize(
    ("victims", "state"),
    [
        ("runner", "failed"),
        ("front", "failed"),
        ("keeper", "failed"),
        ("runner front", "failed"),
        ("front keeper", "lost"),
        ("runner front keeper", "lost"),
    ],
)
def test_a_job_that_outlives_its_gpuden_processes_counts_as_running_and_is_not_started_again(me, victims, state):
    job = me.submit(f"echo x >>ran; {gate()}; exit 3", "--retries 1")
    wait_until(lambda: me.lines("ran") and processes(me.host, "group:"))
    runner, front = processes(me.host, "submit:")
    pids = {"runner": runner, "front": front, "keeper": processes(me.host, "lease:")[0]}
    for sent in (signal.SIGSTOP, signal.SIGKILL):
        for victim in victims.split():
            os.kill(pids[victim], sent)
    assert me.job(job)["state"] == "running" and "has not ended" in me.gpuden("rerun", job).err
    assert me.lines("ran") == ["x"]
    waiter = me.host.start(f"gpuden wait {job}")
    me.open_gate()
    assert waiter.finish().returncode == (3 if state == "failed" else 1) and me.job(job)["state"] == state
    assert len(me.lines("ran")) == (2 if victims in ("front", "keeper") else 1)


@pytest.mark.parametrize("first_signal", [signal.SIGKILL, signal.SIGTERM])
def test_jobs_whose_processes_are_all_ended_are_lost_and_can_be_rerun(me, first_signal):
    sweep = me.sweep(["echo a >>ran", "wait", f"{gate()}; echo b >>ran", "wait", "echo c >>ran"])
    me.reaches(f"{sweep}.3", "running")
    running = me.submit(f"trap 'exit 0' TERM; {gate()}")
    jobs = [sweep, running, me.submit("true"), me.submit("true", f"--after {running}")]
    for sent in (signal.SIGSTOP, first_signal, signal.SIGCONT):
        me.host.signal_all(sent)
    settle(me.host)
    assert [job["state"] for job in me.jobs().values()] == ["lost"] * 4 and me.wait(running) == 1
    assert [job["state"] for job in me.jobs(sweep).values()] == ["lost", "succeeded", "lost", "lost"]
    me.open_gate()
    assert me.gpuden("rerun --failed").out.split() == jobs
    assert me.wait(*jobs) == 0 and me.lines("ran") == ["a", "b", "c"]


def test_on_a_full_disk_results_are_kept_and_new_jobs_are_refused(me):
    assert me.host.sh("mkdir /tmp/disk; mount -t tmpfs -o size=512k none /tmp/disk", user=ROOT).returncode == 0
    me.how["env"] = {"XDG_STATE_HOME": "/tmp/disk"}
    first = me.submit(gate(), "--on-end touch${IFS}told")
    second = me.submit("exit 4", f"--after {first}")
    sweep = me.sweep([gate(), "wait", "echo x >>ran"])
    me.reaches(f"{sweep}.1", "running")
    me.host.sh("cat /dev/zero >/tmp/disk/filler")
    refused = me.gpuden("submit touch ran")
    assert (refused.returncode, refused.out) == (125, "") and "No space left" in refused.err
    me.open_gate()
    assert (me.wait(first), me.wait(second), me.wait(sweep)) == (0, 4, 1) and me.host.path("/tmp/told").exists()
    assert [job["state"] for job in me.jobs(sweep).values()] == ["failed", "succeeded", "skipped"]
    assert len(me.jobs()) == 3 and "No space left" in me.job(sweep)["cause"]
    me.host.path("/tmp/disk/filler").unlink()
    assert me.gpuden("rerun --failed", sweep).returncode == me.wait(sweep) == 0 and me.lines("ran") == ["x"]


@pytest.fixture
def two_hosts(make_host, tmp_path):
    tmp_path.chmod(0o777)
    hosts = [make_host(1, shared=tmp_path) for _ in range(2)]
    hosts[1].run("hostname node2", user=ROOT)
    return [Submitter(host, env={"XDG_STATE_HOME": "/mnt/shared"}) for host in hosts]


def test_a_job_on_another_host_is_listed_but_never_taken_for_lost(two_hosts):
    here, there = two_hosts
    job = here.submit(f"echo hello; {gate()}; exit 1")
    here.reaches(job, "running")
    assert [there.job(job)[key] for key in ("state", "host")] == ["running", "node1"]
    for words in (f"rerun {job}", f"cancel {job}", f"wait {job}", f"submit --after {job} true"):
        refused = there.gpuden(words)
        assert refused.returncode != 0 and "is on node1" in refused.err
    here.open_gate()
    assert here.wait(job) == there.wait(job) == 1 and "hello" in there.log(job)
    assert "nothing has failed" in there.gpuden("rerun --failed").err


def test_of_many_who_rerun_a_job_on_two_hosts_at_once_only_one_starts_it(two_hosts):
    for each in two_hosts:
        each.open_gate()
    job = two_hosts[0].submit(f"echo x >>/mnt/shared/ran; {gate()}")
    two_hosts[0].wait(job)
    for each in two_hosts:
        each.host.path("/tmp/go").unlink()
    rivals = [each.host.start(f"gpuden rerun {job}", **each.how) for each in two_hosts * 4]
    assert sorted(rival.finish().returncode for rival in rivals) == [0] + [1] * 7
    wait_until(lambda: two_hosts[0].host.path("/mnt/shared/ran").read_text() == "x\nx\n")


def test_a_rerun_does_not_trip_over_the_kept_temp_folder_of_its_last_run(me):
    job = me.submit("touch $TMPDIR/.gpuden-keep; echo $TMPDIR >>ran")
    assert me.wait(job) == me.gpuden("rerun", job).returncode == me.wait(job) == 0
    assert len(set(me.lines("ran"))) == 2


@pytest.mark.parametrize("when", ["running", "waiting"])
def test_a_shutdown_that_reaches_the_job_before_its_runner_cancels_nothing(me, when):
    holder = me.host.running("-G 0") if when == "waiting" else None
    job = me.submit(f"trap 'exit 0' TERM; touch ready; {gate()}", "-G 0 --retries 1")
    wait_until(lambda: holder or me.host.path("/tmp/ready").exists())
    os.kill(processes(me.host, "submit:")[1], signal.SIGTERM)
    assert me.wait(job) == 1 and me.job(job)["state"] == "lost"
    assert me.gpuden("rerun --failed").out.split() == [job]
