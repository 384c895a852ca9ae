"""What can happen to a job while it waits, and to the GPUs meanwhile."""

import os
import pty
import signal
import termios

import pytest
from pretend import ALICE, BOB, CAROL, Card, wait_until
from pretend.process import read_until, state
from test_reserve import reserve

PYTHON = "/usr/bin/python3"

# As many visits as some thousand `status` calls make.
FILL_BACKLOGS = """
import socket
for name in {line.split("@")[1].strip() for line in open("/proc/net/unix") if "@gpuden/" in line}:
    while True:
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as visitor:
            if visitor.connect_ex("\\0" + name):
                break
"""


def test_a_waiter_starts_when_the_limit_is_lifted(make_host):
    host = make_host(4)
    host.write("/etc/gpuden.toml", "max_gpus_per_user = 1")
    host.running()
    waiters = [host.queued() for _ in range(3)]
    host.write("/etc/gpuden.toml", "")
    assert [job.started() for job in waiters] == [[1], [2], [3]]


@pytest.mark.root
def test_a_waiter_keeps_to_a_limit_that_is_set_later(make_host):
    host = make_host(2)
    host.running()
    other = host.running(user=BOB)
    limited, last = host.queued(), host.queued(user=CAROL)
    host.write("/etc/gpuden.d/limit.toml", "max_gpus_per_user = 1")
    other.finish()
    assert last.started() == [1] and limited.poll() is None


@pytest.mark.parametrize("ahead", [0, 3])
def test_a_waiter_does_not_start_on_a_gpu_that_was_excluded_meanwhile(make_host, ahead):
    host = make_host(2)
    first, second = host.running(), host.running()
    for _ in range(ahead):
        host.queued("-G 1", user=BOB)
    waiter, doomed = host.queued(user=BOB), host.queued("-G 0", user=CAROL)
    host.write("/etc/gpuden.toml", "exclude = [0]")
    first.finish()
    assert doomed.finish().returncode == 125 and "excluded by /etc/gpuden.toml" in doomed.err
    for job in host.processes[2 : 2 + ahead]:
        job.terminate()
    second.finish()
    assert waiter.started() == [1]


def test_a_slip_in_the_settings_costs_no_waiter_its_place(make_host):
    host = make_host(1)
    holder = host.running()
    waiter = host.queued()
    host.write("/etc/gpuden.toml", "exclude = [")
    holder.finish()
    assert waiter.started() == [0]
    assert "/etc/gpuden.toml" in waiter.says("goes by earlier settings")


@pytest.mark.root
def test_with_a_limit_a_reservation_and_two_models_a_job_rests_and_takes_nothing(make_host):
    host = make_host([Card(model="NVIDIA TITAN V"), Card(model="NVIDIA TITAN V"), Card(), Card()])
    host.write("/etc/gpuden.toml", "max_gpus_per_user = 2")
    reserve(host, "-G 0 -t 1h")
    other = host.running("-G 1", user=BOB)
    waiter = host.queued("-g 2")
    assert host.status()["jobs"][-1]["waits_for"] == "user_limit"
    assert host.gpus("--no-wait -g 2", user=CAROL) == [2, 3]
    other.finish()
    assert waiter.started() == [0, 1]


@pytest.mark.root
def test_a_reservations_owner_grows_past_a_job_that_waits_for_it(make_host):
    host = make_host(2)
    reserve(host, "-G 0 -t 1h")
    host.queued("-g 2", user=BOB)
    assert host.gpus("-g 2 --no-wait") == [0, 1]


@pytest.mark.two_cpus
def test_a_nested_run_queues_for_cpus_like_any_other(make_host):
    host = make_host(2, cpus=None)
    count = len(os.sched_getaffinity(0))
    host.running("-g 0 -c 1")
    host.queued(f"-g 0 -c {count}", user=BOB)
    assert host.run("gpuden run gpuden run --no-wait -c 1 true", user=CAROL).returncode == 75


@pytest.mark.parametrize("command", ["run -t 1s sleep 600", "reserve -t 1s"])
@pytest.mark.parametrize("moment", ["before it waits", "while it waits"])
def test_a_terminal_on_hold_keeps_no_gpu_past_the_limit(make_host, command, moment):
    host = make_host(1)
    holder = host.running()
    screen, terminal = pty.openpty()
    if moment == "before it waits":
        termios.tcflow(terminal, termios.TCOOFF)
    job = host.start(f"gpuden {command}", stdout=terminal, stderr=terminal)
    wait_until(lambda: len(host.status()["jobs"]) == 2)
    termios.tcflow(terminal, termios.TCOOFF)
    last = host.queued(user=BOB)
    holder.finish()
    assert last.started() == [0]
    termios.tcflow(terminal, termios.TCOON)
    assert "GPU 0" in read_until(screen, "time limit" if "run" in command else "sooner")
    job.wait()
    os.close(screen)
    os.close(terminal)


def test_a_child_that_is_stopped_before_it_can_arm_its_timer_is_woken(make_host):
    host = make_host(1, nvml="absent")
    tripwire = {"LD_PRELOAD": "/mnt/bin/libtripwire.so", "TRIPWIRE": f"timer_create 3 {int(signal.SIGSTOP)}"}
    assert host.gpus("--fence off", env=tripwire) == [0]
    assert host.path("/tmp/tripped").exists()


@pytest.mark.root
def test_a_full_backlog_leaves_the_owner_known_the_limit_holding_and_the_place_kept(make_host):
    host = make_host(2)
    host.write("/etc/gpuden.toml", "max_gpus_per_user = 1")
    orphan = host.running()
    for pid in (orphan.pid, orphan.keeper):
        os.kill(pid, signal.SIGKILL)
    stopped = host.queued("-G 0", user=BOB)
    stopped.send_signal(signal.SIGSTOP)
    wait_until(lambda: state(stopped.pid) == "T")
    assert host.run([PYTHON, "-c", FILL_BACKLOGS]).returncode == 0

    jobs = host.status()["jobs"]
    assert [(job["uid"], job["state"], job["pid"]) for job in jobs] == [
        (ALICE, "running", None),
        (BOB, "waiting", None),
    ]
    assert host.run("gpuden run --no-wait -G 1 true").returncode == 75
    later = host.queued("-G 0", user=CAROL)
    stopped.send_signal(signal.SIGCONT)
    wait_until(lambda: host.status()["jobs"][1]["pid"] == host.inside(stopped.pid))
    assert host.run(f"gpuden cancel {jobs[0]['id']}").returncode == 0
    assert stopped.started() == [0] and later.poll() is None
