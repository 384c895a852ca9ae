"""Eight users race for eight GPUs while their processes are killed and stopped at random."""

import contextlib
import json
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pretend import USERS, wait_until
from pretend.process import children

SEED = 20261225
AT_ONCE = 24


def family(pid):
    """Descriptors for a process and its descendants, which cannot come to mean other processes."""
    found = []
    with contextlib.suppress(OSError):
        found.append(os.pidfd_open(pid))
        for child in children(pid):
            found += family(child)
    return found


def send(targets, number):
    for pidfd in targets:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(pidfd, number)


def strike(job, blow, dice):
    """Hits a job at a random moment: just after its start, while it waits, or while it runs."""
    pause = threading.Event().wait
    moment = dice.choice(["starting", "waiting", "running"])
    if moment == "running":
        job.says("job ")
    pause(dice.uniform(0, 0.3 if moment == "waiting" else 0.02))
    members = family(job.pid)
    targets = dice.sample(members, dice.randint(1, len(members)))
    send(targets, blow)
    if blow == signal.SIGSTOP:
        pause(dice.uniform(0, 1.2))
        send(members, signal.SIGCONT)
    for pidfd in members:
        os.close(pidfd)


def run_one(host, number):
    dice = random.Random(SEED + number)
    count = dice.randint(1, 3)
    fence = dice.choice(["require", "off"])
    blow = dice.choices([None, signal.SIGKILL, signal.SIGSTOP], [80, 14, 6])[0]
    command = f"gpuden run -g {count} --fence {fence} which-gpus --work {dice.randint(0, 40)}"
    with host.start(command, user=dice.choice(USERS), umask=0o077) as job:
        if blow:
            strike(job, blow, dice)
        job.finish()
    done = job.returncode == 0 and job.out.startswith("[") and len(json.loads(job.out)) == count
    return {"clash": "clash" in job.out, "lost": blow != signal.SIGKILL and not done, "blow": blow, "err": job.err}


@pytest.mark.root
def test_race(make_host, request):
    host = make_host(8)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        results = list(pool.map(lambda number: run_one(host, number), range(request.config.getoption("--race-jobs"))))
    assert {result["blow"] for result in results} == {None, signal.SIGKILL, signal.SIGSTOP}
    assert [result for result in results if result["clash"] or result["lost"]] == []
    wait_until(lambda: not host.residents())
    assert host.names() == set()
    for user in USERS:
        assert len(host.gpus("-g 8 --no-wait", user=user)) == 8
    assert list(host.path("/tmp").iterdir()) == []


def test_the_race_would_notice_a_clash(host):
    host.start("which-gpus --hold").started()
    assert "clash" in host.run("gpuden run which-gpus --work 0").out
