"""A job runs what was submitted: its script, its input and its folder. Its code and its output are on record."""

import os
import signal

import pytest
from pretend import Submitter, gate, wait_until, without_usage
from test_nothing_lost import processes


@pytest.fixture
def me(make_host):
    me = Submitter(make_host(1))
    me.sh = lambda script, shell="bash": me.host.run([shell, "-c", f"cd /tmp; {script}"])
    return me


@pytest.mark.parametrize(
    "command", ["d/job.sh", "bash d/job.sh", "bash -e -o pipefail -- d/job.sh", "env A=1 timeout 9m d/job.sh", "job.sh"]
)
def test_a_script_is_as_it_was_finds_its_folder_and_is_read_anew_by_rerun(me, command):
    holder = me.host.running()
    script = '#!/usr/bin/env bash\nhere() {{ cat "${{BASH_SOURCE%/*}}/beside"; }}\n'
    script += 'echo {} "$1" $(cat "$(dirname "$0")/beside") $(here) >>ran\n'
    me.host.write("/tmp/d/beside", "found")
    path = {"PATH": "/tmp/d:" + me.host.environment["PATH"]}
    jobs = []
    for seed in ("one", "two"):
        me.host.write("/tmp/d/job.sh", script.format(seed), 0o755)
        jobs.append(me.id_from("submit", command, "word", env=path))
    me.host.write("/tmp/d/job.sh", script.format("new"), 0o755)
    holder.finish()
    assert me.wait(*jobs) == me.gpuden("rerun", jobs[0]).returncode == me.wait(jobs[0]) == 0
    assert me.lines("ran") == [word for seed in ("one", "two", "new") for word in (seed, "word", "found", "found")]


def test_a_script_may_be_edited_while_it_runs_and_a_damaged_copy_never_runs(me):
    me.host.write("/tmp/job.sh", f"touch up; {gate()}\necho old >>ran\n")
    first = me.id_from("submit sh job.sh")
    second = me.id_from(f"submit --after {first} sh job.sh")
    wait_until(me.host.path("/tmp/up").exists)
    me.host.write("/tmp/job.sh", "echo new >>ran\n" * 20)
    next(me.folder(second).glob("script-*")).write_text("")
    me.open_gate()
    assert me.wait(first) == 0 and me.wait(second) != 0 and me.lines("ran") == ["old"]


@pytest.mark.parametrize("shell", ["bash", "dash"])
@pytest.mark.parametrize(
    "way",
    [
        "gpuden submit sh <<END\necho a >>ran\nEND\ntrue",
        "echo 'echo a >>ran' >in; gpuden submit sh <in; rm in",
        "{ sleep 0.5; echo 'echo a >>ran'; } | gpuden submit sh",
        "{ seq 50000 | sed s/^/#/; echo 'echo a >>ran'; } | gpuden submit sh",
    ],
)
def test_input_is_as_it_was(me, shell, way):
    holder = me.host.running()
    job = me.sh(way, shell).out.strip()
    holder.finish()
    assert me.wait(job) == me.gpuden("rerun", job).returncode == me.wait(job) == 0 and me.lines("ran") == ["a", "a"]


@pytest.mark.parametrize("shell", ["bash", "dash"])
@pytest.mark.parametrize("loop", ["{} <in", "cat in | {}", "{} <<END\n1\n2\n3\nEND", "slowly | {}"])
def test_a_loop_around_submit_keeps_its_lines(me, shell, loop):
    start = "seq 3 >in; slowly() { for n in 1 2 3; do echo $n; sleep 0.3; done; }; "
    jobs = me.sh(start + loop.format('while read n; do gpuden submit sh -c "echo $n >>ran"; done'), shell).out
    assert me.wait(jobs) == 0 and me.lines("ran") == ["1", "2", "3"]


def test_a_pipe_that_the_caller_leaves_open_holds_nothing_up(me):
    assert me.wait(me.host.start("gpuden submit cat").line()) == 0


def test_the_folder_is_entered_by_its_path_at_the_start(me):
    holder = me.host.running()
    jobs = [me.sh(f"mkdir {name}; cd {name}; gpuden submit touch made").out for name in "pq"]
    me.sh("mv p p.old; mkdir p; mv q q.old")
    holder.finish()
    assert me.wait(jobs[0]) == 0 and me.host.path("/tmp/p/made").exists()
    assert me.wait(jobs[1]) == 125 and "working folder /tmp/q" in me.log(jobs[1])
    assert not list(me.host.path("/tmp").glob("*.old/made"))


def test_each_run_records_its_code_and_a_sweep_that_saw_several_says_so(me):
    commit = "git -c user.name=a -c user.email=a@invalid commit -qam"
    me.sh(f"git init -q p; cd p; echo 1 >'a file'; git add .; {commit} one")
    first = me.sh("git -C p rev-parse HEAD").out.strip()
    same = me.sh("cd p; printf 'touch new\\nwait\\ntrue\\n' | gpuden each --detach").out.strip()
    assert me.wait(same) == 0 and (me.job(same)["commit"], me.job(same)["dirty"]) == (first, False)
    assert "versions" not in me.gpuden("jobs").out

    me.host.write("/tmp/edits.sh", f"echo 2 >>'a file'\necho 3 >>'a file'\n{commit} two\ntrue\n")
    sweep = me.sh("cd p; gpuden each --detach ../edits.sh").out.strip()
    assert me.wait(sweep) == 0 and "4 different versions of the code" in me.gpuden("jobs").out
    seen = [(job["commit"] == first, job["dirty"]) for job in me.jobs(sweep).values() if job["sweep"]]
    assert seen == [(True, False), (True, True), (True, True), (False, False)]
    assert me.job(me.submit("true"))["commit"] is None


@pytest.mark.parametrize(
    "harm", ["echo b >/dev/stderr", "echo b | tee /dev/stderr >/dev/null", "truncate -s0 /proc/self/fd/1; echo b"]
)
def test_nothing_that_a_job_does_to_its_output_erases_its_log(me, harm):
    job = me.submit(f"echo a; {gate()}; {harm}; echo c")
    follower = me.host.start(f"gpuden logs -f {job}")
    while follower.line() != "a":
        pass
    me.open_gate()
    assert without_usage(follower.finish().out)[-3:-1] == ["b", "c"] and "\na\n" in me.log(job)


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGSTOP])
def test_output_outlasts_what_is_done_to_the_process_that_copies_it(me, sent):
    job = me.submit(f"{gate()}; seq 100000")
    wait_until(lambda: me.log(job))
    os.kill(processes(me.host, "log:")[0], sent)
    me.open_gate()
    assert me.wait(job) == 0 and without_usage(me.log(job))[1:-1] == [str(n + 1) for n in range(100000)]


@pytest.mark.parametrize(
    ("directive", "options", "code"),
    [("--array=1-4", "-g 1", 125), ("--gres=gpu:2", "", 125), ("--gres=gpu:1", "-g 1", 0)],
)
def test_a_schedulers_lines_are_never_ignored_in_silence(me, directive, options, code):
    me.host.write("/tmp/job.sbatch", f"#!/bin/sh\n#SBATCH {directive}\ntrue\n")
    done = me.gpuden("submit", options, "sh job.sbatch")
    assert done.returncode == code and "#SBATCH" in done.err
