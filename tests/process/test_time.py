"""Extensions, bookings, and the admin's levers."""

import os
import signal
import time

import pytest
from pretend import ALICE, BOB, CAROL, ROOT, Card, Submitter, gate, wait_until


@pytest.fixture
def me(make_host):
    return Submitter(make_host(2))


def live(host, job):
    return next(each for each in host.status()["jobs"] if each["id"] == job)


def minutes_left(host, job):
    return round(live(host, job)["seconds_left"] / 60, -1)


def starts_now(me, options, **how):
    code = me.gpuden("run --no-wait", options, "true", **how).returncode
    assert code in (0, 75) and me.gpuden("run --dry-run --json", options, **how).json["starts_now"] == (code == 0)
    return code == 0


def test_extend_lengthens_a_running_a_waiting_and_a_blocked_job_and_a_reservation(me):
    reservation = me.id_from("reserve -G 1 -t 1h")
    running = me.submit(gate("one"), "-G 0 -t 1h")
    waiting = me.submit(gate("two"), "-G 0 -t 1h")
    blocked = me.submit(gate("three"), f"-G 0 -t 1h --after {waiting}")
    for job in (reservation, running, waiting, blocked) * 2:
        assert me.gpuden("extend", job, "30m").returncode == 0
    assert minutes_left(me.host, reservation) == 120
    for job, name in ((running, "one"), (waiting, "two"), (blocked, "three")):
        me.reaches(job, "running")
        assert minutes_left(me.host, job) == 120
        me.open_gate(name)
    assert "no time limit" in me.gpuden("extend", me.submit(gate(), "-g 0"), "1h").err


@pytest.mark.parametrize("kills_keeper", [False, True])
def test_an_extended_job_outlasts_its_first_limit(me, kills_keeper):
    job = me.host.running("-t 3s")
    job_id = me.host.status()["jobs"][0]["id"]
    assert me.gpuden("extend", job_id, "1h").returncode == 0
    if kills_keeper:
        os.kill(job.keeper, signal.SIGKILL)
    wait_until(lambda: live(me.host, job_id)["age_seconds"] > 3)
    assert minutes_left(me.host, job_id) == 60 and job.finish().returncode == 0


@pytest.mark.root
def test_a_borrower_keeps_its_promise_while_the_lender_waits(me):
    me.host.running("-G 0 -t 1h", user=BOB)
    wide = me.host.queued("-g 2", user=CAROL)
    assert not starts_now(me, "-t 30m --grace 40m")
    borrower = me.submit(gate(), "-t 30m")
    assert me.gpuden("extend", borrower, "20m").returncode == 0
    assert "has borrowed" in me.gpuden("extend", borrower, "20m").err and minutes_left(me.host, borrower) == 50
    assert "is user1's" in me.gpuden("extend", borrower, "1s", user=BOB).err
    wide.kill()
    wide.wait()
    assert me.gpuden("extend", borrower, "20m").returncode == 0


@pytest.mark.root
def test_short_jobs_fill_the_time_before_a_booking_and_long_ones_wait(me):
    other = Submitter(me.host, BOB)
    booking = other.id_from("reserve -g 2 -t 4h -n demo --at +2h")
    [shown] = me.host.status()["bookings"]
    assert (shown["id"], shown["user"], shown["gpus"], shown["seconds"]) == (booking, "user2", [0, 1], 4 * 3600)
    assert abs(shown["start"] - time.time() - 7200) < 100 and booking in me.gpuden("status").out
    long = me.host.queued("-t 3h")
    assert me.host.status()["jobs"][0]["waits_for"] == "booking"
    assert starts_now(me, "-g 2 -t 1h") and not starts_now(me, "") and not starts_now(other, "-t 3h")
    short = me.submit(gate(), "-t 1h")
    assert "user2's booking" in me.gpuden("extend", short, "1h").err
    assert me.gpuden("reserve --no-wait -t 3h").returncode == 75
    me.host.write("/tmp/snapshot", me.gpuden("snapshot").out)
    assert me.gpuden("run --dry-run --json --host snapshot").json["waits_for"] == "booking"

    assert other.gpuden("release").returncode == 0 and me.host.status()["bookings"]
    assert other.gpuden("release", booking).returncode == 0
    assert long.started() == [1]


