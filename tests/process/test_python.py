"""`reserve --while`, and the Python package over it."""

import json
import os
import signal
from pathlib import Path

import pytest
from pretend import BOB, ROOT, wait_until

PACKAGE = Path(__file__).parents[2] / "python/gpuden"
# It runs each line of its input, and prints its value or the exception's kind.
CONSOLE = """
import ctypes, datetime, json, os, subprocess, sys, threading, gpuden

def sees(*prefix):
    return json.loads(subprocess.check_output([*prefix, "which-gpus"]))

def start_cuda():
    return ctypes.CDLL("libcuda.so.1").cuInit(0)

for line in sys.stdin:
    try:
        statements, _, expression = line.rpartition(";")
        exec(statements)
        print(json.dumps(eval(expression.strip())), flush=True)
    except BaseException as error:
        print(json.dumps(type(error).__name__), flush=True)
"""


def install_package(host):
    for file in PACKAGE.glob("*.py"):
        host.write(f"/mnt/python/gpuden/{file.name}", file.read_text())
    host.environment["PYTHONPATH"] = "/mnt/python"


class Console:
    def __init__(self, host, prefix="", **how):
        install_package(host)
        self.process = host.start([*prefix.split(), "python3", "-c", CONSOLE], **how)

    def send(self, line):
        self.process.stdin.write(line.encode() + b"\n")

    def result(self):
        return json.loads(self.process.line())

    def __call__(self, line):
        self.send(line)
        return self.result()


def keeper_of(host, job):
    (keeper,) = (pid for pid in host.residents() if Path(f"/proc/{pid}/comm").read_text() == f"lease:{job}\n")
    return keeper


def test_a_lease_masks_the_process_until_its_block_ends(make_host):
    host = make_host(3)
    host.running()
    python = Console(host, env={"OMP_NUM_THREADS": "3"})
    before = python("dict(os.environ)")
    assert python("lease = gpuden.lease(2, time=datetime.timedelta(hours=2), note='--x').__enter__(); lease.gpus") == [
        1,
        2,
    ]
    assert python("sees()") == [1, 2] and python("lease.uuids") == [card.uuid for card in host.cards[1:]]
    job = host.status()["jobs"][1]
    assert (job["pid"], job["note"], job["program"]) == (host.inside(python.process.pid), "--x", "python3")
    assert 7100 < job["seconds_left"] <= 7200
    assert host.run("gpuden run --no-wait true").returncode == 75, "it is not lent to its owner's other work"
    assert python("sees('gpuden', 'run', '-g1')") == [1], "but its own children divide it"
    assert python("lease.__exit__(); lease.held") is False
    assert host.states() == ["leased", "free", "free"] and python("dict(os.environ)") == before


@pytest.mark.parametrize("keeper_gets", [0, signal.SIGKILL, signal.SIGSTOP])
def test_it_lasts_exactly_as_long_as_the_process(make_host, keeper_gets):
    host = make_host(1)
    python = Console(host)
    os.kill(keeper_of(host, python("gpuden.lease().id")), keeper_gets)
    assert host.run("gpuden run --no-wait true", user=BOB).returncode == 75
    waiter = host.queued(user=BOB)
    python.process.kill()
    assert waiter.started() == [0]


def test_a_forked_child_neither_ends_it_nor_prolongs_it(make_host):
    host = make_host(1)
    python = Console(host)
    python("lease = gpuden.lease(); os.fork() or (lease.release(), os._exit(0)); os.wait()")
    assert host.states() == ["leased"]
    python("os.fork() or threading.Event().wait()")
    python.process.kill()
    assert host.gpus() == [0]


@pytest.mark.parametrize("how", ["Ctrl-C", "a notebook's interrupt", "kill -9"])
def test_a_waiting_process_leaves_the_queue(make_host, how):
    host = make_host(1)
    holder = host.running(user=BOB)
    python = Console(host)
    python.send("gpuden.lease().gpus")
    python.process.says("waiting for")
    if how == "kill -9":
        python.process.kill()
        wait_until(lambda: len(host.status()["jobs"]) == 1)
        return
    (os.killpg if how == "Ctrl-C" else os.kill)(python.process.pid, signal.SIGINT)
    assert python.result() == "KeyboardInterrupt" and len(host.status()["jobs"]) == 1
    python.send("gpuden.lease().gpus")
    holder.finish()
    assert python.result() == [0]


def test_errors_have_kinds(make_host):
    host = make_host(1)
    host.write("/etc/gpuden.d/time.toml", 'max_time = "1h"')
    host.running(user=BOB)
    python = Console(host)
    expected = {
        "lease(wait=0)": "Busy",
        "lease(wait=0.01)": "Busy",
        "lease(2)": "Impossible",
        "lease(model='H200')": "Impossible",
        "lease(time='2h')": "Impossible",
        "lease(time='soon')": "UsageError",
        "lease(-1)": "UsageError",
        "submit(['true'], wait=0)": "Busy",
        "submit(['true'], ids=[5])": "Impossible",
        "submit(['true'], cpus=0)": "UsageError",
        "submit('true')": "UsageError",
        "submit(['--dry-run'])": "BadCommand",
        "Submitted('0badf00d').wait()": "Error",
    }
    assert {call: python(f"gpuden.{call}") for call in expected} == expected
    host.write("/etc/gpuden.toml", "exclude = [")
    assert python("gpuden.status()") == python("gpuden.lease()") == "Error"


