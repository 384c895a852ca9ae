"""reserve, release and cancel."""

import os
import signal
from pathlib import Path

import pytest
from pretend import ALICE, BOB, CAROL, ROOT, wait_until
from pretend.process import state
from test_share import sharer
from test_status import squat


def reserve(host, options="-t 1h", **how):
    job = host.run(f"gpuden reserve {options}", **how)
    assert job.returncode == 0, job.err
    return job.out.strip()


def ids(host):
    return [job["id"] for job in host.status()["jobs"]]


def holder_of(host, reservation):
    return next(pid for pid in host.residents() if reservation in Path(f"/proc/{pid}/comm").read_text())


@pytest.mark.root
def test_reserved_gpus_are_their_owners_first_and_nobody_elses(host):
    reserve(host, "-G 2,3 -t 1h -n notebook")
    assert host.run("gpuden run -G 2 --no-wait true", user=BOB).returncode == 75
    assert [host.running().got for _ in range(3)] == [[2], [3], [0]]
    assert host.states() == ["leased", "free", "leased", "leased"]
    record = next(job for job in host.status()["jobs"] if job["reservation"])
    assert (record["user"], record["gpus"], record["note"]) == ("user1", [2, 3], "notebook")
    assert 3000 < record["seconds_left"] <= 3600


def test_a_run_can_take_reserved_and_free_gpus_together(make_host):
    host = make_host(4)
    reserve(host, "-G 3 -t 1h")
    host.change(3, computing="1")
    assert host.gpus("-g 2") == [0, 3]


@pytest.mark.root
def test_the_owner_passes_those_who_wait_for_the_reserved_gpu(make_host):
    host = make_host(1)
    reserve(host)
    other = host.queued(user=BOB)
    first, second = host.running(), host.queued()
    first.finish()
    assert second.started() == [0]
    second.finish()
    assert [sharer(host, "20G").got, sharer(host, "20G").got] == [[0], [0]]
    assert other.poll() is None and host.status()["jobs"][-1]["state"] == "waiting"


@pytest.mark.root
def test_a_reservation_queues_and_its_start_wakes_its_owners_runs(make_host):
    host = make_host(1)
    holder = host.running(user=BOB)
    assert host.run("gpuden reserve --no-wait -t 1h").returncode == 75
    host.start("gpuden reserve -t 1h").says("waiting for")
    host.queued(user=CAROL)
    own = host.queued()
    holder.finish()
    assert own.started() == [0]


def test_env_gives_a_shell_the_reserved_gpus(host):
    assert "gpuden reserve" in host.run("gpuden env").err
    reserve(host, "-G 1 -t 1h")
    reserve(host, "-G 3 -t 1h")
    assert host.sh('eval "$(gpuden env)"; which-gpus; gpuden run which-gpus').out.split() == ["[1,3]", "[1]"]


@pytest.mark.root
def test_it_outlives_the_terminal_and_ends_on_time_even_if_stopped(make_host):
    host = make_host(1)
    shell = host.start(["sh", "-c", "echo $(gpuden reserve -t 4s); cat"])
    holder = holder_of(host, shell.line())
    os.killpg(shell.pid, signal.SIGHUP)
    os.kill(holder, signal.SIGHUP)
    os.kill(holder, signal.SIGSTOP)
    wait_until(lambda: state(holder) != "S")
    assert host.gpus(user=BOB) == [0]
    wait_until(lambda: host.run("gpuden report --json").json["users"])
    assert host.run("gpuden report --json").json["users"][0]["gpu_hours"] >= 4 / 3600


@pytest.mark.parametrize("end", ["release", "kill"])
@pytest.mark.root
def test_a_job_keeps_its_gpu_when_the_reservation_ends(make_host, end):
    host = make_host(2)
    reservation = reserve(host, "-g 2 -t 1h")
    job = host.running()
    if end == "kill":
        os.kill(holder_of(host, reservation), signal.SIGKILL)
    else:
        host.run("gpuden release")
    assert host.running(user=BOB).got == [1]
    assert [job["program"] for job in host.status()["jobs"]] == ["which-gpus", "which-gpus"]
    waiter = host.queued(user=CAROL)
    job.finish()
    assert waiter.started() == [0]


@pytest.mark.root
def test_release_gives_back_only_ones_own(host):
    first, second, others = reserve(host), reserve(host), reserve(host, user=BOB)
    assert "user2's" in host.run(f"gpuden release {first} {others}").err
    assert host.run(f"gpuden release {first}").returncode == 0 and ids(host) == [second, others]
    assert host.run("gpuden release").returncode == 0 and ids(host) == [others]
    host.running()
    assert "not a reservation" in host.run(f"gpuden release {ids(host)[-1]}").err


