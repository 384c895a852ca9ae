"""Eight users race for whole, shared and reserved GPUs while their processes are killed and stopped at random.

A third of the jobs run in network and mount namespaces of their own.
"""

import contextlib
import json
import os
import random
import re
import signal
import threading
from bisect import bisect
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from pretend import PATIENCE, ROOT, USERS, wait_until
from pretend.process import children
from test_fairness import HOUR, add_history

SEED = 20261225
WAVE = 24
KINDS = {
    "whole": 50,
    "share": 30,
    "reserve": 10,
    "while": 6,
    "submit": 4,
    "booking": 2,
    "resumable": 5,
    "held": 3,
    "visit": 3,
}
SANDBOX = "unshare --map-current-user --net --mount"
RESUMER = 9999
HOURS_USED = {user: hours for hours, user in enumerate(USERS[:4], 1)}


@dataclass
class Result:
    kind: str
    blow: int | None
    out: str
    err: str
    is_lost: bool
    may_borrow: bool
    found_waiting: set  # the ids that were in the queue before it came

    @property
    def id(self):
        return re.search(r"job (\w{8}): ", self.err)[1]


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


def reserve_and_use(host, number, dice):
    """Either a notebook in a reservation, under a uid that runs nothing else, or one that ends under a job."""
    count, work = dice.randint(1, 2), f"which-gpus --work {dice.randint(0, 150)}"
    if dice.random() < 0.5:
        user = 10000 + number
        script = f'gpuden reserve -g {count} -t 1h && eval "$(gpuden env)" && {work}; gpuden release'
    else:
        user, script = dice.choice(USERS), f"gpuden reserve -g {count} -t 0.1s && gpuden run -g {count} {work}"
    return host.start(["sh", "-c", script], user=user, umask=0o077), count


def lease_and_use(host, dice):
    count = dice.randint(1, 2)
    script = f'gpuden reserve -g {count} --while $$ && eval "$(gpuden env)" && which-gpus --work {dice.randint(0, 80)}'
    return host.start(["sh", "-c", script], user=dice.choice(USERS), umask=0o077), count


def book_and_use(host, number):
    """The booking may be refused for overlapping another. The run then queues like any other."""
    script = """gpuden reserve -G 7 --at +1s -t 1m >&2; gpuden run -G 7 -t 1m which-gpus --work 1100
        code=$?; gpuden release >&2; exit $code"""
    return host.start(["sh", "-c", script], user=10000 + number, umask=0o077), 1


def find_waiting(host):
    """Those that have published their user's use, and so have taken their place."""
    return {name.split("/")[3] for name in host.names() if name.startswith("gpuden/1/use/")}


def submit_in_order(host, number, dice):
    """Two jobs and a sweep of one user, for one GPU. They must start as they came, whoever else comes between."""
    turns, wants = f"/var/tmp/turns{number}", f"-q -G {dice.randrange(8)}"
    work = [f"echo {turn} >>{turns}; which-gpus --work 10 >>{turns}.out" for turn in (1, 2, 3)]
    script = f"""cd /var/tmp; a=$(gpuden submit {wants} sh -c '{work[0]}'); b=$(gpuden submit {wants} sh -c '{work[1]}')
        gpuden wait $a $b $(echo '{work[2]}' | gpuden each --detach {wants}) && cat {turns}.out && sort -c {turns}"""
    return host.start(["sh", "-c", script], user=10000 + number, umask=0o077), 1


def give_way(host, number, dice):
    """A job of the user who has used the most. It is stopped whenever it is in the way, and must end once."""
    work = f"which-gpus --work 700 >>/var/tmp/resumed{number}"
    script = f"""cd /var/tmp; job=$(gpuden submit -q --resumable -G {dice.randrange(7)} sh -c '{work}')
        gpuden wait $job && cat resumed{number}"""
    return host.start(["sh", "-c", script], user=RESUMER, umask=0o077), 1


def hold_and_let_go(host, number):
    """The hold may come too late."""
    script = """cd /var/tmp; job=$(gpuden submit -q which-gpus --work 10)
        gpuden hold $job; sleep 0.1; gpuden hold --undo $job; gpuden wait $job && gpuden logs $job | grep -v ^gpuden:"""
    return host.start(["sh", "-c", script], user=10000 + number, umask=0o077), 1


