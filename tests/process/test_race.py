"""Eight users race for whole, shared and reserved GPUs while their processes are killed and stopped at random."""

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
from test_fairness import HOUR, add_history

SEED = 20261225
AT_ONCE = 24
KINDS = {"whole": 50, "share": 30, "reserve": 10, "while": 6, "submit": 4}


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


def reserve_and_use(host, number, dice, binaries):
    """Either a notebook in a reservation, under a uid that runs nothing else, or one that ends under a job."""
    count, work = dice.randint(1, 2), f"which-gpus --work {dice.randint(0, 150)}"
    first, second = dice.choice(binaries), dice.choice(binaries)
    if dice.random() < 0.5:
        user = 10000 + number
        script = f'{first} reserve -g {count} -t 1h && eval "$({second} env)" && {work}; {second} release'
    else:
        user, script = dice.choice(USERS), f"{first} reserve -g {count} -t 0.1s && {second} run -g {count} {work}"
    return host.start(["sh", "-c", script], user=user, umask=0o077), count


def lease_and_use(host, dice):
    count = dice.randint(1, 2)
    script = f'gpuden reserve -g {count} --while $$ && eval "$(gpuden env)" && which-gpus --work {dice.randint(0, 80)}'
    return host.start(["sh", "-c", script], user=dice.choice(USERS), umask=0o077), count


def submit_in_order(host, number, dice):
    """Two jobs and a sweep of one user, for one GPU. They must start as they came, whoever else comes between."""
    turns, wants = f"/var/tmp/turns{number}", f"-q -G {dice.randrange(8)}"
    work = [f"echo {turn} >>{turns}; which-gpus --work 10 >>{turns}.out" for turn in (1, 2, 3)]
    script = f"""cd /var/tmp; a=$(gpuden submit {wants} sh -c '{work[0]}'); b=$(gpuden submit {wants} sh -c '{work[1]}')
        gpuden wait $a $b $(echo '{work[2]}' | gpuden each --detach {wants}) && cat {turns}.out && sort -c {turns}"""
    return host.start(["sh", "-c", script], user=10000 + number, umask=0o077), 1


def run_one(host, number, binaries):
    dice = random.Random(SEED + number)
    kind = dice.choices(list(KINDS), list(KINDS.values()))[0]
    blow = dice.choices([None, signal.SIGKILL, signal.SIGSTOP], [80, 14, 6])[0] if kind in ("whole", "share") else None
    if kind == "reserve":
        job, count = reserve_and_use(host, number, dice, binaries)
    elif kind == "while":
        job, count = lease_and_use(host, dice)
    elif kind == "submit":
        job, count = submit_in_order(host, number, dice)
    else:
        count, eighths = (dice.randint(1, 3), 0) if kind == "whole" else (1, dice.randint(1, 5))
        wants = f"--share {5 * eighths}G" if eighths else f"-g {count}"
        work = f"which-gpus --work {dice.randint(0, 40 + 20 * eighths)} {eighths}"
        fence = dice.choice(["require", "off"])
        limit = dice.choice(["", "-t 5m", "-t 1h"])
        command = f"{dice.choice(binaries)} run {wants} {limit} --fence {fence} {work}"
        job = host.start(command, user=dice.choice(USERS), umask=0o077)
    with job:
        if blow:
            strike(job, blow, dice)
        job.finish()
    host.processes.remove(job)
    done = job.returncode == 0 and "[" in job.out and len(json.loads(job.out.split()[-1])) == count
    lost = blow != signal.SIGKILL and not done
    return {"clash": "clash" in job.out, "lost": lost, "blow": blow, "kind": kind, "err": job.err}


def race(host, jobs, binaries):
    for rank, user in enumerate(USERS[:4]):
        add_history(host, user, HOUR * (rank + 1))
    # Every waiting job visits this one's keeper, which must let go of them all.
    witness = host.running("-G 8")

    def descriptors():
        return len(os.listdir(f"/proc/{witness.keeper}/fd"))

    host.status()
    at_start = descriptors()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        results = list(pool.map(lambda number: run_one(host, number, binaries), range(jobs)))
    assert {result["blow"] for result in results} == {None, signal.SIGKILL, signal.SIGSTOP}
    assert {result["kind"] for result in results} == set(KINDS)
    assert [result for result in results if result["clash"] or result["lost"]] == []
    wait_until(lambda: descriptors() <= at_start)
    witness.finish()
    wait_until(lambda: not host.residents())
    assert host.names() == set()
    for user in USERS:
        assert len(host.gpus("-g 8 --no-wait", user=user)) == 8
    assert list(host.path("/tmp").iterdir()) == []


@pytest.mark.root
def test_race(make_host, request):
    race(make_host(9), request.config.getoption("--race-jobs"), ["gpuden"])


def test_the_race_would_notice_a_clash(host):
    host.start("which-gpus --hold").started()
    assert "clash" in host.run("gpuden run which-gpus --work 0").out


def test_the_race_would_notice_an_overfull_gpu(make_host):
    host = make_host(1)
    host.start("which-gpus --work 99000 5").started()
    assert ["clash" in host.run(f"which-gpus --work 0 {eighths}").out for eighths in (3, 4, 0)] == [False, True, True]
