"""What the admin sets for single users, drains for later, and checks that could race."""

import datetime
import json
import time

import pytest
from pretend import ALICE, BOB, CAROL, ROOT, Submitter, gate, wait_until
from test_fairness import HOUR, add_history, waiting

pytestmark = pytest.mark.root
FILE = "/etc/gpuden.d/people.toml"
TODAY = datetime.date.today()
DAY = datetime.timedelta(1)


def test_a_weight_divides_the_use_and_waiting_jobs_follow_it(make_host):
    host = make_host(1)
    add_history(host, ALICE, 4 * HOUR)
    add_history(host, BOB, 2 * HOUR)
    host.running(user=CAROL)
    host.queued(), host.queued(user=BOB)
    for settings, first in (("", BOB), ("[user.user1]\nweight = 3", ALICE), ("[user.user1]\nweight = 1.5", BOB)):
        host.write(FILE, settings)
        wait_until(lambda first=first: [job["uid"] for job in waiting(host)][:1] == [first])


@pytest.mark.parametrize(("until", "holds"), [(TODAY + DAY, True), (f'"{TODAY + DAY}"', True), (TODAY - DAY, False)])
def test_a_users_own_limits_hold_until_their_date(host, until, holds):
    host.write("/etc/gpuden.toml", 'max_gpus_per_user = 1\nmax_time = "1h"')
    host.write(FILE, f'[user.user1]\nmax_gpus = 2\nmax_time = "2d"\nuntil = {until}')
    assert (host.run("gpuden run -g 2 -t 2d true").returncode == 0) == holds
    assert "max_gpus_per_user in /etc/gpuden.toml" in host.run("gpuden run -g 2 true", user=BOB).err
    assert "max_time in /etc/gpuden.toml" in host.run("gpuden run -t 2h true", user=BOB).err
    if holds:
        assert f"max_gpus of [user.user1] in {FILE}" in host.run("gpuden run -g 3 true").err
        assert f"max_time of [user.user1] in {FILE}" in host.run("gpuden run -t 3d true").err
        host.running(), host.running(), host.queued()
        assert waiting(host, user=BOB)[0]["waits_for"] == "user_limit"
        assert "allows its user 2 GPUs" in host.run("gpuden status", user=BOB).out


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("[user.nobody9]\nweight = 2", "line 1: there is no user 'nobody9'"),
        ("[user.a.b]\nweight = 2", "needs quotes"),
        ('[user.user1]\nuntil = "soon"', "line 2: until must be a date"),
        ('[user.user1]\nuntil = "2027-02-30"', "line 2: until must be a date"),
        ("[user.user1]\nuntil = 2027-13-01", "line 2"),
        ("[user.user1]\nuntil = 20270120", "until must be a date"),
        ("[user.user1]\nweight = 0", "weight must be"),
        ("[user.user1]\nweight = nan", "weight must be"),
        ('[user.user1]\nmax_gpus = "2"', "max_gpus must be"),
        ("[user]\nweight = 2", "[user.NAME]"),
    ],
)
def test_a_wrong_entry_is_an_error_that_names_its_file(host, text, problem):
    host.write(FILE, text)
    result = host.run("gpuden run true")
    assert result.returncode == 125 and FILE in result.err and problem in result.err


def test_a_lapsed_entry_may_name_a_user_who_has_left_and_nobody_sets_their_own(host):
    host.write(FILE, "[user.nobody9]\nweight = 2\nuntil = 2020-01-01")
    assert host.run("gpuden run true").returncode == 0
    host.write("/home/.config/gpuden/config.toml", "[user.user1]\nweight = 9")
    assert "the site's to set" in host.run("gpuden run true").err