def work_by_in(host, number):
    """A job in a reservation, which works only through a visit."""
    script = f"""cd /var/tmp; own=$(gpuden reserve -t 1h)
        job=$(gpuden submit -q --in $own sh -c 'touch up{number}; sleep 999')
        until [ -e up{number} ]; do sleep 0.05; done
        gpuden run -q --in $job which-gpus --work 30; code=$?; gpuden cancel $job >&2; gpuden release >&2; exit $code"""
    return host.start(["sh", "-c", script], user=10000 + number, umask=0o077), 1


def run_one(host, number, arrived):
    dice = random.Random(SEED + number)
    kind = dice.choices(list(KINDS), list(KINDS.values()))[0]
    blow = dice.choices([None, signal.SIGKILL, signal.SIGSTOP], [80, 14, 6])[0] if kind in ("whole", "share") else None
    limit = dice.choice(["", "", "-t 5m", "-t 1h"])
    # Of 5 in 12 plain runs, which are 4 in 5 jobs. The queue's order does not reach them.
    sandbox = SANDBOX if kind in ("whole", "share") and dice.random() < 5 / 12 else ""
    found_waiting = set() if sandbox else find_waiting(host)
    if kind == "reserve":
        job, count = reserve_and_use(host, number, dice)
    elif kind == "while":
        job, count = lease_and_use(host, dice)
    elif kind == "booking":
        job, count = book_and_use(host, number)
    elif kind == "submit":
        job, count = submit_in_order(host, number, dice)
    elif kind == "resumable":
        job, count = give_way(host, number, dice)
    elif kind == "held":
        job, count = hold_and_let_go(host, number)
    elif kind == "visit":
        job, count = work_by_in(host, number)
    else:
        count, eighths = (dice.randint(1, 3), 0) if kind == "whole" else (1, dice.randint(1, 5))
        wants = f"--share {5 * eighths}G" if eighths else f"-g {count}"
        work = f"which-gpus --work {dice.randint(0, 100 + 50 * eighths)} {eighths}"
        fence = dice.choice(["landlock", "namespaces", "off"])
        command = f"{sandbox} gpuden run {wants} {limit} --fence {fence} {work}"
        job = host.start(command, user=dice.choice(USERS), umask=0o077)
    arrived.set()
    with job:
        if blow:
            strike(job, blow, dice)
        job.finish()
    host.processes.remove(job)
    done = job.returncode == 0 and "[" in job.out and len(json.loads(job.out.split()[-1])) == count
    is_lost = blow != signal.SIGKILL and not done
    return Result(kind, blow, job.out, job.err, is_lost, bool(limit), found_waiting)


def read_histories(host):
    files = [path for user in USERS for path in host.path(host.state_folder(user)).glob("gpuden/*.jsonl")]
    return {entry["id"]: entry for path in files for entry in map(json.loads, path.read_text().splitlines())}


def find_passes(results, history):
    """For each run and each job that it found waiting: whether the run may pass it, and whether it did.

    All of these runs can use any GPU. So one without a time limit may only pass the job of a user who has used more.
    A sharer may also join a GPU beside an earlier job that is about to start, and then loses its GPUs to a newcomer.
    """
    runs = {each.id: each for each in results if each.kind in ("whole", "share") and not each.blow}
    reservations = [entry for entry in history.values() if entry["reservation"]]
    ends = {gpu: sorted(e["started"] + e["ran"] for e in history.values() if gpu in e["gpus"]) for gpu in range(8)}

    def is_in_own_reservation(entry):
        own = (each for each in reservations if each["uid"] == entry["uid"])
        return any(0 <= entry["started"] - each["started"] <= each["ran"] for each in own)

    def has_passed(entry, other):
        """Two jobs that can both start do so in any order. One that was passed still needed a job to end."""
        after, before = entry["started"] + 0.002, other["started"]
        return any(bisect(ends[gpu], after) < bisect(ends[gpu], before) for gpu in other["gpus"])

    for job, run in runs.items():
        entry = history[job]
        is_exempt = run.may_borrow or run.kind == "share" or is_in_own_reservation(entry)
        for other in (history[found] for found in run.found_waiting if found in runs):
            has_used_less = HOURS_USED.get(entry["uid"], 0) < HOURS_USED.get(other["uid"], 0)
            yield has_used_less or is_exempt, has_passed(entry, other)


