"""Things that go wrong around a job, and peers that lie. test_promises.py strikes gpuden itself."""

import ctypes
import itertools
import os
import signal

import pytest
from pretend import BOB, CAROL, ROOT, wait_until
from test_reserve import reserve
from test_share import sharer
from test_status import squat


def freeze(pid):
    """Under a tracer, as in a frozen cgroup, no signal wakes it. Returns the way to thaw it."""
    seize, interrupt, detach = 0x4206, 0x4207, 17
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, pid, None, None) == 0 and ptrace(interrupt, pid, None, None) == 0
    os.waitpid(pid, 0)
    return lambda: ptrace(detach, pid, None, None)


@pytest.mark.root
def test_a_frozen_holder_keeps_its_gpu_and_hangs_nobody(make_host):
    host = make_host(2)
    holder = host.running("-n frozen")
    frozen_waiter = host.queued("-G 0")
    thaws = [freeze(pid) for pid in (holder.job, holder.keeper, frozen_waiter.pid)]
    assert [job["note"] for job in host.status()["jobs"]] == ["frozen", None]
    assert host.gpus(user=BOB) == [1]
    waiter = host.queued("-G 0", user=BOB)
    for thaw in thaws[:2]:
        thaw()
    holder.finish()
    assert waiter.started() == [0]
    thaws[2]()


@pytest.mark.parametrize("fence", ["auto", "off"])
@pytest.mark.parametrize("nvml", ["works", "absent"])
def test_a_gpu_that_vanishes_during_the_wait_shifts_nobody_onto_another(make_host, fence, nvml):
    host = make_host(4, nvml=nvml)
    holder = host.running("-G 0,1")
    doomed, waiter = host.queued(f"-G 0 --fence {fence}"), host.queued(f"-G 1 --fence {fence}")
    host.path(f"/dev/nvidia{host.cards[0].minor}").unlink()
    holder.finish()
    assert waiter.started() == [1]
    assert doomed.finish().returncode == 125 and "has gone" in doomed.err


def test_a_gpu_that_loses_its_driver_during_the_wait_is_not_given_out(make_host):
    host = make_host(2, nvml="absent")
    holder = host.running("-g 2")
    waiter = host.queued()
    host.sh(f"rm /sys/bus/pci/devices/{host.cards[0].pci}/driver", user=ROOT)
    holder.finish()
    assert waiter.started() == [1]


@pytest.mark.parametrize("behaviour", ["hangs", "crashes"])
def test_nvml_that_breaks_during_the_wait_costs_only_time(make_host, behaviour):
    host = make_host(1)
    holder = host.running()
    first, second = host.queued(), host.queued(user=BOB)
    host.write("/mnt/cards/nvml", behaviour)
    holder.finish()
    assert first.started() == [0] and second.poll() is None


@pytest.mark.root
@pytest.mark.parametrize(("resource", "amounts"), [("nofile", range(4, 26)), ("nproc", range(1, 6))])
@pytest.mark.parametrize("options", ["", "--share 1G --fence off"])
def test_too_few_descriptors_or_processes_give_the_right_gpu_or_a_clear_error(host, resource, amounts, options):
    host.write("/etc/gpuden.toml", "exclude = [0]")
    host.running("-G 1")
    user, codes = 50000 + os.getpid() % 10000, set()
    for amount in amounts:
        job = host.run(f"prlimit --{resource}={amount} gpuden run {options} printenv GPUDEN_GPUS", user=user)
        if "error while loading shared" not in job.err:
            is_clear = job.returncode == 125 and ("cannot" in job.err or "NVML crashed" in job.err)
            assert (job.returncode, job.out) == (0, "2\n") or is_clear, job.err
            codes.add(job.returncode)
    assert codes == {0, 125}
    assert host.states() == ["excluded", "leased", "free", "free"]


def test_no_disk(host):
    host.sh("for place in /tmp /var/tmp /dev/shm; do mount -t tmpfs -o nr_inodes=1 full $place; done", user=ROOT)
    job = host.run("gpuden run true")
    assert job.returncode == 125 and "/tmp is full" in job.err and "TMPDIR" in job.err
    assert host.names() == set()
    assert "No space" in host.sh("gpuden status >/dev/full").err


@pytest.mark.parametrize("home", ["", "/nowhere", "/dev/null"])
def test_no_home_and_an_unknown_uid(host, home):
    how = {"user": 54321, "env": {"HOME": home, "XDG_STATE_HOME": ""}}
    job = host.running(**how)
    assert host.status(**how)["jobs"][0]["user"] == "54321" or os.geteuid() != 0
    assert host.run("gpuden report", **how).returncode == 0
    assert job.finish().returncode == 0 and "not in your history" in job.err


def test_a_deleted_working_folder(host):
    for options in ("", "--private-tmp"):
        assert host.sh(f"mkdir /tmp/gone; cd /tmp/gone; rmdir $PWD; gpuden run {options} which-gpus").gpus == [0]


def test_a_date_that_jumps_changes_no_order_limit_or_duration(make_host):
    host = make_host(1)
    jumpy = {"LD_PRELOAD": "/mnt/bin/libtripwire.so", "TRIPWIRE": "date"}
    assert host.run(["python3", "-c", "import time; print(abs(time.time() - time.time()))"], env=jumpy).json > 1e7
    holder = host.running("-t 1h", env=jumpy)
    first, second = host.queued("-w 1h", env=jumpy), host.queued(env=jumpy)
    assert all(job["age_seconds"] < 600 for job in host.status(env=jumpy)["jobs"])
    assert holder.finish().returncode == 0 and first.started() == [0]
    assert first.finish().returncode == 0 and second.started() == [0]