def test_a_booking_counts_towards_the_limit_whichever_comes_first(host):
    me = Submitter(host)
    host.write(FILE, "max_gpus_per_user = 2")
    holder = host.running("-G 0,1")
    assert f"max_gpus_per_user in {FILE}" in me.gpuden("reserve -G 2,3 --at +1h -t 1h").err
    holder.finish()
    me.id_from("reserve -G 2,3 --at +1h -t 1h")
    assert host.gpus("-G 0,1 -t 30m --no-wait") == [0, 1]
    assert host.run("gpuden run -G 0 -t 2h --no-wait true").returncode == 75


@pytest.mark.parametrize("obstacle", ["max_time", "booking", "drain"])
@pytest.mark.parametrize("kind", ["submit", "reserve"])
def test_extensions_at_once_get_no_more_than_one_could(make_host, obstacle, kind):
    me = Submitter(host := make_host(1))
    job = me.submit(gate(), "-t 1h") if kind == "submit" else me.id_from("reserve -t 1h")
    wait_until(lambda: host.states() == ["leased"])
    if obstacle == "max_time":
        host.write(FILE, 'max_time = "150m"')
    else:
        assert me.gpuden("drain" if obstacle == "drain" else "reserve -t 1h", "--at +150m", user=ROOT).returncode == 0
    tries = [host.start(f"gpuden extend {job} 1h") for _ in range(6)]
    assert sorted(each.finish().returncode for each in tries) == [0, 1, 1, 1, 1, 1]
    assert HOUR < host.status()["jobs"][0]["seconds_left"] <= 2 * HOUR


def test_before_a_drain_only_what_ends_in_time_starts(host):
    assert host.run("gpuden drain --at +2h -n upgrade", user=ROOT).returncode == 0
    assert host.gpus("-t 1h") == [0] and "will be drained in" in host.run("gpuden status").out
    job = host.queued("-t 3h")
    assert waiting(host)[0]["waits_for"] == "drain" and host.states() == ["free"] * 4
    host.run("gpuden drain --undo", user=ROOT)
    assert job.started() == [0]


def test_a_drain_for_later_leaves_the_present_one(host):
    for words in ("drain", "drain --at +2h"):
        host.run(f"gpuden {words}", user=ROOT)
    assert host.states() == ["drained"] * 4


def test_drain_waits_for_its_time_and_for_the_jobs_on_its_gpus(host):
    job = host.running("-G 1")
    host.running("-G 2")
    drain = host.start("gpuden drain -G 0,1 --at +2s --wait", user=ROOT)
    assert "of user1" in drain.says("waiting for")
    job.finish()
    assert drain.finish().returncode == 0 and host.states() == ["drained", "drained", "leased", "free"]


def test_a_report_ends_where_it_is_told_and_knows_the_capacity(host):
    def noon(days_ago):
        return time.mktime((TODAY - days_ago * DAY).timetuple()) + 12 * HOUR

    entry = {"gpuden_history": 1, "host": "x", "uid": ALICE, "reservation": False, "waited": 0, "gpus": [0, 1]}
    entry |= {"fraction": 1, "exit_code": 0, "signal": None, "program": "x", "note": ""}
    runs = [(noon(4), 6 * HOUR), (noon(3), 24 * HOUR), (noon(1), HOUR)]
    lines = [entry | {"id": str(n), "started": start, "ran": ran} for n, (start, ran) in enumerate(runs)]
    lines[0] |= {"watched": 6 * HOUR, "idle": 3 * HOUR}

    def report(words, **more):
        given = "".join(json.dumps(line | more) + "\n" for line in lines)
        return host.run(f"gpuden report --json {words} -", given=given, env={"TZ": time.tzname[0]})

    for words in (f"--since {TODAY - 4 * DAY} --until {TODAY - 3 * DAY}", f"--until {TODAY - 3 * DAY} --days 2"):
        (user,) = report(words, host_gpus=4).json["users"]
        assert (user["gpu_hours"], user["jobs"], user["idle_gpu_hours"]) == (36, 1, 6)
        assert user["capacity_share"] == pytest.approx(36 / (4 * 48))
    assert report("").json["users"][0]["capacity_share"] is None
    assert "before --since" in report("--since 1d --until 2d").out