def check_queue_rule(results, history):
    counts = Counter(find_passes(results, history))
    wrong, right = counts[False, True], counts[False, False]
    print(f"passed where the rule forbids it: {wrong} of {wrong + right}; where it allows it: {counts[True, True]}")
    assert right > 0
    assert wrong == 0


def run_in_waves(host, jobs):
    """However slowly this machine starts jobs, half of each wave finds a queue, and GPUs that are free but kept."""
    results, waves = [], []
    with ThreadPoolExecutor(2 * WAVE) as pool:
        for first in range(0, jobs, WAVE):
            if len(waves) == 2:
                results += [job.result() for job in waves.pop(0)]
            blocker = host.running("-G 0", user=ROOT)
            wide = host.start("gpuden run -g 8 true", user=USERS[-1])
            wide.says("waiting for")
            waves.append([])
            for number in range(first, first + WAVE):
                arrived = threading.Event()
                waves[-1].append(pool.submit(run_one, host, number, arrived))
                assert arrived.wait(PATIENCE)
                if number == first + WAVE // 2:
                    blocker.finish()
            wide.finish()
            for job in (blocker, wide):
                host.processes.remove(job)
            results.append(Result("whole", None, "", wide.err, wide.returncode != 0, False, set()))
        return results + [job.result() for wave in waves for job in wave]


def race(host, jobs):
    for user, hours in HOURS_USED.items():
        add_history(host, user, HOUR * hours)
    add_history(host, RESUMER, 100 * HOUR)
    host.write("/etc/gpuden.toml", 'protected_time = "0.1s"')
    # Every waiting job visits this one's keeper, which must let go of them all.
    witness = host.running("-G 8")

    def descriptors():
        return len(os.listdir(f"/proc/{witness.keeper}/fd"))

    host.status()
    at_start = descriptors()
    results = run_in_waves(host, jobs)
    assert {result.blow for result in results} == {None, signal.SIGKILL, signal.SIGSTOP}
    assert {result.kind for result in results} == set(KINDS)
    assert [result for result in results if "clash" in result.out or result.is_lost] == []
    check_queue_rule(results, read_histories(host))
    resumed = host.run("gpuden jobs --json", user=RESUMER).json["jobs"]
    print(f"{len(resumed)} resumable jobs gave way {sum(job['restarts'] for job in resumed)} times")
    wait_until(lambda: descriptors() <= at_start)
    witness.finish()
    wait_until(lambda: not host.residents())
    assert host.names() == set()
    for user in USERS:
        assert len(host.gpus("-g 8 --no-wait", user=user)) == 8
    assert list(host.path("/tmp").iterdir()) == []


@pytest.mark.root
def test_race(make_host, race_jobs):
    race(make_host(9), race_jobs)


def test_the_race_would_notice_a_clash(host):
    host.start("which-gpus --hold").started()
    assert "clash" in host.run("gpuden run which-gpus --work 0").out


def test_the_race_would_notice_an_overfull_gpu(make_host):
    host = make_host(1)
    host.start("which-gpus --work 99000 5").started()
    assert ["clash" in host.run(f"which-gpus --work 0 {eighths}").out for eighths in (3, 4, 0)] == [False, True, True]


@pytest.mark.parametrize(
    ("newcomer", "may_borrow", "gpu", "verdict"),
    [
        (USERS[1], False, 0, (False, True)),
        (USERS[1], True, 0, (True, True)),
        (USERS[4], False, 0, (True, True)),
        (USERS[1], False, 1, (False, False)),
    ],
    ids=["has used more", "borrows", "has used less", "took another GPU"],
)
def test_the_race_would_notice_a_job_that_passes_another(newcomer, may_borrow, gpu, verdict):
    def run(job, found_waiting):
        return Result("whole", None, "", f"gpuden: job {job}: ", False, may_borrow, found_waiting)

    history = {
        "aaaaaaaa": {"uid": USERS[0], "started": 20, "ran": 5, "gpus": [0], "reservation": False},
        "bbbbbbbb": {"uid": newcomer, "started": 10, "ran": 5, "gpus": [gpu], "reservation": False},
    }
    assert list(find_passes([run("aaaaaaaa", set()), run("bbbbbbbb", {"aaaaaaaa"})], history)) == [verdict]
