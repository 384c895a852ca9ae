"""Small jobs on one GPU. The pretend cards have 40G."""

import os
import signal

import pytest
from pretend import BOB, CAROL, Card, wait_until
from test_status import squat


def sharer(host, size, start="running", options="", **how):
    """Its program does not lock the GPU, as which-gpus --hold would."""
    job = host.start(f"gpuden run --share {size} {options} sh -c 'which-gpus; exec cat'", **how)
    job.got = job.started() if start == "running" else job.says("waiting for")
    return job


def test_sharers_are_packed_and_never_exceed_the_card(make_host):
    host = make_host(3)
    sizes = ["30G", "20G", "10G", "8G", "8G", "4096M"]
    assert [sharer(host, size, user=2001 + n).got for n, size in enumerate(sizes)] == [[0], [1], [0], [1], [1], [1]]
    assert host.states() == ["shared", "shared", "free"]
    assert host.gpus() == [2]
    assert host.run("gpuden run --share 1M -G 0,1 --no-wait true").returncode == 75
    assert host.run("gpuden run --share 1M --dry-run --json").json["gpus"] == [2]


def test_a_sharer_waits_for_room_and_not_for_an_empty_card(make_host):
    host = make_host(1)
    first, _ = sharer(host, "20G"), sharer(host, "15G", user=BOB)
    waiter = sharer(host, "10G", "queued", user=CAROL)
    first.finish()
    assert waiter.started() == [0]


def test_a_sharer_never_joins_an_exclusive_lease_or_outside_use(make_host):
    host = make_host([Card(), Card(computing="1")])
    host.running()
    assert host.run("gpuden run --share 1G --no-wait true").returncode == 75


def test_the_work_of_other_sharers_is_no_outside_use(make_host):
    host = make_host(2)
    host.change(0, computing=host.inside(sharer(host, "8G").job))
    job = host.run("gpuden run --share 8G which-gpus", user=BOB)
    assert job.gpus == [0] and "another process" not in job.err


@pytest.mark.parametrize(
    ("card", "options", "said"),
    [
        ({"compute_mode": 3}, "--share 1G", "admits one process"),
        ({}, "--share 41G", "only 40960 MiB"),
        ({}, "--share 0G", "no memory"),
        ({}, "--share 1G -g 2", "one GPU"),
        ({}, "--share 8G gpuden run --share 9G", "only 8192 MiB"),
    ],
)
def test_what_cannot_be_shared_fails_at_once(make_host, card, options, said):
    job = make_host([Card(**card)]).run(f"gpuden run {options} true")
    assert job.returncode == 125 and said in job.err


def test_sharers_cannot_starve_an_exclusive_job(make_host):
    host = make_host(1)
    first = sharer(host, "1G")
    whole = host.queued(user=BOB)
    late = sharer(host, "1G", "queued")
    first.finish()
    assert whole.started() == [0]
    whole.finish()
    assert late.started() == [0]


def test_the_gpus_own_name_is_held_until_the_last_sharer_ends(make_host):
    host = make_host(1)
    first, second = sharer(host, "1G"), sharer(host, "1G", user=BOB)
    first.finish()
    for pid in (second.keeper, second.pid):
        os.kill(pid, signal.SIGKILL)
    assert f"gpuden/1/lease/host/gpu/{host.cards[0].pci}" in host.names()
    assert host.run("gpuden run --no-wait true").returncode == 75
    second.finish()
    wait_until(lambda: not host.names())


def test_a_stopped_sharer_can_be_joined_and_a_silent_one_is_passed_over(make_host):
    host = make_host(3)
    key = host.cards[0].pci
    squat(host, f"lease/host/gpu/{key}", f"lease/host/seat/{key}/0", f"lease/host/size/{key}/0/30000", user=CAROL)
    first = sharer(host, "1G")
    os.killpg(first.pid, signal.SIGSTOP)
    assert (first.got, sharer(host, "1G", user=BOB).got) == ([1], [1])


@pytest.mark.root
def test_status_marks_a_job_that_uses_more_than_it_declared(make_host):
    host = make_host(1)
    modest, greedy = sharer(host, "1G"), sharer(host, "256M", user=BOB)
    host.change(0, computing=f"{host.inside(modest.job)} {host.inside(greedy.job)}")  # 512M each
    jobs = host.status(user=CAROL)["jobs"]
    assert [(job["share_bytes"], job["exceeds_share"]) for job in jobs] == [(1 << 30, False), (1 << 28, True)]
    text = host.run("gpuden status").out
    assert "user1, user2 share 1.2G" in text and "of user2 uses 512M, more than the 256M" in text
