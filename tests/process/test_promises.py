"""The eight promises of docs/architecture.md, in their order."""

import os
import signal
import stat

import pytest
from pretend import ALICE, BOB, CAROL, ROOT, USERS, wait_until
from pretend.process import state

PYTHON = "/usr/bin/python3"


@pytest.mark.root
def test_1_one_holder(host):
    jobs = [host.hold("--no-wait", user=user, umask=0o077) for user in USERS]
    wait_until(lambda: sum(job.poll() is not None for job in jobs) >= 4)
    winners = [job for job in jobs if job.poll() is None]
    assert sorted(job.started() for job in winners) == [[0], [1], [2], [3]]
    assert [job.returncode for job in jobs if job not in winners] == [75] * 4


@pytest.mark.parametrize("victims", [["front"], ["keeper"], ["front", "keeper"]], ids="+".join)
def test_2_the_lease_outlives_gpuden_but_not_the_job(make_host, victims):
    host = make_host(1)
    first = host.running()
    pids = {"front": first.pid, "keeper": first.keeper}
    for victim in victims:
        os.kill(pids[victim], signal.SIGKILL)
        wait_until(lambda pid=pids[victim]: state(pid) is None)
    assert host.run("gpuden run --no-wait true", user=BOB).returncode == 75
    second = host.queued(user=BOB)
    first.finish()
    assert second.started() == [0]
    second.finish()
    assert host.names() == set()


def test_2_a_job_that_closes_its_descriptors_keeps_its_lease_when_gpuden_is_killed(make_host):
    host = make_host(1)
    job = host.start(["gpuden", "run", PYTHON, "-uc", "import os; os.closerange(3, 9999); print(); input()"])
    job.line()
    job.kill()
    job.wait()
    assert host.states() == ["leased"]


def test_2_a_crash_of_everything_leaves_nothing(host):
    job = host.running("-g 2 -c 1")
    os.killpg(job.pid, signal.SIGKILL)
    job.finish()
    wait_until(lambda: not host.residents())
    assert host.names() == set()


STEPS = [f"bind {n}" for n in range(1, 4)] + [f"listen {n}" for n in range(1, 5)]
STEPS += ["fork 1", "fork 2", "mkdir 1", "unshare 1", "waitpid 1", "unlinkat 1"]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("blow", [signal.SIGSTOP, signal.SIGKILL], ids=["stopped", "killed"])
def test_3_gpuden_struck_at_any_step_does_not_keep_a_gpu(make_host, step, blow):
    host = make_host(2, nvml="absent")
    tripwire = {"LD_PRELOAD": "/mnt/bin/libtripwire.so", "TRIPWIRE": f"{step} {int(blow)}"}
    host.start(f"gpuden run -G 0 --fence {'namespaces' if 'unshare' in step else 'auto'} true", env=tripwire)
    wait_until(host.path("/tmp/tripped").exists)
    assert host.gpus("-G 0", user=BOB) == [0]


@pytest.mark.parametrize("step", ["bind 2", "bind 4", "listen 2", "listen 4", "recvmsg 1", "fork 2", "waitpid 2"])
@pytest.mark.parametrize("blow", [signal.SIGSTOP, signal.SIGKILL], ids=["stopped", "killed"])
@pytest.mark.parametrize("kind", ["share", "reserved"])
def test_3_nor_does_one_that_is_joining_another_lease(make_host, step, blow, kind):
    host = make_host(1)
    first = host.start("gpuden run --share 1G cat" if kind == "share" else "gpuden reserve -t 1h")
    first.says("gpuden: ")
    tripwire = {"LD_PRELOAD": "/mnt/bin/libtripwire.so", "TRIPWIRE": f"{step} {int(blow)}"}
    host.start("gpuden run --share 1G true", env=tripwire)
    wait_until(host.path("/tmp/tripped").exists)
    first.finish()
    host.run("gpuden release")
    assert host.gpus(user=BOB) == [0]


def test_3_stopped_supervisors_do_not_keep_the_gpu_of_an_ended_job(make_host):
    host = make_host(1)
    first = host.running()
    second = host.queued(user=BOB)
    for pid in (first.pid, first.keeper):
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda pid=pid: state(pid) == "T")
    first.stdin.close()
    assert second.started() == [0]


@pytest.mark.parametrize("stopped", [1, 24])
def test_3_stopped_waiters_are_passed_and_keep_their_place(make_host, stopped):
    host = make_host(1, nvml="absent")
    holder = host.running()
    sleepers = [host.queued() for _ in range(stopped)]
    passer, last = host.queued(user=BOB), host.queued(user=CAROL)
    for job in sleepers:
        job.send_signal(signal.SIGSTOP)
    holder.finish()
    assert passer.started() == [0]
    sleepers[0].send_signal(signal.SIGCONT)
    wait_until(lambda: state(sleepers[0].pid) == "S" and state(last.pid) == "S")
    passer.finish()
    assert sleepers[0].started() == [0]


def test_4_among_equals_the_first_to_come_goes_first(make_host):
    host = make_host(1)
    holder = host.running()
    waiters = [host.queued(user=USERS[i % 8]) for i in range(24)]
    assert [job.told.split("place ")[1].split()[0] for job in waiters] == [str(i + 1) for i in range(24)]
    for job in waiters:
        holder.finish()
        assert job.started() == [0]
        holder = job


