"""Submitted jobs: chains, results, logs, and the ways to steer them."""

import os
import signal

import pytest
from pretend import BOB, ROOT, Submitter, gate, wait_until, without_usage


@pytest.fixture
def me(make_host):
    return Submitter(make_host(1))


def test_a_job_runs_later_with_the_folder_environment_umask_and_words_it_was_given(me):
    holder = me.host.running()
    odd = os.fsdecode(b"a b\n\xff'$x")
    script = 'pwd; umask; printf "%s|%s" "$0" "$ODD" | od -An -tx1 | tr -d " \\n"; echo; '
    script += "which-gpus; cat; grep SigIgn /proc/$$/status"
    ignoring = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)}
    job = me.id_from("submit -t 2h", ["sh", "-c", script, odd], env={"ODD": odd}, umask=0o027, **ignoring)
    assert me.job(job)["cause"].startswith("place 1: it waits for GPUs that are held")
    holder.finish()
    assert me.wait(job) == 0
    *_, start, folder, umask, words, gpus, ignored, end = without_usage(me.log(job))
    assert start.endswith("time limit 2h00m") and end.endswith(f"job {job} succeeded")
    assert (folder, umask, gpus, int(ignored.split()[1], 16) & 0xFFFF) == ("/tmp", "0027", "[0]", 0)
    assert bytes.fromhex(words) == os.fsencode(f"{odd}|{odd}")


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("-g 2 true", 125, "only 1 can be had"),
        ("no-such-program", 127, "not found"),
        ("", 125, "needs a command"),
        ("--after 0badf00d true", 125, "there is no job 0badf00d"),
        ("--after= true", 125, "an id is empty"),
        ("--name a,b true", 125, "commas"),
        ("--grace 2h true", 125, "an hour"),
    ],
)
def test_an_impossible_request_fails_at_once_and_stores_nothing(me, words, code, said):
    result = me.gpuden("submit", words)
    assert (result.returncode, result.out, me.jobs()) == (code, "", {}) and said in result.err


def test_a_job_that_will_not_wait_is_not_kept(me):
    me.host.running()
    assert me.gpuden("submit --no-wait true").returncode == 75 and me.jobs() == {}


@pytest.mark.parametrize(
    ("script", "options", "state", "code", "cause"),
    [
        ("printf half; exit 3", "", "failed", 3, "exit 3"),
        ("kill -SEGV $$", "", "failed", 139, "signal 11"),
        ("trap 'exit 0' TERM; sleep 99 & wait", "-t 0.3s", "timed_out", 124, "time limit of 0.3s"),
    ],
)
def test_wait_jobs_and_the_log_agree_on_how_a_job_ended(me, script, options, state, code, cause):
    job = me.submit(script, options)
    assert me.wait(job) == code and me.wait(job, job) == 1
    found = me.job(job)
    assert (found["state"], found["exit_code"]) == (state, code) and cause in found["cause"]
    assert found["submitted"] <= found["started"] <= found["ended"]
    last = me.log(job).splitlines()[-1]
    assert last.startswith("gpuden: ") and cause in last and cause in me.gpuden("jobs").out


def test_a_failure_skips_what_comes_after_it_and_rerun_mends_the_whole_chain(me):
    first = me.submit(f"{gate()}; echo first >>ran; test -e mended", "--name prepare")
    second = me.submit("echo second >>ran", "--after prepare")
    third = me.submit("echo third >>ran", f"--after {second[:7]},{first}")
    assert [job["state"] for job in me.jobs().values()] == ["running", "blocked", "blocked"]
    me.open_gate()
    assert me.wait(second, third) == 1
    assert [job["state"] for job in me.jobs().values()] == ["failed", "skipped", "skipped"]
    me.open_gate("mended")
    assert me.gpuden("rerun --failed").out.split() == [first, second, third]
    assert me.wait(third) == 0 and me.lines("ran") == ["first", "first", "second", "third"]
    assert "nothing has failed" in me.gpuden("rerun --failed").err