@pytest.mark.root
def test_another_user_cannot_borrow_a_reserved_gpu(make_host):
    host = make_host(1)
    door = f"\\0gpuden/1/lease/host/door/{reserve(host)}={host.cards[0].pci}"
    ask = f"import socket as s; c = s.socket(s.AF_UNIX); c.connect('{door}'); c.send(b'L')\n"
    ask += "print(len(s.recv_fds(c, 1, 1)[1]))"
    assert [host.run(["python3", "-c", ask], user=user).json for user in (ALICE, BOB)] == [1, 0]


@pytest.mark.parametrize(
    ("command", "code", "said"),
    [
        ("reserve", 2, "-t"),
        ("reserve -g 0 -t 1h", 2, "nothing"),
        ("reserve -g 9 -t 1h", 1, "only 4"),
        ("run gpuden reserve -t 1h", 1, "inside"),
        ("cancel", 2, "id"),
        ("cancel 4711", 2, "'4711'"),
        ("cancel 0badf00d", 1, "no job"),
    ],
)
def test_bad_requests(host, command, code, said):
    job = host.run(f"gpuden {command}")
    assert job.returncode == code and said in job.err


@pytest.mark.root
def test_cancel_ends_a_waiting_and_a_running_job(make_host):
    host = make_host(1)
    running = host.start("gpuden run sh -c 'setsid sleep 999 & echo; wait'")
    running.line()
    waiting = host.queued()
    waiting.send_signal(signal.SIGSTOP)
    assert host.run(["gpuden", "cancel", *ids(host)]).returncode == 0
    assert host.names() == set()
    assert (running.finish().returncode, waiting.finish().returncode, waiting.out) == (-15, -15, "")


@pytest.mark.root
def test_cancel_lets_a_job_clean_up_and_needs_no_keeper(make_host):
    host = make_host(1)
    job = host.start(["gpuden", "run", "sh", "-c", "trap 'sleep 0.3 && echo saved; exit' TERM; echo; read x"])
    job.line()
    os.kill(job.keeper, signal.SIGKILL)
    assert host.run(["gpuden", "cancel", *ids(host)]).returncode == 0
    assert job.finish().out == "saved\n"


@pytest.mark.root
def test_cancel_kills_a_job_that_ignores_it_like_a_time_limit(make_host):
    host = make_host(1)
    job = host.start(["gpuden", "run", "sh", "-c", "trap '' TERM; echo; read x"])
    job.line()
    assert host.run(["gpuden", "cancel", *ids(host)]).returncode == 0
    assert job.finish().returncode == -9


@pytest.mark.root
def test_cancel_leaves_other_users_jobs_and_a_process_that_only_has_the_pid(make_host):
    host = make_host(1)
    job = host.running(user=BOB)
    assert host.run(["gpuden", "cancel", *ids(host)]).returncode == 1 and job.poll() is None
    assert host.run(["gpuden", "cancel", *ids(host)], user=ROOT).returncode == 0
    # The kernel goes on naming the pid that listened, as it does when that pid has been used again.
    script = "import os, signal, socket, sys; s = socket.socket(socket.AF_UNIX)\n"
    script += "s.bind('\\0gpuden/1/job/0badf00d/r/0/1/t=1;')\n"
    script += "s.listen(); os.fork() or signal.pause()\n"
    script += "s.close(); print(flush=True); sys.stdin.read()"
    bystander = host.start(["python3", "-c", script])
    bystander.line()
    assert host.status()["jobs"][0]["pid"] == host.inside(bystander.pid)
    assert host.run("gpuden cancel 0badf00d").returncode == 0
    assert bystander.finish().returncode == 0


def test_status_points_out_an_idle_lease_and_use_beside_it(make_host):
    host = make_host(3)
    for index, card in enumerate(host.cards[:2]):
        squat(host, f"job/0badf00{index}/r/0/1/t=1;s=host;g={card.pci};", f"lease/host/gpu/{card.pci}", user=BOB)
    host.change(1, load=80, computing="1")
    an_hour_on = "unshare --time --fork --boottime 3600 gpuden status"
    gpus = host.run(f"{an_hour_on} --json", user=ROOT).json["gpus"]
    assert [gpu["idle"] for gpu in gpus] == [True, False, None]
    text = host.run(an_hour_on, user=ROOT).out
    assert "GPU 0 is idle" in text and "GPU 1 is idle" not in text
    assert "GPU 1 is used outside gpuden by root (pid 1, 512M)" in text or os.geteuid() != 0
    host.running("-G 2")
    assert host.status()["gpus"][2]["idle"] is False


@pytest.mark.root
def test_the_gpu_of_ones_own_notebook_can_be_reserved_by_its_owner_alone(host):
    notebook = host.start("sh -c 'echo; exec cat'")
    notebook.line()
    host.change(1, computing=host.inside(notebook.pid))
    assert host.run("gpuden reserve -G 1 -t 1h --no-wait", user=BOB).returncode == 75
    host.queued("-G 1", user=BOB)
    reserve(host, "-G 1 -t 1h --no-wait")
    assert [job["gpus"] for job in host.status()["jobs"] if job["reservation"]] == [[1]]
