"""Release 0.2's binary and this one on one host. These tests exist only with --released."""

import pytest
from pretend import ALICE, BOB, CAROL, ROOT, Submitter, gate
from test_fairness import HOUR, add_history, told_place
from test_race import race

pytestmark = pytest.mark.root


def queue_old(host, options="", **how):
    job = host.start(f"{host.released} run {options} which-gpus --hold", **how)
    job.says("waiting for")
    return job


def test_while_one_of_its_jobs_waits_all_go_by_arrival(make_host, released):
    host = make_host(1)
    host.install_released(released)
    add_history(host, ALICE, HOUR)
    holder = host.running()
    waiters = [host.queued(), queue_old(host, user=CAROL), host.queued(user=BOB)]
    assert told_place(waiters[2]) == 3
    for job in waiters:
        holder.finish()
        assert job.started() == [0]
        holder = job


def test_each_honours_the_others_leases_shares_and_reservations(make_host, released):
    host = make_host(3)
    host.install_released(released)
    for first, second in ((host.released, "gpuden"), ("gpuden", host.released)):
        jobs = [
            host.start(f"{first} run {options} which-gpus --hold") for options in ("-G 0 -t 1h", "-G 1 --share 30G")
        ]
        assert [job.started() for job in jobs] == [[0], [1]]
        assert host.run(f"{first} reserve -G 2 -t 1h").returncode == 0
        assert [gpu["state"] for gpu in host.run(f"{second} status --json").json["gpus"]] == [
            "leased",
            "shared",
            "leased",
        ]
        assert host.run(f"{second} run --no-wait --share 20G true", user=BOB).returncode == 75
        assert host.run(f"{second} run --no-wait --share 5G which-gpus", user=BOB).gpus == [1]
        assert host.run(f"{second} run --no-wait which-gpus").gpus == [2]
        ids = " ".join(job["id"] for job in host.status()["jobs"])
        assert host.run(f"{second} cancel {ids}").returncode == 0
        assert host.states() == ["free"] * 3


def test_each_reads_the_others_history_and_snapshots(make_host, released):
    host = make_host(2)
    host.install_released(released)
    host.running("-G 1", user=BOB)
    for binary in ("gpuden", host.released):
        assert host.run(f"{binary} run true").returncode == 0
    for writer, reader in ((host.released, "gpuden"), ("gpuden", host.released)):
        assert host.run(f"{reader} report --json").json["users"][0]["jobs"] == 2
        host.write("/mnt/host.json", host.run(f"{writer} snapshot").out)
        assert host.run(f"{reader} run --dry-run --json --host /mnt/host.json").json["gpus"] == [0]


# With few of its jobs, the queue keeps changing between the two orders.
@pytest.mark.parametrize("ours", [1, 9], ids=["half", "a tenth"])
def test_race(make_host, released, race_jobs, ours):
    host = make_host(9)
    host.install_released(released)
    race(host, race_jobs, [host.released] + ["gpuden"] * ours)


def test_it_runs_beside_submitted_jobs_bookings_and_drains_and_shares_a_sweeps_folder(make_host, released):
    host = make_host(3)
    host.install_released(released)
    me = Submitter(host)
    me.gpuden("drain -G 2", user=ROOT)
    me.id_from("reserve -G 2 -t 1h --at +1h")
    sweep = me.sweep([gate()], "-G 0 -t 1h")
    me.reaches(f"{sweep}.1", "running")
    me.gpuden("extend", sweep, "1h")
    assert [gpu["state"] for gpu in host.run(f"{host.released} status --json").json["gpus"]] == [
        "leased",
        "free",
        "free",
    ]
    old = host.start(f"{host.released} run -G 1 -t 1h which-gpus --hold")
    old.started()
    [old_id] = [job["id"] for job in host.status()["jobs"] if job["gpus"] == [1]]
    assert me.gpuden("extend", old_id, "1h").returncode == 1
    assert me.gpuden("cancel --all").returncode == 0

    host.write("/tmp/list", "echo a >>ran\ntest -e mended\n")
    assert me.gpuden("each list").returncode == 1
    me.open_gate("mended")
    assert "1 skipped" in host.sh(f"cd /tmp; {host.released} each --resume list").out
    assert "2 skipped" in me.gpuden("each --resume list").out and me.lines("ran") == ["a"]