def check_started_cuda_is_refused(host):
    python = Console(host)
    assert python("ctypes.CDLL('libcuda.so.1'); gpuden.lease(ids=[1]).release()") is None
    assert python("start_cuda()") == 0
    assert python("gpuden.lease()") == "CudaStarted" and host.status()["jobs"] == []


def test_it_refuses_once_cuda_has_started(host):
    check_started_cuda_is_refused(host)


def test_a_process_that_has_used_its_gpu_gets_the_same_one_again(make_host):
    host = make_host(2)
    first = host.running()
    python = Console(host)
    assert python("lease = gpuden.lease(); start_cuda(); lease.release(); lease.gpus") == [1]
    host.change(1, computing=host.inside(python.process.pid))
    first.finish()
    assert python("gpuden.lease(2)") == "CudaStarted"
    assert python("gpuden.lease(wait=0).gpus") == [1]


def test_a_process_has_one_lease(host):
    python = Console(host)
    assert python("lease = gpuden.lease(); gpuden.lease() is lease") is True
    assert python("gpuden.lease(2)") == "UsageError"
    assert (
        python("from concurrent import futures; futures.ThreadPoolExecutor().submit(gpuden.lease).result()")
        == "UsageError"
    )
    assert host.run(f"gpuden cancel {python('lease.id')}").returncode == 0
    assert python("lease.held") is False
    assert python("lease = gpuden.lease(time=0.2); len(sees())") == 1
    wait_until(lambda: python("lease.held") is False)
    assert "leased" not in host.states()


def test_inside_a_job_it_divides_that_jobs_gpus(host):
    python = Console(host, "gpuden run -q -G 2,3")
    assert python("gpuden.lease(3)") == "Impossible"
    assert python("gpuden.lease().gpus") == python("sees()") == [2]
    assert "leftover" not in python.process.finish().err and python.process.returncode == 0


def test_status_and_submit_give_values(host):
    host.running("-G 0 -n hello")
    python = Console(host, env={"HOME": "/tmp"})
    assert python("now = gpuden.status(); [now.host, now.jobs[0].note, [gpu.index for gpu in now.free]]") == [
        "node1",
        "hello",
        [1, 2, 3],
    ]
    python("first = gpuden.submit(['which-gpus'], ids='2-3', cwd='/tmp'); 0")
    python(
        "second = gpuden.submit(['sh', '-c', 'exit $X'], after=[first], env={**os.environ, 'X': '7'}, cwd='/tmp'); 0"
    )
    assert python("done = second.wait(); [done.state, done.exit_code]") == ["failed", 7]
    assert python("gpuden.submit(['true'], after_any=[second], resumable=True, cwd='/tmp').wait().state") == "succeeded"
    assert "[2,3]" in python("open(first.progress().log).read()")
    assert python("job = gpuden.submit(['true'], ids=0, cwd='/tmp'); job.cancel(); job.wait().state") == "cancelled"


def test_a_shell_leases_for_itself(host):
    other = Console(host)
    other("gpuden.lease(ids=0).gpus")
    script = (
        'gpuden reserve --while $$ -G 3 >&2 && eval "$(gpuden env)"; which-gpus; gpuden run which-gpus; gpuden release'
    )
    shell = host.sh(script + "; gpuden cancel --all; gpuden status --json")
    assert shell.out.startswith("[3]\n[3]\n"), shell.err
    assert [job["gpus"] for job in json.loads(shell.out[8:])["jobs"]] == [[0]]


@pytest.mark.root
def test_what_while_refuses(host):
    others = host.inside(host.running(user=ROOT).pid)
    for options, words in {
        f"--while {others}": "another user's",
        "--while 4194303": "there is no process",
        "--while me": "is no process id",
        "--while 1 --at +2h -t 1h": "do not combine",
        "--share 1G -t 1h": "needs --while",
    }.items():
        refused = host.run(f"gpuden reserve {options}")
        assert refused.returncode in (1, 2) and words in refused.err


def test_a_child_joins_its_parents_lease_only_by_the_same_call(host):
    install_package(host)
    script = """import gpuden, subprocess, sys
if sys.argv[1] == "part":
    lease = gpuden.lease(gpus=1)
else:
    with gpuden.lease(gpus=2, wait=0) as lease:
        for role in ("again", "again", "part") if sys.argv[1] == "first" else ():
            subprocess.run([sys.executable, sys.argv[0], role])
        assert lease.held
print(lease.id, len(lease.gpus))"""
    host.write("/tmp/train.py", script)
    again, once_more, part, first = host.run("python3 /tmp/train.py first").out.splitlines()
    assert again == once_more == first and part.split()[1] == "1" and part[:8] != first[:8]
