"""One lease across network namespaces, and submitted jobs as seen from another."""

import os
import signal

import pytest
from pretend import ALICE, BOB, ROOT, Submitter, gate, wait_until
from pretend.process import state
from test_doctor import findings
from test_grants import CVD, SLURM

pytestmark = pytest.mark.root
SANDBOX = "bwrap --dev-bind / / --unshare-net"
# As a container runtime makes one: nothing is the host's but the files that are mounted in.
CONTAINER = """#!/bin/sh -e
[ $$ = 1 ] || exec unshare --net --mount --pid --kill-child --mount-proc=/mnt/proc "$0" "$@"
mount -t tmpfs own /run
cp -a /proc/driver /sys /mnt/bin /run; mkdir /run/dev; cp -a /dev/nvidia* /dev/null /dev/zero /run/dev
for name in $MOUNTED; do mount --bind /mnt/bin/$name /run/bin/$name; done
mount --move /mnt/proc /proc; mount --bind /run/driver /proc/driver
mount --rbind /run/dev /dev; mount --bind /run/sys /sys; mount --rbind /run/bin /mnt/bin
"$@"
"""
WAYS = {
    "unshare": "unshare --net",
    "bubblewrap": f"{SANDBOX} --unshare-pid",
    "only libcuda in common": "env MOUNTED=libcuda.so.1 /mnt/container",
    "only NVML in common": "env MOUNTED=libnvidia-ml.so.1 /mnt/container",
    "only gpuden in common": "env MOUNTED=gpuden /mnt/container",
}


@pytest.fixture
def host(make_host):
    made = make_host(2)
    made.write("/mnt/container", CONTAINER, 0o755)
    made.path("/mnt/proc").mkdir()
    return made


def inside(host, way, options=""):
    return host.start(f"{way} gpuden run {options} which-gpus --hold", user=ROOT)


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_each_keeps_off_the_others_gpu_and_notices_its_end(host, way):
    outer = host.running(user=BOB)
    inner = inside(host, way)
    assert (outer.got, inner.started()) == ([0], [1])

    waits_outside, waits_inside = host.queued("-G 1"), inside(host, way, "-G 0")
    assert "GPU 1: leased in another container" in waits_outside.says("GPU 1")
    assert "GPU 0: leased in another container" in waits_inside.says("GPU 0")
    outer.finish()
    inner.finish()
    assert (waits_inside.started(), waits_outside.started()) == ([0], [1])


def test_status_and_doctor_say_so(host):
    inside(host, SANDBOX, "-G 1").started()
    status = host.status()
    assert [gpu["state"] for gpu in status["gpus"]] == ["free", "leased"]
    assert [(job["gpus"], job["in_other_container"]) for job in status["jobs"]] == [([1], True)]
    assert "leased in another container" in host.run("gpuden status").out
    assert "GPU 1" in findings(host)["leased-in-another-container"]["evidence"][0]


@pytest.mark.parametrize("holding", ["run -G 0 --share 1G", "reserve -G 0 -t 1h", "reserve -G 0 --while 1"])
def test_every_kind_of_lease_counts(host, holding):
    host.start(f"gpuden {holding} {'which-gpus --hold' if 'run' in holding else ''}", user=ROOT).line()
    assert host.run(f"{SANDBOX} gpuden run -G 0 --share 1G --no-wait true", user=BOB).returncode == 75


def test_a_schedulers_job_counts_and_does_not_wait(host):
    slurm = SLURM | {"SLURM_JOB_GPUS": "0,1", CVD: "0,1"}
    host.start(f"{SANDBOX} gpuden run -G 1 sh -c 'echo; cat'").line()
    assert host.running(env=slurm).got == [0, 1]
    assert host.run(f"{SANDBOX} gpuden run -G 0 --no-wait true").returncode == 75


def test_the_lock_decides_even_where_the_queue_has_seen_the_gpu_free(host):
    late = host.start(
        "gpuden run -G 0 which-gpus", env={"LD_PRELOAD": "/mnt/bin/libtripwire.so", "TRIPWIRE": "timer_create 1 19"}
    )
    wait_until(lambda: state(late.pid) == "T")
    first = inside(host, SANDBOX, "-G 0")
    first.started()
    late.send_signal(signal.SIGCONT)
    late.says("leased in another container")
    first.finish()
    assert late.finish().gpus == [0]


