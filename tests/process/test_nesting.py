import os

import pytest
from pretend import BOB

FENCES = pytest.mark.parametrize("fence", ["require", "off"])


@FENCES
def test_inner_runs_divide_the_outer_lease_and_queue_for_it(host, fence):
    inner = f"gpuden run -g 1 --fence {fence} which-gpus --hold <&3 &"
    outer = host.start(["gpuden", "run", "-G", "1,3", "--fence", fence, "sh", "-c", f"exec 3<&0; {inner * 3} wait"])
    assert sorted([outer.started(), outer.started()]) == [[1], [3]]
    outer.says("waiting for 1 GPU")
    status = host.status(user=BOB)
    assert [gpu["state"] for gpu in status["gpus"]] == ["free", "leased", "free", "leased"]
    assert [job["inside"] for job in status["jobs"]] == [None] + [status["jobs"][0]["id"]] * 3
    assert outer.finish().gpus in ([1], [3])


@FENCES
def test_a_cleared_environment_does_not_escape_the_outer_lease(host, fence):
    bare = "env -i PATH=/mnt/bin ASAN_OPTIONS=detect_leaks=0"
    assert host.run(f"gpuden run -G 3 --fence {fence} {bare} gpuden run --no-wait which-gpus").gpus == [3]
    assert host.run(f"gpuden run -G 3 --fence {fence} {bare} gpuden run -G 0 true").returncode == 125


def test_an_inner_run_takes_the_whole_lease_by_default(host):
    assert host.run("gpuden run -G 2,3 gpuden run which-gpus").gpus == [2, 3]
    assert host.run("gpuden run -g 0 gpuden run which-gpus").gpus == []
    assert host.run("gpuden run -G 2,3 gpuden run -g 3 true").returncode == 125


def test_an_inner_run_does_not_queue_behind_the_hosts_waiters(make_host):
    host = make_host(1)
    outer = host.start("gpuden run sh -c 'echo; read go; gpuden run which-gpus'")
    outer.line()
    host.queued(user=BOB)
    assert outer.finish("\n").gpus == [0]


def test_the_variable_of_a_job_that_has_ended_is_ignored(host):
    assert host.gpus(env={"GPUDEN_JOB": host.run("gpuden run printenv GPUDEN_JOB").out.strip()}) == [0]


@pytest.mark.root
def test_behind_the_fence_other_users_are_unknown_rather_than_nobody(host):
    host.running(user=BOB)
    assert [job["user"] for job in host.run("gpuden run --fence namespaces gpuden status --json").json["jobs"]] == [
        None,
        "user1",
    ]


@pytest.mark.two_cpus
def test_inner_runs_divide_the_threads_and_the_cpus(make_host):
    host = make_host(2, cpus=2)
    two = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    assert host.run(f"taskset -c {two} gpuden run -g 2 gpuden run -g 1 printenv OMP_NUM_THREADS").out == "1\n"
    assert host.run("gpuden run -c 2 gpuden run -c 1 --no-wait nproc").out == "1\n"
