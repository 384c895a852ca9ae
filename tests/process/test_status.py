import os
import signal
import unicodedata
from pathlib import Path

import pytest
from pretend import ALICE, BOB, CAROL, ROOT, Card, wait_until

SQUATTER = """import socket, sys
held = []
for name in sys.argv[1:]:
    held.append(socket.socket(socket.AF_UNIX)); held[-1].bind("\\0gpuden/1/" + name); held[-1].listen()
print(flush=True); sys.stdin.read()
"""


def squat(host, *names, user):
    """Another program that speaks the ledger's format, as a different release would."""
    peer = host.start(["/usr/bin/python3", "-c", SQUATTER, *names], user=user)
    peer.line()
    return peer


@pytest.mark.root
def test_json_has_every_gpu_job_and_the_queue(host):
    host.change(0, used_mib=1024, load=97)
    host.change(3, computing="1")
    running = host.running("-G 0,1 -n 'first run'")
    waiting = host.queued("-G 1", user=BOB)
    status = host.status(user=CAROL)

    assert status["schema"] == 1
    assert [gpu["state"] for gpu in status["gpus"]] == ["leased", "leased", "free", "unmanaged"]
    card = host.cards[0]
    expected = {"index": 0, "vendor": "nvidia", "pci": card.pci, "uuid": card.uuid, "model": card.model}
    assert status["gpus"][0].items() >= (expected | {"memory_used_bytes": 1 << 30, "load_percent": 97}).items()
    keys = ("uid", "user", "pid", "state", "gpus", "note")
    assert [[job[key] for key in keys] for job in status["jobs"]] == [
        [ALICE, "user1", host.inside(running.job), "running", [0, 1], "first run"],
        [BOB, "user2", host.inside(waiting.pid), "waiting", [], None],
    ]


def test_unknown_is_null_and_is_said(make_host):
    status = make_host(1, nvml="absent").run("gpuden status --json")
    assert [status.json["gpus"][0][key] for key in ("memory_used_bytes", "load_percent", "processes")] == [None] * 3
    assert "NVML" in status.err


@pytest.mark.root
def test_the_table_and_the_waiters_notice(host):
    host.change(0, used_mib=1024, load=97)
    host.change(3, computing="1")
    host.running("-G 0")
    waiter = host.queued("-G 0,3 -g 1", user=BOB)
    assert "waiting for 1 GPU, place 1 in the queue" in waiter.told
    assert "GPU 0: user1, " in (told := waiter.says("GPU 0")) and "GPU 3: outside gpuden: root, pid 1" in told
    rows = [" ".join(line.split()) for line in host.run("gpuden status").out.splitlines()]
    assert rows[1].startswith("0 TITAN V 1.0G/12G 97% user1, ")
    assert rows[4] == "3 A100-SXM4-40GB 100M/40G 0% outside gpuden: root, pid 1"
    assert " user2 " in rows[-3] and " waiting 1 " in rows[-3]
    assert rows[-1].endswith(" waits for GPUs that are used outside gpuden.")


@pytest.mark.parametrize("note", ["x" * 200, "長い説明" * 16, "a\x1b[2J\n\x9b\u202eb;t=1%41@/"])
def test_any_note_stays_text_within_80_columns(make_host, note):
    host = make_host([Card(model="NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition")])
    host.start(["gpuden", "run", "-n", note, "which-gpus", "--hold"]).started()
    for line in host.run("gpuden status").out.splitlines():
        assert line.isprintable()
        assert sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in line) <= 80
    assert host.status()["jobs"][0]["note"] == (note if note.isprintable() else "a?[2J??????b;t=1%41@/")


def test_arguments_are_not_published(host):
    host.start("gpuden run /bin/sh -c 'echo; read secret'").line()
    assert host.status()["jobs"][0]["program"] == "sh"
    assert "secret" not in "".join(host.names())


def test_a_stopped_job_is_shown_in_full(host):
    job = host.running("-n paused")
    os.killpg(job.pid, signal.SIGSTOP)
    assert [(job["note"], job["gpus"]) for job in host.status()["jobs"]] == [("paused", [0])]


@pytest.mark.root
def test_the_holder_is_whoever_has_the_lease_and_not_whoever_claims_it(make_host):
    host = make_host(1)
    pci = host.cards[0].pci
    squat(host, f"job/0badf00d/r/0/1/t=1;s=host;g={pci};uid=0;", "job/x/y", "job/0badf00e/w/0/9/", user=CAROL)
    assert host.states() == ["free"]
    holder = squat(host, f"lease/host/gpu/{pci}", user=BOB)
    assert [(job["uid"], job["gpus"]) for job in host.status()["jobs"] if job["gpus"]] == [(BOB, [0])]
    waiter = host.queued(user=ROOT)
    holder.finish()
    assert waiter.started() == [0]


def test_a_silent_peer_in_the_queue_holds_nobody_up(make_host):
    host = make_host(1)
    squat(host, f"job/0badf00d/w/0/1/t=1;s=host;g={host.cards[0].pci};G=1;later=field;", user=BOB)
    assert [job["state"] for job in host.status()["jobs"]] == ["waiting"]
    assert host.gpus("--no-wait") == [0]


@pytest.mark.parametrize("waiting", [2, 24])
@pytest.mark.parametrize("gpus", [1, 2], ids=["all held", "at the limit"])
def test_waiters_and_a_supervisor_sleep(make_host, waiting, gpus):
    host = make_host(gpus)
    host.write("/etc/gpuden.toml", "max_gpus_per_user = 1" if gpus > 1 else "")
    holder = host.running()
    waiters = [host.queued() for _ in range(waiting)]

    def switches():
        pids = [holder.pid, holder.keeper, *(job.pid for job in waiters)]
        return [
            line
            for pid in pids
            for line in Path(f"/proc/{pid}/status").read_text().splitlines()
            if "ctxt_switches" in line
        ]

    def slept_for_a_second():
        before = switches()
        host.run("sleep 1")
        return switches() == before

    wait_until(slept_for_a_second)


def test_dry_run_shows_what_the_job_then_gets_and_takes_nothing(host):
    host.running("-G 0")
    host.write("/etc/gpuden.toml", "exclude = [1]")
    forecast = host.run("gpuden run --dry-run --json -c 1 touch /tmp/ran").json
    assert (forecast["starts_now"], forecast["gpus"], forecast["fence"]) == (True, [2], True)
    assert not host.path("/tmp/ran").exists()
    actual = dict(line.split("=", 1) for line in host.run("gpuden run -c 1 env").out.splitlines())
    differing = {name for name, value in forecast["environment"].items() if actual[name] != value}
    assert differing == {"GPUDEN_JOB", "TMPDIR", "NSYS_TMPDIR"}
    text = host.run("gpuden run --dry-run").out
    for reason in ("would start now, with GPU 2", "which-gpus", "excluded by /etc/gpuden.toml", "hides /dev/nvidia0"):
        assert reason in text


def test_dry_run_knows_of_the_queue_and_of_a_refused_fence(make_host):
    host = make_host(2)
    assert host.run("refuse landlock refuse unshare gpuden run --dry-run --json").json["fence"] is False
    host.running()
    host.queued("-g 2")
    text = host.run("gpuden run --dry-run").out
    assert "would wait" in text and "kept for a job in the queue" in text
