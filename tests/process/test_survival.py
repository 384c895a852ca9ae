"""The lease, the temp folder and the exit code, when gpuden's own processes or the job's are struck."""

import os
import signal

import pytest
from pretend import BOB, ROOT, wait_until
from pretend.process import children, state
from test_reserve import reserve

PYTHON = "/usr/bin/python3"

# Python's subprocess closes the inherited descriptors. The worker reports its temp folder when its input ends.
WORKER = "trap '' TERM; echo kept >$TMPDIR/f; echo $$; cat; cat $TMPDIR/f"
LAUNCHER = f"import subprocess; subprocess.run(['sh', '-c', {WORKER!r}], start_new_session=True)"


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: state(pid) is None)


def await_own_session(job):
    wait_until(lambda: os.getsid(job.keeper) == job.keeper)


def await_takeover(job):
    kill(job.keeper)
    job.says("keeper was killed")


def is_busy(host):
    return host.run("gpuden run --no-wait true").returncode == 75


@pytest.fixture
def one(make_host):
    return make_host(1)


def test_killing_the_process_group_leaves_the_lease_with_a_worker_in_its_own_session(one):
    job = one.start(["gpuden", "run", "--wait-all", PYTHON, "-c", LAUNCHER])
    job.line()
    await_own_session(job)
    os.killpg(job.pid, signal.SIGKILL)
    job.wait()
    assert is_busy(one) and one.run("gpuden run -g 0 true").returncode == 0
    assert job.finish().out == "kept\n"
    wait_until(lambda: not one.residents())
    assert one.names() == set() and list(one.path("/tmp").iterdir()) == []


def test_without_wait_all_that_worker_is_ended_before_the_next_job_starts(one):
    job = one.start(["gpuden", "run", PYTHON, "-c", LAUNCHER])
    worker = one.outside(job.line())
    waiter = one.queued(user=BOB)
    await_own_session(job)
    os.killpg(job.pid, signal.SIGKILL)
    assert waiter.started() == [0] and state(worker) is None


def test_the_front_keeps_the_lease_and_the_folder_of_a_job_that_closed_its_descriptors(one):
    script = "import os; os.closerange(3, 9999); print(); input(); print(os.path.isdir(os.environ['TMPDIR'])); exit(7)"
    job = one.start(["gpuden", "run", PYTHON, "-uc", script])
    job.line()
    await_takeover(job)
    assert is_busy(one) and one.run("gpuden run -g 0 true").returncode == 0
    assert (job.finish("\n").returncode, job.out) == (7, "True\n")
    assert one.names() == set() and list(one.path("/tmp").iterdir()) == []
    assert one.run("gpuden report --json").json["users"][0]["failed"] == 1


@pytest.mark.parametrize("moment", ["while the command runs", "after it"])
def test_the_front_waits_for_a_child_that_outlives_the_command(one, moment):
    script = f"import subprocess; subprocess.Popen(['sh', '-c', {WORKER!r}]); import signal; signal.pause()"
    job = one.start(["gpuden", "run", "--wait-all", PYTHON, "-c", script])
    job.line()
    command = job.job
    if moment == "while the command runs":
        await_takeover(job)
    kill(command)
    if moment == "after it":
        wait_until(lambda: not os.path.exists(f"/proc/{command}") and state(job.keeper) == "S")
        await_takeover(job)
    assert is_busy(one)
    assert (job.finish().returncode, job.out) == (-signal.SIGKILL, "kept\n")


def test_the_front_keeps_the_time_limit_even_if_it_was_stopped(one):
    job = one.running("-t 2s")
    keeper = job.keeper
    job.send_signal(signal.SIGSTOP)
    wait_until(lambda: state(job.pid) == "T")
    kill(keeper)
    assert job.wait() == 124