def test_bookings_never_overlap_and_say_who_may_overrun(me):
    me.host.running("-G 0")
    first = me.gpuden("reserve -t 2h", ["--at", "2030-03-31 1:30"], env={"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"})
    assert "GPU 1 from Sun 2030-03-31 01:30 CET to Sun 2030-03-31 04:30 CEST" in first.err
    assert "overrun" not in first.err
    assert "may overrun on GPU 0: it has no time limit" in me.gpuden("reserve -t 1h --at 2030-03-31T01:00Z").err
    third = me.gpuden("reserve -t 1h --at 2030-03-31T01:30Z")
    assert third.returncode == 75 and "user1 has GPU 1 from" in third.err
    assert me.gpuden("reserve -G 1 -t 1h --at 2030-03-31T02:31Z").returncode == 0
    assert "booking" in me.gpuden("extend", first.out, "5m").err
    assert starts_now(me, "-G 1")


def test_of_many_who_book_at_once_each_gpu_goes_to_one(me):
    rivals = [me.host.start("gpuden reserve -t 1h --at +5h") for _ in range(8)]
    assert sorted(rival.finish().returncode for rival in rivals) == [0, 0] + [75] * 6
    assert sorted(booking["gpus"] for booking in me.host.status()["bookings"]) == [[0], [1]]


@pytest.mark.root
def test_a_booking_kills_nothing_and_goes_first_for_what_has_overrun(me):
    overrun = me.host.running("-G 0", user=BOB)
    earlier = me.host.queued("-G 0 -t 1m", user=CAROL)
    booking = me.id_from("reserve -g 2 -t 1h --at +1s")
    wait_until(lambda: [job["place"] for job in me.host.status()["jobs"] if job["id"] == booking] == [1])
    assert starts_now(me, "-G 1") and not starts_now(me, "-G 1 -t 1s", user=BOB)
    assert overrun.finish().returncode == 0
    wait_until(lambda: live(me.host, booking)["state"] == "running" and not me.host.status()["bookings"])
    assert me.host.gpus("-g 2") == [0, 1] and live(me.host, booking)["seconds_left"] <= 3600
    assert me.gpuden("release").returncode == 0 and earlier.started() == [0]


@pytest.mark.parametrize("extends", [False, True])
def test_a_job_that_was_waiting_already_keeps_off_a_new_booking(me, extends):
    holder, waiter = me.host.running("-G 0"), me.host.queued("-G 0 -t 3h")
    booking = me.id_from("reserve -G 0 -t 1h --at +1h")
    if extends:
        assert me.gpuden("extend", booking, "1h").returncode == 0
        assert me.host.status()["bookings"][0]["seconds"] == 7200
    holder.finish()
    assert starts_now(me, "-G 0 -t 1m") and waiter.poll() is None


def test_a_booking_gets_the_rest_if_one_of_its_gpus_has_been_excluded_since(me):
    booking = me.id_from("reserve -g 2 -t 1h --at +3s")
    me.host.write("/etc/gpuden.toml", "exclude = [0]")
    wait_until(lambda: not me.host.status()["bookings"])
    assert live(me.host, booking)["gpus"] == [1]


def test_a_killed_booking_frees_its_gpus(me):
    me.id_from("reserve -g 2 -t 1h --at +1h")
    [keeper] = me.host.residents()
    waiter = me.host.queued()
    os.kill(keeper, signal.SIGKILL)
    assert waiter.started() == [0]


def test_a_drain_lets_jobs_finish_and_holds_the_rest_until_it_is_undone(me):
    sweep = me.sweep([gate(), gate(), "true", "true"])
    me.reaches(f"{sweep}.2", "running")
    note = 'driver "580" \\ until noon'
    assert "only root" in me.gpuden("drain").err
    assert me.gpuden("drain", ["-n", note], user=ROOT, umask=0o077).returncode == 0
    me.open_gate()
    wait_until(lambda: me.host.states() == ["drained"] * 2)
    waiter = me.host.queued("-G 0")
    assert note in waiter.says("drained") and note in me.gpuden("status").out and note in me.job(f"{sweep}.3")["cause"]
    assert me.job(sweep)["counts"] == {"succeeded": 2, "failed": 0, "running": 0, "to_go": 2}
    assert starts_now(me, "-g 0") and not starts_now(me, "--share 1G")
    assert me.gpuden("reserve --no-wait -t 1h").returncode == 75

    assert me.gpuden("drain --undo -G 1", user=ROOT).returncode == 0
    assert me.wait(sweep) == 0 and me.host.states() == ["drained", "free"]
    me.host.write("/tmp/snapshot", me.gpuden("snapshot").out)
    assert me.gpuden("run -G 0 --dry-run --json --host snapshot").json["waits_for"] == "drain"
    assert me.gpuden("drain --undo", user=ROOT).returncode == 0 and waiter.started() == [0]