def test_retries_stop_at_a_success_and_on_end_gets_the_last_result_once(me):
    report = ["--on-end", 'echo "$GPUDEN_JOB $GPUDEN_NAME $GPUDEN_STATE $GPUDEN_EXIT_CODE $GPUDEN_LOG" >>told']
    job = me.id_from("submit --retries 5 --name $(x)", report, ["sh", "-c", "echo x >>ran; [ $(wc -l <ran) = 3 ]"])
    assert me.wait(job) == 0 and len(me.lines("ran")) == me.job(job)["tries"] == 3
    assert me.lines("told") == [job, "$(x)", "succeeded", "0", me.job(job)["log"]]
    job = me.submit("echo x >>ran; exit 7", "--retries 1 --on-end false")
    assert me.wait(job) == 7 and len(me.lines("ran")) == 5 and "--on-end failed" in me.job(job)["cause"]


def test_python_reaches_the_log_as_it_prints_and_following_ends_with_the_job(me):
    program = "import os, time\nprint('epoch 1')\nwhile not os.path.exists('go'): time.sleep(0.02)\nprint('done')"
    job = me.id_from("submit", ["python3", "-c", program])
    follower = me.host.start(f"gpuden logs -f {job}")
    while follower.line() != "epoch 1":
        pass
    me.open_gate()
    done, end = without_usage(follower.finish().out)
    assert (follower.returncode, done) == (0, "done") and end.endswith("succeeded")


@pytest.mark.root
def test_a_cancelled_job_is_no_success_is_not_retried_and_says_who_and_why(me):
    running = me.submit("trap 'exit 0' TERM; echo x >>ran; sleep 99 & wait", "--retries 3")
    jobs = [running, me.submit("echo x >>ran"), me.submit("echo x >>ran", f"--after {running}")]
    wait_until(lambda: me.lines("ran"))
    for job in jobs:
        assert "is user1's" in me.gpuden("cancel", job, user=BOB).err
    assert me.gpuden("cancel", jobs, ["-n", "driver \x1bupgrade"], user=ROOT).returncode == 0
    for job in jobs:
        assert me.job(job)["state"] == "cancelled" and me.wait(job) != 0
        assert me.log(job).rstrip().endswith("upgrade") and "was cancelled by root: driver" in me.log(job)
        assert "\x1b" not in me.log(job)
    assert me.lines("ran") == ["x"] and not me.host.names()


def test_a_worker_keeps_its_grace_when_cancel_has_ended_its_shell(me):
    worker = f"trap 'echo term >>ran; {gate()}; echo saved >>ran; exit' TERM; echo up >>ran; sleep 99 & wait"
    job = me.submit(f'sh -c "{worker}"; true', "--grace 10m")
    wait_until(lambda: me.lines("ran"))
    canceller = me.host.start(f"gpuden cancel {job}")
    wait_until(lambda: "term" in me.lines("ran"))
    # It ends after the time in which an ordinary leftover would have been killed.
    assert me.gpuden("run -g 0 -t 4s sleep 9").returncode == 124
    me.open_gate()
    assert canceller.finish().returncode == 0 and me.lines("ran") == ["up", "term", "saved"]


def test_a_short_grace_ends_a_job_that_ignores_sigterm(me):
    job = me.submit("trap '' TERM; sleep 8; echo x >ran", "-t 0.3s --grace 0.2s")
    assert me.wait(job) == 124 and not me.lines("ran")


@pytest.mark.root
def test_cancel_all_ends_only_ones_own_jobs_and_no_reservation(make_host):
    me = Submitter(make_host(4))
    reservation, other, direct = me.id_from("reserve -t 1h"), me.host.running(user=BOB), me.host.running()
    me.sweep([gate()] * 9)
    me.submit("true", "-g 4")
    assert me.gpuden("cancel --all").returncode == 0
    assert [job["state"] for job in me.jobs().values()] == ["cancelled"] * 2
    assert direct.finish().returncode == -signal.SIGTERM and "was cancelled by user1" in direct.err
    assert other.poll() is None and reservation in [job["id"] for job in me.host.status()["jobs"]]


