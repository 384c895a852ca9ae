"""`each --detach`, and what both kinds of sweep do when things go wrong."""

import os
import signal

import pytest
from pretend import BOB, ROOT, Submitter, gate, wait_until, without_usage


@pytest.fixture
def me(make_host):
    return Submitter(make_host(2))


def has_counts(me, sweep, *counts):
    return tuple(me.job(sweep)["counts"].values()) == counts


def test_a_sweep_is_one_row_that_opens_into_its_commands(me):
    sweep = me.sweep(["echo fine", "echo broken; test -e mended", *[gate()] * 3, "true"], "--name grid")
    wait_until(lambda: has_counts(me, sweep, 1, 1, 2, 2))
    row = "1 ok, 1 failed, 2 running, 2 to go"
    assert row in me.gpuden("jobs").out and len(me.jobs()) == 1
    wait_until(lambda: row in me.gpuden("status", user=BOB).out)
    assert me.gpuden("status").out.count(f"{sweep} ") == 1
    states = ["running", "succeeded", "failed", "running", "running", "waiting", "waiting"]
    assert (
        [job["state"] for job in me.jobs("grid").values()]
        == [job["state"] for job in me.jobs("--all").values()]
        == states
    )
    assert without_usage(me.log("grid.2"))[-2] == "broken" and me.wait("grid.2") == 1
    assert f"==> {sweep}.1 <==" in me.log(sweep) and "\nbroken\n" in me.log(sweep)

    me.open_gate("mended")
    assert me.gpuden("rerun --failed").out.strip() == sweep and has_counts(me, sweep, 1, 0, 2, 3)
    follower = me.host.start(f"gpuden logs -f {sweep}")
    me.open_gate()
    assert me.wait(sweep) == 0 and has_counts(me, sweep, 6, 0, 0, 0)
    assert follower.finish().out.count(" succeeded\n") == 7


def test_rerun_takes_the_failures_one_command_or_all(me):
    sweep = me.sweep(["echo a >>ran", "wait", "echo b >>ran; test -e mended"], "--retries 1")
    assert me.wait(sweep) == 1 and me.lines("ran") == ["a", "b", "b"]
    me.open_gate("mended")
    for words, more in (("--failed", ["b"]), (f"{sweep}.1", ["a"]), (sweep, ["a", "b"])):
        before = me.lines("ran")
        assert me.gpuden("rerun", words).returncode == me.wait(sweep) == 0
        assert me.lines("ran") == before + more and has_counts(me, sweep, 2, 0, 0, 0)
    assert "no command on line 2" in me.gpuden(f"rerun {sweep}.2").err


def test_one_command_or_the_whole_sweep_can_be_cancelled(me):
    sweep = me.sweep(["trap 'exit 0' TERM; echo x >>ran; sleep 99 & wait"] * 5, "--retries 2")
    wait_until(lambda: len(me.lines("ran")) == 2)
    assert me.gpuden(f"cancel {sweep}.1").returncode == 0
    wait_until(lambda: len(me.lines("ran")) == 3)
    assert me.gpuden("cancel", sweep).returncode == 0
    assert {job["state"] for job in me.jobs("--all").values()} == {"cancelled"} and has_counts(me, sweep, 0, 3, 0, 2)
    assert len(me.lines("ran")) == 3 and not me.host.names()
    assert "cancelled by user1" in me.log(f"{sweep}.2") and "nothing has failed" in me.gpuden("rerun --failed").err


def test_a_sweep_in_the_foreground_can_be_seen_and_cancelled_and_is_not_done(me):
    me.host.write("/tmp/list", "trap 'exit 0' TERM; echo x >>/tmp/ran; sleep 99 & wait\n" * 3)
    each = me.host.start("gpuden each /tmp/list")
    wait_until(lambda: len(me.lines("ran")) == 2)
    assert me.gpuden("cancel", me.host.status()["sweeps"][0]["id"]).returncode == 0
    assert each.finish().returncode == 1 and each.out.startswith("0 succeeded, 2 failed, 1 not finished")
    assert "3 commands, each run" in me.host.run("gpuden each --resume --dry-run /tmp/list").err


def test_resume_knows_detached_runs_and_working_folders_and_a_dry_run_shows_it(me):
    me.host.write("/tmp/list", "echo a >>/tmp/ran # note \\\ntest -e /tmp/mended\n")
    assert me.wait(me.id_from("each --detach list")) == 1
    assert "1 command (1 skipped)" in me.gpuden("each --resume --dry-run list").err
    me.open_gate("mended")
    assert me.gpuden("each --resume list").out.startswith("1 succeeded, 0 failed, 1 skipped")
    assert me.wait(me.id_from("each --resume --detach list")) == 0 and me.lines("ran") == ["a"]
    elsewhere = me.host.sh("cd /var/tmp && gpuden each --resume /tmp/list")
    assert elsewhere.out.startswith("2 succeeded") and "another working folder" in elsewhere.err
    assert "2 skipped" in me.gpuden("each --resume list").out


def test_resume_is_refused_while_a_command_of_a_killed_sweep_still_saves(me):
    me.host.write(
        "/tmp/list", f"trap '{gate()}; exit 0' TERM; echo x >>/tmp/ran; [ -e /tmp/go ] || {{ sleep 99 & wait; }}\n"
    )
    each = me.host.start("env -C /tmp gpuden each list")
    wait_until(lambda: me.lines("ran"))
    os.kill(each.pid, signal.SIGKILL)
    each.wait()
    assert "still runs" in me.gpuden("each --resume list").err and me.lines("ran") == ["x"]
    me.open_gate()
    wait_until(lambda: me.gpuden("each --resume list").returncode == 0)
    assert me.lines("ran") == ["x", "x"]


@pytest.mark.parametrize("damage", ["rm -r /tmp/disk/logs", "cat /dev/zero >/tmp/disk/filler"])
def test_without_its_logs_a_sweep_starts_no_more_and_lets_the_rest_finish(me, damage):
    assert me.host.sh("mkdir /tmp/disk; mount -t tmpfs -o size=256k none /tmp/disk", user=ROOT).returncode == 0
    lines = [f"echo up >>/tmp/ran; {gate()}; echo done >>/tmp/ran", f"echo up >>/tmp/ran; {gate('two')}", *["true"] * 4]
    me.host.write("/tmp/list", "\n".join(lines))
    each = me.host.start("gpuden each --logs /tmp/disk/logs /tmp/list")
    wait_until(lambda: len(me.lines("ran")) == 2 and len(me.host.status()["jobs"]) == 3)
    me.host.sh(damage)
    me.open_gate("two")
    each.says("line 2: ok")
    wait_until(lambda: len(me.host.status()["jobs"]) == 1)
    me.open_gate()
    assert each.finish().returncode == 1 and me.lines("ran")[-1] == "done"
    assert "0 failed" in each.out and "not finished" in each.out and "since gpuden cannot write" in each.out


def test_a_sweep_stops_when_the_host_can_no_longer_start_its_commands(me):
    sweep = me.sweep([gate(), "wait", *["true"] * 20])
    me.reaches(f"{sweep}.1", "running")
    me.host.write("/etc/gpuden.toml", 'exclude = ["0-1"]')
    me.open_gate()
    assert me.wait(sweep) == 1 and has_counts(me, sweep, 1, 3, 0, 17) and "none can be had" in me.job(sweep)["cause"]
    me.host.write("/etc/gpuden.toml", "")
    assert me.gpuden("rerun --failed").returncode == me.wait(sweep) == 0
