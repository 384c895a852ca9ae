"""Whoever has used the least goes first, short jobs fill the gaps, and every view gives the same verdict."""

import json
import signal
import time

import pytest
from pretend import ALICE, BOB, CAROL, USERS, wait_until

HOUR = 3600
WEEK = 7 * 24 * HOUR


def history_path(host, user):
    return f"{host.state_folder(user)}/gpuden/history-{host.run('uname -n').out.strip()}-{user}.jsonl"


def add_history(host, user, ran, ago=0, jobs=1):
    """The user has had one GPU for `ran` seconds, in that many jobs, until `ago` seconds ago."""
    start = time.time() - ago - ran
    entry = {"gpuden_history": 1, "host": "x", "uid": user, "reservation": False, "waited": 0, "ran": ran / jobs}
    entry |= {"gpus": [0], "fraction": 1, "exit_code": 0, "signal": None, "program": "x", "note": ""}
    lines = "".join(
        json.dumps(entry | {"id": f"{n:08}", "started": start + n * ran / jobs}) + "\n" for n in range(jobs)
    )
    path = history_path(host, user)
    assert host.sh(f"mkdir -p $(dirname {path}) && cat >>{path}", user=user, given=lines).returncode == 0


def waiting(host, **how):
    return [job for job in host.status(**how)["jobs"] if job["state"] == "waiting"]


def told_place(job):
    return int(job.told.split("place ")[1].split()[0])


def dry_run(host, options="", **how):
    return host.run(f"gpuden run --dry-run --json {options}", **how).json


@pytest.fixture
def one(make_host):
    return make_host(1)


def test_a_colleague_goes_before_six_background_runs(one):
    add_history(one, ALICE, HOUR)
    holder = one.running()
    background = [one.queued() for _ in range(6)]
    assert dry_run(one, user=BOB)["place"] == 1
    colleague = one.queued(user=BOB)
    assert told_place(colleague) == 1
    assert [job["pid"] for job in waiting(one)] == [one.inside(job.pid) for job in (colleague, *background)]
    for job in (colleague, *background):
        holder.finish()
        assert job.started() == [0]
        holder = job


@pytest.mark.parametrize(
    ("ran", "ago", "place"),
    [(590, 0, 2), (620, 0, 1), (1100, WEEK, 2), (1300, WEEK, 1), (100 * HOUR, 12 * WEEK, 2)],
)
def test_use_halves_each_week_and_under_ten_minutes_is_none(one, ran, ago, place):
    add_history(one, ALICE, ran, ago)
    one.running(user=CAROL)
    one.queued()
    assert told_place(one.queued(user=BOB)) == place


def test_running_jobs_count(make_host):
    host = make_host(8)
    add_history(host, ALICE, 590)
    host.running("-g 8")
    host.queued()
    colleague = host.queued(user=BOB)
    wait_until(lambda: waiting(host)[0]["pid"] == host.inside(colleague.pid))


def test_a_long_history_is_summed_up_once_and_a_stale_sum_is_not_believed(one):
    add_history(one, ALICE, HOUR, jobs=3000)
    add_history(one, BOB, HOUR / 2)
    one.running(user=CAROL)
    one.queued(user=BOB)
    cache = one.path(history_path(one, ALICE) + ".use")
    assert dry_run(one)["place"] == 2 and cache.exists()
    assert dry_run(one)["place"] == 2
    one.path(history_path(one, ALICE)).write_text("")
    add_history(one, ALICE, 60, jobs=4000)
    assert dry_run(one)["place"] == 1
    cache.write_text('{"gpuden_use": 1, "offset": -5')
    assert dry_run(one)["place"] == 1
    assert one.run("gpuden report --json").json["skipped_lines"] == 0


def test_a_launch_that_does_not_wait_reads_no_history(one):
    add_history(one, ALICE, HOUR, jobs=3000)
    assert one.gpus() == [0]
    assert not one.path(history_path(one, ALICE) + ".use").exists()


def test_by_arrival_there_is_no_overtaking_and_no_borrowing(host):
    host.write("/etc/gpuden.d/order.toml", 'order = "arrival"')
    add_history(host, ALICE, HOUR)
    host.running("-G 0 -t 1h")
    host.queued("-G 0-3")
    assert told_place(host.queued(user=BOB)) == 2
    assert host.run("gpuden run --no-wait -t 5s true", user=CAROL).returncode == 75


@pytest.mark.parametrize(("holder", "fits", "too_long"), [("-t 2h", "1h59m", "2h1m"), ("", "29m", "31m")])
def test_a_short_job_fills_the_gap_before_a_wide_one(make_host, holder, fits, too_long):
    host = make_host(4)
    first = host.running(holder)
    wide = host.queued("-g 4", user=BOB)
    for options, starts in ((f"-t {fits}", True), (f"-t {too_long}", False), ("", False)):
        assert dry_run(host, options, user=CAROL)["starts_now"] == starts
        assert host.run(f"gpuden run --no-wait {options} true", user=CAROL).returncode == (0 if starts else 75)
    first.finish()
    assert wide.started() == [0, 1, 2, 3]