def test_drains_add_up_and_name_only_gpus_that_exist(me):
    assert "no GPU '7'" in me.gpuden("drain -G 7", user=ROOT).err
    for gpu in "01":
        me.gpuden(f"drain -G {gpu} -n fan{gpu}", user=ROOT)
    assert [gpu["drain"] for gpu in me.host.status()["gpus"]] == ["fan0", "fan1"]


def test_the_sites_limits_bound_jobs_reservations_bookings_and_extensions(me):
    me.host.write("/etc/gpuden.d/time.toml", 'max_time = "3h"')
    assert "time limit 3h00m" in me.gpuden("run true").err
    assert "max_time" in me.gpuden("reserve -t 4h").err
    me.host.write("/etc/gpuden.d/more.toml", 'default_time = "1h"\nmax_reservation = "2h"')
    for words in ("run -t 4h true", "submit -t 4h true", "each --detach -t 4h", "each -t 4h"):
        assert "max_time" in me.gpuden(words, given="true").err
    for words in ("reserve -t 3h", "reserve -t 3h --at +1h", f"extend {me.id_from('reserve -G 1 -t 2h')} 1m"):
        assert "max_reservation" in me.gpuden(words).err
    for job in (me.submit(gate(), "-G 0"), me.submit("true", "-G 0")):
        assert me.gpuden("extend", job, "2h").returncode == 0 and "max_time" in me.gpuden("extend", job, "1m").err


@pytest.mark.parametrize("setting", ["max_time = 60", 'max_time = "60"', 'idle_limit = "0s"', 'default_time = "soon"'])
def test_a_time_setting_without_a_unit_or_a_length_is_an_error(me, setting):
    me.host.write("/etc/gpuden.d/time.toml", setting)
    result = me.gpuden("run true")
    assert result.returncode == 125 and "time.toml, line 1" in result.err


@pytest.mark.root
def test_only_a_lease_that_is_known_to_be_idle_while_another_user_waits_is_ended(make_host):
    host = make_host([Card(load=load) for load in (0, 0, 30, "", 0, 0)])
    host.write("/etc/gpuden.d/idle.toml", 'idle_limit = "1s"')
    spared = [host.running(f"-G {gpu}") for gpu in (2, 3, 4, 5)]
    for gpu, user in ((2, BOB), (3, BOB), (4, ALICE)):
        host.queued(f"-G {gpu}", user=user)
    me = Submitter(host)
    me.id_from("reserve -G 1 -t 1h")
    idle = me.submit("sleep 99", "-G 0")
    assert host.gpus("-G 0,1", user=BOB) == [0, 1]
    assert me.wait(idle) == 124 and "idle_limit" in me.job(idle)["cause"] and "will be ended in" in me.log(idle)
    assert [job.finish().returncode for job in spared] == [0] * 4 and not any("idle" in job.err for job in spared)
    shares = wait_until(lambda: len(rows := me.gpuden("report --json").json["gpus"]) == 6 and rows)
    assert [row["idle_share"] for row in shares] == [1, 1, 0, None, 1, 1]


@pytest.mark.parametrize("between", ["status", "drain --undo -G 1"])
def test_a_drain_of_the_host_and_its_undo_leave_a_single_gpus_drain(make_host, between):
    me = Submitter(make_host(3))
    for words in ("drain -G 0 -n fan", "drain -n upgrade", between):
        assert me.gpuden(words, user=ROOT).returncode == 0
    assert "except on the GPUs" in me.gpuden("drain --undo", user=ROOT).err
    assert [gpu["drain"] for gpu in me.host.status()["gpus"]] == ["fan", None, None]
    me.gpuden("drain --undo", user=ROOT)
    assert me.host.states() == ["free"] * 3


@pytest.mark.parametrize(
    "words",
    [
        "run -t 30 true",
        "run -w 30 true",
        "submit --grace 30 true",
        "reserve -t 30",
        "reserve -t 1h --at +30",
        "extend a 30",
    ],
)
def test_a_duration_without_a_unit_is_refused(me, words):
    refused = me.gpuden(words)
    assert refused.returncode != 0 and "30s for seconds, 30m for minutes" in refused.err
    assert me.host.names() == set() and me.jobs() == {}