def test_the_lock_lasts_as_long_as_the_job(host):
    job = host.running("-G 0")
    for pid in (job.keeper, job.pid):
        os.kill(pid, signal.SIGKILL)
    assert host.run(f"{SANDBOX} gpuden run -G 0 --no-wait true").returncode == 75
    job.finish()
    assert host.run(f"{SANDBOX} gpuden run -G 0 which-gpus").gpus == [0]


@pytest.mark.parametrize(
    "way",
    [
        SANDBOX,
        f"{SANDBOX} --unshare-pid --unsetenv GPUDEN_JOB",
        "env MOUNTED=libcuda.so.1 /mnt/container",
    ],
    ids=["by its keeper", "by its descriptors", "by GPUDEN_JOB"],
)
def test_a_container_that_a_job_starts_has_that_jobs_lease(host, way):
    script = f"{way} gpuden run --no-wait which-gpus; {way} gpuden run -G 0 true"
    job = host.run(["gpuden", "run", "-G", "1", "sh", "-c", script], user=ROOT)
    assert (job.out, job.returncode) == ("[1]\n", 125), job.err


def test_two_containers_of_one_job_divide_its_lease(host):
    script = f"exec 3<&0; for n in 1 2; do {SANDBOX} gpuden run -g 1 which-gpus --hold <&3 & done; wait"
    job = host.start(["gpuden", "run", "-g", "2", "sh", "-c", script])
    assert sorted(job.started() + job.started()) == [0, 1]


def test_a_container_that_may_be_waiting_for_its_own_job_is_told_what_to_pass(host):
    host.running("-g 2")
    inside(host, WAYS["only libcuda in common"]).says("-e GPUDEN_JOB")


@pytest.mark.parametrize(("here", "there"), [("", SANDBOX), (SANDBOX, "")], ids=["from a sandbox", "from the host"])
def test_a_running_job_is_neither_lost_nor_run_again_from_elsewhere(host, here, there):
    me = Submitter(host, ALICE)
    job = host.run([*here.split(), "gpuden", "submit", "sh", "-c", f"echo x >>/tmp/ran; {gate()}"]).out.strip()
    wait_until(lambda: me.lines("ran"))
    seen = wait_until(
        lambda: (row := host.run(f"{there} gpuden jobs --json").json["jobs"][0])["state"] != "waiting" and row
    )
    assert seen["state"] == "running" and "in another container" in seen["cause"]
    for words in (f"rerun {job}", f"clean {job}", f"wait {job}", f"submit --after {job} true"):
        refused = host.run(f"{there} gpuden {words}")
        assert refused.returncode != 0 and "in another container" in refused.err
    assert host.run(f"{there} gpuden rerun --failed").out == host.run(f"{there} gpuden clean --older-than 0").out == ""
    me.open_gate()
    me.reaches(job, "succeeded")
    assert me.lines("ran") == ["x"]


def test_what_failed_in_a_sandbox_is_not_swept_up_outside_it(host):
    me = Submitter(host, ALICE)
    job = host.run(f"{SANDBOX} gpuden submit false").out.strip()
    me.reaches(job, "failed")
    assert me.gpuden("rerun --failed").out == ""


@pytest.mark.parametrize("words", ["submit true", "each --detach", "reserve -t 1h"])
@pytest.mark.parametrize(
    "way",
    [
        "bwrap --dev-bind / / --unshare-pid --die-with-parent",
        "bwrap --dev-bind / / --unshare-pid --die-with-parent sh -c '\"$@\"; exit' sh",
        "unshare --map-current-user --pid --fork",
    ],
)
def test_nothing_is_left_in_a_sandbox_that_ends_with_the_command(host, way, words):
    refused = host.run(f"{way} gpuden {words}", given="true\n")
    assert refused.returncode != 0 and refused.out == "" and "use `gpuden run`" in refused.err
    assert Submitter(host).jobs() == {}
    assert host.run(f"{way} gpuden run which-gpus").gpus == [0]


def test_a_sandbox_that_stays_may_submit(host):
    job = host.run("bwrap --dev-bind / / --unshare-pid gpuden submit true").out.strip()
    assert Submitter(host).wait(job) == 0


def test_a_time_limit_holds_in_a_sandbox_that_has_the_hosts_proc(host):
    assert host.run("bwrap --dev-bind / / --unshare-pid gpuden run -t 0.2s sh -c 'sleep 600; true'").returncode == 124