def test_the_front_spares_the_children_that_it_had_before(one):
    job = one.start(["sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!; exec gpuden run which-gpus --hold"])
    bystander = one.outside(job.line())
    job.started()
    kill(next(pid for pid in children(job.pid) if pid != bystander))
    assert job.finish().returncode == 0 and state(bystander) == "S"


def test_a_hang_up_that_the_caller_ignores_ends_no_worker(one):
    job = one.start(["nohup", "gpuden", "run", "--wait-all", "sh", "-c", "exec 3<&0; (cat <&3; echo done) & echo $$"])
    shell = int(job.line())
    wait_until(lambda: not one.path(f"/proc/{shell}").exists())
    os.killpg(job.pid, signal.SIGHUP)
    # Signals are passed on in order, so the hang-up has been dealt with when this one has.
    job.send_signal(signal.SIGTSTP)
    wait_until(lambda: all(state(pid) == "S" for pid in (job.pid, job.keeper, *children(job.keeper))))
    assert (job.finish().returncode, job.out) == (0, "done\n")


@pytest.mark.parametrize("way", ["group", "cancel"])
def test_a_job_whose_workers_are_cut_short_does_not_exit_0(one, way):
    job = one.start(["gpuden", "run", "--wait-all", "sh", "-c", "sleep 600 & echo $$"])
    shell = int(job.line())
    wait_until(lambda: not one.path(f"/proc/{shell}").exists() and state(job.keeper) == "S")
    if way == "group":
        os.killpg(job.pid, signal.SIGTERM)
    else:
        one.run(f"gpuden cancel {one.status()['jobs'][0]['id']}")
    assert job.finish().returncode == -signal.SIGTERM


@pytest.mark.root
def test_a_leftover_that_cannot_be_killed_is_named_and_not_reported_as_ended(one):
    one.write("/mnt/bin/as-root", one.path("/usr/bin/setpriv").read_bytes(), 0o4755)
    script = "exec 3<&0; as-root --reuid=0 sh -c 'echo $$; exec cat' <&3 & sleep 600 & read line </mnt/go"
    assert one.run("mkfifo -m 666 /mnt/go", user=ROOT).returncode == 0
    job = one.start(["gpuden", "run", "--fence", "off", "sh", "-c", script])
    leftover = job.line()
    one.path("/mnt/go").write_text("\n")
    assert f" {leftover})" in job.says("cannot end 1 leftover process")
    assert is_busy(one)
    assert "ended 1 leftover process (sleep " in job.finish().err


def test_cancel_and_release_work_from_behind_a_fence(host):
    reservation = reserve(host, "-G 1 -t 1h")
    running = host.running("-G 2")
    waiter = host.queued("-G 2")
    ids = [job["id"] for job in host.status()["jobs"] if job["id"] != reservation]
    inside = host.run(
        [
            "gpuden",
            "run",
            "-G",
            "0",
            "--fence",
            "require",
            "sh",
            "-ec",
            f"gpuden cancel {' '.join(ids)}; gpuden release",
        ]
    )
    assert inside.returncode == 0, inside.err
    assert [job.finish().returncode for job in (running, waiter)] == [-signal.SIGTERM] * 2
    assert host.states() == ["free"] * 4


def test_a_keeper_that_meets_an_error_leaves_the_job_its_folder_and_its_limit(one):
    job = one.start(["gpuden", "run", "-t", "1h", "sh", "-c", "echo kept >$TMPDIR/f; echo; read x; cat $TMPDIR/f; cat"])
    job.line()
    await_own_session(job)
    assert one.run(f"prlimit --nofile=0 --pid {one.inside(job.keeper)}").returncode == 0
    job.send_signal(signal.SIGWINCH)
    assert "gives up" in job.says("keeps the lease now")
    job.stdin.write(b"\n")
    assert job.line() == "kept" and is_busy(one)
    assert one.run(f"gpuden extend {one.status()['jobs'][0]['id']} 1m").returncode == 0
    assert job.finish().returncode == 0 and list(one.path("/tmp").iterdir()) == []
