"""max_gpus_per_user."""

import pytest
from pretend import BOB, CAROL, wait_until
from test_reserve import reserve
from test_share import sharer

pytestmark = pytest.mark.root


@pytest.fixture
def host(make_host):
    host = make_host(4)
    host.write("/etc/gpuden.toml", "max_gpus_per_user = 2")
    return host


def test_a_job_that_waits_on_its_owners_limit_holds_nobody_up_and_keeps_its_place(host):
    first, _ = host.running(), host.running()
    limited = [host.queued() for _ in range(20)]
    assert "allows each user 2 GPUs" in limited[0].says("allows")
    assert not host.run("gpuden run --dry-run --json").json["starts_now"]
    assert host.running("-g 2 --no-wait", user=BOB).got == [2, 3]
    host.queued(user=CAROL)
    first.finish()
    assert limited[0].started() == [0]


def test_a_small_job_behind_its_owners_large_one_holds_nobody_up(host):
    host.running()
    host.queued("-g 2")
    host.queued()
    assert host.gpus("-g 2 --no-wait", user=BOB) == [1, 2]


def test_jobs_that_arrive_together_keep_to_it(host):
    for index in range(4):
        host.hold(f"-G {index}")
    wait_until(lambda: [job["state"] for job in host.status()["jobs"]] == ["running"] * 2 + ["waiting"] * 2)
    assert host.run("gpuden run --no-wait true").returncode == 75 and host.states().count("leased") == 2


def test_more_than_the_limit_fails_at_once(host):
    job = host.run("gpuden run -g 3 true")
    assert job.returncode == 125 and "max_gpus_per_user" in job.err


def test_a_reservation_counts_and_the_runs_in_it_do_not(host):
    reserve(host, "-g 2 -t 1h")
    assert [host.running().got, host.running().got] == [[0], [1]]
    assert host.run("gpuden run --no-wait true").returncode == 75
    assert host.run("gpuden reserve --no-wait -t 1h").returncode == 75


def test_a_shared_gpu_counts_once_for_each_user_on_it(host):
    assert [sharer(host, "15G").got for _ in range(4)] == [[0], [0], [1], [1]]
    assert host.run("gpuden run --share 15G --no-wait true").returncode == 75
    assert [sharer(host, "1G", user=BOB).got, host.running(user=BOB).got] == [[0], [2]]
    assert host.run("gpuden run --no-wait true", user=BOB).returncode == 75


def test_nested_runs_do_not_count(host):
    assert host.gpus("-g 2 gpuden run -G 1") == [1]


@pytest.mark.parametrize(
    ("path", "value", "said"),
    [("/etc/gpuden.toml", '"2"', "a number"), ("/home/.config/gpuden/config.toml", "9", "site's")],
)
def test_it_is_a_number_and_the_sites_to_set(host, path, value, said):
    host.write(path, f"max_gpus_per_user = {value}")
    assert said in host.run("gpuden run true").err