def test_a_job_far_back_borrows_when_a_gpu_comes_free(make_host):
    host = make_host(2)
    host.running("-t 2h")
    second = host.running()
    for _ in range(5):
        host.queued("-g 2", user=BOB)
    short = host.queued("-t 1m", user=BOB)
    second.finish()
    assert short.started() == [1]


def test_every_view_shows_the_time_left_the_place_the_reason_and_the_latest_start(make_host):
    host = make_host(2)
    host.running("-t 2h30m")
    wide = host.queued("-g 2 -t 1h", user=BOB)
    assert "place 1 in the queue; it starts within 2h" in wide.told
    assert " left; GPU 1: free" in wide.says("GPU 0: ")
    small = host.queued(user=CAROL)
    assert "place 2 in the queue; it starts within 3h" in small.told
    assert "GPU 1: kept for a job in the queue" in small.says("GPU 0: ")
    host.queued("-g 2", user=CAROL)

    status = host.status()
    assert abs(status["time"] - time.time()) < 100 and status["host"] == host.run("uname -n").out.strip()
    keys = ("seconds_left", "place", "waits_for", "starts_within_seconds")
    assert [[job[key] for key in keys] for job in status["jobs"]] == [
        [pytest.approx(2.5 * HOUR, abs=100), None, None, None],
        [None, 1, "gpus", pytest.approx(2.5 * HOUR, abs=100)],
        [None, 2, "turn", pytest.approx(3.5 * HOUR, abs=100)],
        [None, 3, "gpus", None],
    ]
    text = host.run("gpuden status").out
    assert " left" in text.splitlines()[1]
    assert f"{status['jobs'][2]['id']} waits for the jobs ahead, and starts within 3h" in text
    assert dry_run(host, user=USERS[3]).items() >= {"starts_now": False, "place": 4, "waits_for": "turn"}.items()


def test_the_waiting_message_does_not_call_a_gpu_free_that_is_used_outside(make_host):
    host = make_host(2)
    host.running("-G 0")
    host.change(1, computing="1")
    assert "GPU 1: outside gpuden" in host.queued("-g 2").says("GPU 0: ")
    assert "GPU 1: outside gpuden" in host.run("gpuden run --no-wait -g 2 true").err


@pytest.mark.parametrize("ahead", ["-G 0,1", "-g 3", "--share 30G -G 0", "-G 3 -c 1"])
@pytest.mark.parametrize("trouble", ["none", "stopped", "outside"])
def test_a_dry_run_agrees_with_no_wait(make_host, ahead, trouble):
    host = make_host(4)
    host.running("-G 0,3")
    if trouble == "outside":
        host.change(1, computing="1")
    waiter = host.queued(ahead, user=BOB)
    if trouble == "stopped":
        waiter.send_signal(signal.SIGSTOP)
    for options in ("-G 1", "-G 2", "-G 2,3 -g 1", "-g 2", "-t 1m", "--share 1G", "-g 0 -c 1"):
        foreseen = dry_run(host, options, user=CAROL)["starts_now"]
        assert host.run(f"gpuden run --no-wait {options} true", user=CAROL).returncode == (0 if foreseen else 75), (
            options
        )


@pytest.mark.parametrize("ahead", ["-G 0,2", "-g 4", "-G 0", "-g 3 -G 0,1,3"])
def test_naming_more_gpus_does_not_get_one_that_is_refused_alone(make_host, ahead):
    host = make_host(4)
    host.running("-G 0,3")
    host.queued(ahead, user=BOB)
    codes = {
        host.run(f"gpuden run --no-wait {options} true", user=CAROL).returncode for options in ("-G 2", "-G 2,3 -g 1")
    }
    assert codes == ({75} if ahead in ("-G 0,2", "-g 4") else {0})


@pytest.mark.root
def test_a_snapshot_has_the_leases_the_queue_and_the_limit_and_names_nobody(make_host):
    host = make_host(4)
    host.write("/etc/gpuden.toml", "max_gpus_per_user = 1")
    host.running("-G 0 -t 2h -n secret")
    host.running("-G 1", user=BOB)
    host.change(2, computing="1")
    host.queued("-G 0", user=CAROL)
    saved = host.run("gpuden snapshot").out
    assert not any(word in saved for word in ("secret", "which-gpus", "user1", "user2", f"u={BOB}"))
    host.write("/mnt/host.json", saved)
    for job in host.processes[:3]:
        job.terminate()
    host.write("/etc/gpuden.toml", "")

    replay = host.run("gpuden status --json --host /mnt/host.json", user=BOB).json
    assert [gpu["state"] for gpu in replay["gpus"]] == ["leased", "leased", "unmanaged", "free"]
    assert replay["gpus"][2]["processes"][0]["user"] is None
    assert [(job["user"], job["uid"], job["pid"], job["place"]) for job in replay["jobs"]] == [
        ("someone", None, None, None),
        ("other1", None, None, None),
        ("other2", None, None, 1),
    ]
    assert replay["jobs"][2]["starts_within_seconds"] == pytest.approx(2 * HOUR, abs=100)
    assert dry_run(host, "--host /mnt/host.json", user=BOB)["waits_for"] == "user_limit"
    assert "allows each user 1" in host.run("gpuden run --dry-run -g 2 --host /mnt/host.json").err