def test_a_name_means_the_one_unfinished_job_or_else_the_latest(me):
    for code in (1, 2):
        me.wait(me.submit(f"exit {code}", "--name a"))
    assert me.wait("a") == 2
    job = me.submit(gate(), "--name a")
    refused = me.gpuden("submit --name a true")
    assert refused.returncode == 125 and job in refused.err and len(me.jobs()) == 3
    assert "has not ended" in me.gpuden("rerun a").err
    assert me.gpuden("cancel", job.upper()[:6]).returncode == 0
    assert "has ended: cancelled" in me.gpuden("cancel a").err


@pytest.mark.root
@pytest.mark.parametrize("order", ["fair", "arrival"])
def test_promote_passes_ones_own_jobs_and_nobody_elses(me, order):
    me.host.write("/etc/gpuden.d/order.toml", f'order = "{order}"')
    me.host.write("/tmp/ran", "", 0o666)
    holder, other = me.host.running(), Submitter(me.host, BOB)
    jobs = [who.submit(f"echo {name} >>ran") for who, name in ((me, "a"), (other, "x"), (me, "b"), (me, "c"))]
    assert me.gpuden("promote", jobs[3]).returncode == 0
    assert "is user1's" in other.gpuden("promote", jobs[2]).err
    holder.finish()
    assert me.wait(jobs[0], jobs[2], jobs[3]) == 0 and me.lines("ran") == ["c", "x", "a", "b"]


def test_a_job_submitted_inside_a_job_outlives_it_within_its_lease(make_host):
    me = Submitter(make_host(3))
    inner = f"gpuden submit sh -c '{gate()}; which-gpus'; sleep 99 & "
    inner += "env -u GPUDEN_JOB -u CUDA_VISIBLE_DEVICES gpuden submit -g 2 true"
    outer = me.gpuden("run -G 1", ["sh", "-c", inner])
    assert outer.returncode == 125 and "was given 1" in outer.err and "ended 1 leftover" in outer.err
    assert me.host.states() == ["free", "leased", "free"]
    me.open_gate()
    assert me.wait(outer.out) == 0 and "\n[1]\n" in me.log(outer.out)
    wait_until(lambda: not me.host.names())


def test_a_submitted_job_can_submit_its_successor_but_not_outlast_its_own_limit(me):
    first = me.submit("gpuden submit --name next --after $GPUDEN_JOB sleep 99", "-t 3s")
    assert me.wait(first) == 0
    assert me.wait("next") != 0
    wait_until(lambda: not me.host.names())


@pytest.mark.parametrize("command", ["tmux new -d true", "screen -dmS a true", "sh -c 'tmux send-keys x'"])
def test_a_command_that_goes_to_a_multiplexer_is_pointed_to_submit(me, command):
    assert "gpuden submit" in me.host.run(f"gpuden run -- {command}").err
    assert "submit" not in me.host.run("gpuden run -- tmux -V").err


@pytest.mark.parametrize("tmux", ["tmux", "tmux -L other", "tmux -S/tmp/socket"])
def test_work_that_tmux_would_lose_or_take_outside_the_lease_is_refused(host, tmux):
    work = f"{tmux} new -d 'which-gpus >>/tmp/seen'"
    detached = host.run(f"gpuden run -G 1 {work}")
    assert detached.returncode == 125 and "return at once" in detached.err
    assert host.run(f"gpuden run -G 1 --wait-all {work}").returncode == 0

    host.run(f"{tmux} new -d cat")
    handed_over = host.run(f"gpuden run -G 1 --wait-all {work}")
    assert handed_over.returncode == 125 and "outside the lease" in handed_over.err
    assert host.path("/tmp/seen").read_text() == "[1]\n"


def test_only_its_owner_can_read_a_stored_job_under_any_umask(me):
    job = me.submit("true", "--on-end true", env={"TOKEN": "hunter2"}, umask=0)
    me.wait(job)
    folder = me.folder(job)
    assert b"\0env=TOKEN=hunter2\0" in (folder / "description").read_bytes()
    assert all(path.stat().st_mode & 0o077 == 0 for path in [folder.parent, folder, *folder.iterdir()])
    assert "hunter2" not in me.gpuden("jobs --json").out + me.log(job)
