"""Resumable jobs give way to waiters, bookings and drains, and no other job ever does."""

import os
import signal

import pytest
from pretend import ALICE, BOB, ROOT, Submitter, gate, wait_until
from test_fairness import HOUR, add_history, waiting

pytestmark = pytest.mark.root
TRAINING = f"echo $GPUDEN_RESTARTS >>starts; trap 'echo saved >>saves; exit 0' TERM; {gate()}"


@pytest.fixture
def lab(make_host):
    """Its user has used much, and jobs are protected only for a moment."""

    def make(gpus, protected="0.1s"):
        host = make_host(gpus)
        host.write("/etc/gpuden.toml", f'protected_time = "{protected}"')
        add_history(host, ALICE, 10 * HOUR)
        return Submitter(host)

    return make


def train(me, options="", script=TRAINING):
    job = me.submit(script, f"--resumable {options}")
    wait_until(lambda: any(name.startswith(f"gpuden/1/use/{job}/") for name in me.host.names()))
    me.reaches(job, "running")
    return job


def assert_stops_nothing(host):
    assert [job["waits_for"] for job in waiting(host)] == ["gpus"]
    assert not any(job["giving_way"] for job in host.status()["jobs"])


def test_a_heavy_users_job_saves_waits_and_goes_on(lab):
    me = lab(1)
    job = train(me)
    later = me.submit("echo later >>starts")
    after = me.submit("echo after >>starts", f"--after {job}")
    wait_until(lambda: me.lines("starts"))
    colleague = me.host.running(user=BOB)
    assert me.reaches(job, "waiting")["restarts"] == 1 and me.lines("saves") == ["saved"]
    assert me.job(after)["state"] == "blocked" and "has stopped, giving way to job" in me.log(job)
    wait_until(lambda: len(waiting(me.host)) == 2)
    me.open_gate()
    colleague.finish()
    assert me.wait(job, later, after) == 0 and me.lines("starts")[:2] == ["0", "1"]


def test_a_sweep_gives_up_one_gpu_for_one(lab):
    me = lab(3)
    sweep = me.sweep([f"{gate()} # {n}" for n in range(4)], "--resumable")
    wait_until(lambda: me.host.states() == ["leased"] * 3)
    assert len(me.host.gpus(user=BOB)) == 1
    me.open_gate()
    assert me.wait(sweep) == 0
    assert sorted(job["restarts"] for job in me.jobs(sweep).values() if job["sweep"]) == [0, 0, 0, 1]


def test_several_give_way_to_a_wide_job_and_status_says_so(lab):
    me = lab(2)
    slow = train(me, script=f"trap '{gate('saved')}; exit' TERM; touch ready; {gate()}")
    quick = train(me)
    wait_until(me.host.path("/tmp/ready").exists)
    wide = me.host.queued("-g 2", user=BOB)
    wait_until(lambda: me.job(quick)["restarts"] == 1 and len(waiting(me.host)) == 2)
    wait_until(lambda: me.host.status()["jobs"][0]["giving_way"])
    first = waiting(me.host)[0]
    assert (first["waits_for"], first["in_the_way"]) == ("giving_way", [slow])
    assert sorted(me.host.states()) == ["kept", "leased"]
    assert f"waits for {slow} of user1 to give way" in me.gpuden("status").out
    me.open_gate("saved")
    assert wide.started() == [0, 1] and me.job(quick)["restarts"] == 1


@pytest.mark.parametrize(
    "case", ["protected", "not twice", "would not start", "gives up first", "by arrival", "weight"]
)
def test_nothing_is_stopped_where_the_rule_does_not_say_so(lab, case):
    me = lab(2, "1h" if case == "protected" else "0.1s")
    host = me.host
    add_history(host, BOB, {"not twice": 6, "weight": 1}.get(case, 0.01) * HOUR)
    host.write(
        "/etc/gpuden.d/more.toml", {"by arrival": 'order = "arrival"', "weight": "user.user1.weight = 6"}.get(case, "")
    )
    host.running("-G 0")
    job = train(me)
    host.queued({"would not start": "-g 2", "gives up first": "-w 100s"}.get(case, ""), user=BOB)
    assert_stops_nothing(host)
    assert me.job(job)["restarts"] == 0


def test_nothing_is_stopped_for_a_waiter_that_is_held_or_stopped(lab):
    me = lab(1, "1h")
    job = train(me)
    stopped, held = me.host.queued(user=BOB), me.host.queued(user=BOB)
    assert me.gpuden("hold", waiting(me.host)[1]["id"], user=BOB).returncode == 0
    os.kill(stopped.pid, signal.SIGSTOP)
    figures = {name for name in me.host.names() if f"/use/{job}/" in name}
    me.host.write("/etc/gpuden.toml", 'protected_time = "0.1s"')
    me.gpuden("reserve -t 1h --at +30h")  # which has each keeper look
    wait_until(lambda: {name for name in me.host.names() if f"/use/{job}/" in name} - figures)
    assert [each["waits_for"] for each in waiting(me.host)] == ["stopped", "held"] and me.lines("saves") == []
    os.kill(stopped.pid, signal.SIGCONT)
    assert stopped.started() == [0] and held.poll() is None


def test_it_borrows_kept_gpus_and_gives_them_back_at_once(lab):
    me = lab(2, "1h")
    holder = me.host.running("-G 0")
    wide = me.host.queued("-g 2", user=BOB)
    assert me.host.states() == ["leased", "kept"]
    job = train(me)
    holder.finish()
    assert wide.started() == [0, 1]
    me.open_gate()
    wide.finish()
    assert me.wait(job) == 0 and me.job(job)["restarts"] == 1


@pytest.mark.parametrize(
    ("words", "user", "cause"),
    [("drain", ROOT, "a drain"), ("drain --at +4s", ROOT, "a drain"), ("reserve -t 1h --at +4s", BOB, "a booking")],
)
def test_it_leaves_for_a_drain_or_a_booking(lab, words, user, cause):
    me = lab(1, "1h")
    job = train(me, "--grace 2s")
    booking = me.gpuden(words, user=user).out.strip()
    wait_until(lambda: f"giving way to {cause}" in me.log(job))
    me.reaches(job, "waiting")
    me.open_gate()
    me.gpuden("drain --undo" if user == ROOT else f"release {booking}", user=user)
    assert me.wait(job) == 0 and me.job(job)["restarts"] == 1


@pytest.mark.parametrize(("words", "user"), [("drain --at +1h", ROOT), ("reserve -t 1h --at +1h", BOB)])
def test_it_starts_right_up_to_one(lab, words, user):
    me = lab(1)
    me.gpuden(words, user=user)
    plain = me.submit("true")
    assert me.wait(me.submit("true", "--resumable")) == 0 and me.job(plain)["state"] == "waiting"


def test_a_job_that_is_cancelled_while_it_gives_way_stays_ended(lab):
    me = lab(1)
    job = train(me, script=f"trap 'touch asked; trap exit TERM' TERM; touch ready; {gate()}")
    wait_until(me.host.path("/tmp/ready").exists)
    colleague = me.host.queued(user=BOB)
    wait_until(me.host.path("/tmp/asked").exists)
    me.gpuden("cancel", job)
    assert colleague.started() == [0] and me.wait(job) != 0 and me.job(job)["state"] == "cancelled"