def test_4_a_large_job_takes_nothing_while_it_waits_and_is_not_starved(make_host):
    host = make_host(2)
    holder = host.running()
    large = host.queued("-g 2", user=BOB)
    assert host.states() == ["leased", "kept"]
    assert host.run("gpuden run --no-wait true", user=CAROL).returncode == 75
    small = host.queued(user=CAROL)
    holder.finish()
    assert large.started() == [0, 1]
    large.finish()
    assert len(small.started()) == 1


def test_4_a_later_job_passes_on_a_gpu_that_no_earlier_one_can_use(host):
    host.running("-G 2")
    host.queued("--model A100 -g 2", user=BOB)
    assert host.gpus("--no-wait", user=CAROL) == [0]
    assert host.run("gpuden run --no-wait -G 3 true", user=CAROL).returncode == 75


def test_4_a_waiter_that_gives_up_lets_the_next_one_start(make_host):
    host = make_host(2)
    host.running()
    large, small = host.queued("-g 2"), host.queued()
    large.terminate()
    assert small.started() == [1]


def test_5_only_narrow(host):
    mask = {"CUDA_VISIBLE_DEVICES": "1,3", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    assert [host.running(env=mask).got for _ in range(2)] == [[1], [3]]
    assert host.run("gpuden run --no-wait true", env=mask).returncode == 75
    refused = host.run("gpuden run -G 0 true", env=mask)
    assert refused.returncode == 125
    assert "outside CUDA_VISIBLE_DEVICES='1,3'" in refused.err


CALLER = """
import os, resource, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2, signal.SIGRTMIN + 3])
for ignored in (signal.SIGHUP, signal.SIGCHLD): signal.signal(ignored, signal.SIG_IGN)
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_NOFILE, (200, 1000))
os.umask(0o027)
os.chdir("/var/tmp")
os.dup2(1, 7)
os.execvp(sys.argv[1], sys.argv[1:])
"""


@pytest.mark.parametrize("user", [ALICE, ROOT])
@pytest.mark.parametrize("fence", ["landlock", "namespaces", "off"])
def test_6_invisible(host, fence, user):
    def look(command):
        direct, wrapped = (
            host.run([PYTHON, "-c", CALLER, *prefix, *command], user=user)
            for prefix in ([], ["gpuden", "run", "--fence", fence])
        )
        assert direct.returncode == wrapped.returncode == 0
        return direct.out, wrapped.out

    fields = "SigBlk|SigIgn|Umask|Uid|Gid|Seccomp|Cpus_allowed|CapEff" + ("|NoNewPrivs" if fence != "landlock" else "")
    for command in (
        ["grep", "-E", f"^({fields})", "/proc/self/status"],
        ["cat", "/proc/self/limits"],
        ["pwd"],
        ["printf", "<%s>", "", "a b", "--", "-g", "[1,2]", "++", "--help", "\n", "$HOME"],
    ):
        direct, wrapped = look(command)
        assert direct == wrapped != ""
    direct, wrapped = look(["ls", "/proc/self/fd"])
    assert direct.split() == [fd for fd in wrapped.split() if int(fd) < 300]


def test_7_what_could_not_be_applied_or_known_is_said_once(make_host):
    host = make_host(2, nvml="absent")
    job = host.run("refuse landlock refuse unshare gpuden run -G 1 which-gpus", env={"TMPDIR": "/nowhere"})
    assert job.gpus == [1]
    for notice in ("no fence, only masks", "cannot see who uses GPUs outside gpuden", "/nowhere cannot be used"):
        assert job.err.count(notice) == 1


def test_7_a_healthy_launch_says_one_line(host):
    assert len(host.run("gpuden run true").err.splitlines()) == 1
    assert host.run("gpuden run -q true").err == ""


@pytest.mark.parametrize("umask", [0, 0o077, 0o777])
def test_8_nothing_shared_on_disk(host, umask):
    def on_disk():
        folders = ("/tmp", "/var/tmp", "/dev/shm", "/home")
        return [path for folder in folders for path in host.path(folder).rglob("*")]

    job = host.running("-g 2", umask=umask)
    host.queued("-g 4", user=BOB, umask=umask)
    assert [stat.S_IMODE(path.stat().st_mode) for path in on_disk()] == [0o700]
    host.processes[-1].kill()
    job.finish()
    assert on_disk() == []


def test_4_hundreds_of_jobs_that_arrive_at_once_all_run(make_host, build):
    jobs = 40 if build.name == "sanitize" else 300  # the sanitizers would take all memory
    host = make_host(2, nvml="absent")
    script = f"for n in $(seq {jobs}); do gpuden run -q --fence off which-gpus --work 1 & done; wait"
    output, _ = host.start(["sh", "-c", script]).communicate(timeout=180)
    assert output.count(b"[") == jobs and b"clash" not in output


def test_4_more_jobs_than_one_has_room_to_answer_leave_the_driver_to_it(make_host, build):
    """The first has barred the GPU, and so is in the way of all. Whoever took it for stopped would ask the driver."""
    jobs = 40 if build.name == "sanitize" else 560
    host = make_host(1)
    host.change(0, computing=1)
    host.queued("--fence off")
    script = f"for n in $(seq {jobs}); do gpuden run --fence off true & done 2>&1 | grep -c -m {jobs} 'waiting for'"
    assert host.start(["sh", "-c", script]).line() == str(jobs)
    assert len([name for name in host.names() if "/barred/" in name]) == 1