@pytest.mark.parametrize("closed", [" ".join(fds) for n in (1, 2, 3) for fds in itertools.combinations("012", n)])
@pytest.mark.root
def test_closed_standard_descriptors(make_host, closed):
    host = make_host(2)
    host.write("/tmp/list", "which-gpus >>/tmp/got\n")
    commands = ["run sh /tmp/list", "each /tmp/list", "reserve -t 1h", "status", "metrics", "explain", "release"]
    closing = " ".join(f"{fd}>&-" for fd in closed.split())
    codes = [host.sh(f"gpuden {command} {closing}").returncode for command in commands]
    assert codes[0] == 0 and set(codes) <= {0, 1, 2}
    assert host.path("/tmp/got").read_text() == "[0]\n[0]\n" and host.names() == set()


PEER = """import os, socket, sys, threading
def serve(listener):
    while True:
        visitor, _ = listener.accept()
        try: {reply}
        except OSError: pass
kept = []
for name in sys.argv[1:]:
    listener = socket.socket(socket.AF_UNIX); listener.bind("\\0gpuden/1/" + name); listener.listen()
    threading.Thread(target=serve, args=[listener], daemon=True).start()
print(flush=True); sys.stdin.read()
"""
REPLIES = {
    "garbage": "kept.append(visitor); visitor.sendall(os.urandom(9999))",
    "silence": "kept.append(visitor)",
    "hangs up": "visitor.close()",
    "wrong descriptors": "kept.append(visitor); socket.send_fds(visitor, [b'L'], [listener.fileno(), 0, 1])",
}


@pytest.mark.root
@pytest.mark.parametrize("reply", REPLIES)
def test_a_misbehaving_peer_keeps_only_what_it_has_bound(make_host, reply):
    host = make_host(2)
    held, free = (card.pci for card in host.cards)
    names = [f"lease/host/gpu/{held}", f"lease/host/seat/{held}/0", f"lease/host/size/{held}/0/1"]
    names += [f"job/0badf00d/w/0/1/t=1;s=host;g={free};G=1;c=0-16383;n=%1b%00%ff", "job/0badf00e/r/0/1/t=-9;R=9;m=x;%"]
    peer = host.start(["python3", "-c", PEER.format(reply=REPLIES[reply]), *names], user=BOB)
    peer.line()
    assert host.gpus("-w 20s") == host.gpus("-w 20s --share 1G") == [1]
    assert {job["uid"] for job in host.status()["jobs"]} == {BOB}
    assert all(line.isprintable() for line in host.sh("gpuden status; gpuden metrics").out.splitlines())
    waiter = host.queued("-G 0")
    peer.finish()
    assert waiter.started() == [0]


def test_a_visitor_that_floods_a_holder_does_it_no_harm(make_host):
    host = make_host(1)
    holder = sharer(host, "1G")
    flood = """import os, socket, sys
for name in sys.argv[1:] * 300:
    with socket.socket(socket.AF_UNIX) as visitor:
        try: visitor.connect("\\0" + name); visitor.send(os.urandom(1 + os.urandom(1)[0] * 3))
        except OSError: pass"""
    assert host.run(["python3", "-c", flood, *host.names()], user=BOB).returncode == 0
    assert sharer(host, "1G", user=CAROL).got == [0] and holder.finish().returncode == 0


@pytest.mark.root
@pytest.mark.parametrize("claim", ["s=host", "s=host;m=1", "s=host;R=9999999999999", "s=grant-x", "s=host;r=a={0}"])
def test_status_names_the_real_holder_whoever_claims_the_gpu(make_host, claim):
    host = make_host(1)
    pci = host.cards[0].pci
    squat(host, f"job/00000000/r/0/1/t=1;g={pci};U=0;{claim.format(pci)};", user=CAROL)
    host.running(user=BOB)
    assert "  user2, " in host.run("gpuden status").out.splitlines()[1]


@pytest.mark.root
def test_a_forged_reservation_is_not_its_victims(make_host):
    host = make_host(2)
    names = [f"job/0badf00d/r/0/1/t=1;s=host;g={host.cards[1].pci};R=9999999999999;"]
    squat(host, *names, f"lease/host/door/0badf00d={host.cards[1].pci}", user=CAROL)
    assert host.gpus() == [0] and host.run("gpuden env").returncode == 1
    assert reserve(host)


@pytest.mark.parametrize("record", ["r/0/1/t=1;s=host;g={0};new=field;X=%41;", "z/0/1/binary", "r/0/1/"])
def test_a_later_releases_job_is_a_holder(make_host, record):
    host = make_host(1)
    pci = host.cards[0].pci
    peer = squat(host, f"lease/host/gpu/{pci}", f"job/0badf00d/{record.format(pci)}", "novelty/1", user=BOB)
    assert host.states() == ["leased"]
    waiter = host.queued()
    peer.send_signal(signal.SIGKILL)
    assert waiter.started() == [0]
    wait_until(lambda: len(host.status()["jobs"]) == 1)


def test_a_reservation_that_cannot_be_reported_is_not_made(host):
    assert host.sh("gpuden reserve -t 1h >&-").returncode == 1 and host.names() == set()
