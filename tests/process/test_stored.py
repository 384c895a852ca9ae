"""What earlier releases have stored. Their own binaries wrote tests/stored, through its record.py."""

import json
import os
import shutil
from pathlib import Path

import pytest
from pretend import ALICE, ROOT, Submitter

STORED = Path(__file__).parents[1] / "stored"
RELEASES = ["0.2", "0.3"]


@pytest.fixture
def restore(make_host):
    """A host on which that release has worked."""

    def make(release):
        host = make_host(4)
        for source in sorted((STORED / release).rglob("*")):
            path = f"/{source.relative_to(STORED / release)}"
            if path.startswith("/said") or (source.is_dir() and host.path(path).exists()):
                continue
            host.path(path).mkdir() if source.is_dir() else shutil.copy(source, host.path(path))
            if os.geteuid() == 0 and not path.startswith("/etc"):
                os.chown(host.path(path), ALICE, ALICE)
        return Submitter(host)

    return make


@pytest.fixture
def me(restore):
    return restore("0.3")


def said(release, name):
    return json.loads((STORED / release / "said" / name).read_text())


def assert_has_all_of(now, then, where=""):
    """Later releases may add keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_has_all_of(now[key], value, f"{where}/{key}")
    elif isinstance(then, list):
        for position, (one, other) in enumerate(zip(now, then, strict=True)):
            assert_has_all_of(one, other, f"{where}/{position}")
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), where


def test_a_snapshot_of_0_1(host):
    host.write("/mnt/old.json", (STORED / "0.1/snapshot.json").read_text())
    gpus = host.run("gpuden status --json --host /mnt/old.json").json["gpus"]
    assert [gpu["state"] for gpu in gpus] == ["free", "unmanaged", "free", "excluded"]
    assert (gpus[1]["model"], gpus[1]["memory_used_bytes"]) == ("Tesla V100", 30000 << 20)
    assert "outside CUDA_VISIBLE_DEVICES" in host.run("gpuden run --dry-run --host /mnt/old.json").out
    assert host.run("gpuden doctor --host /mnt/old.json").returncode == 0


@pytest.mark.parametrize("release", RELEASES)
def test_a_snapshot_shows_what_it_did(restore, release):
    assert_has_all_of(restore(release).gpuden("status --json --host snapshot.json").json, said(release, "status.json"))


@pytest.mark.parametrize("release", RELEASES)
def test_the_history_has_the_same_sums(restore, release):
    me = restore(release)
    report = me.gpuden("report --json --days 3650")
    assert report.err == "" and report.json["users"]
    assert_has_all_of(report.json["users"], said(release, "report.json")["users"])


@pytest.mark.parametrize(("release", "third"), [("0.2", "free"), ("0.3", "drained")])
def test_settings_and_drains_hold(restore, release, third):
    me = restore(release)
    status = me.gpuden("status --json")
    assert status.err == "" or "'GTX', which matches no GPU" in status.err
    assert [gpu["state"] for gpu in status.json["gpus"]] == ["free", "free", third, "excluded"]
    assert status.json["gpus"][2]["drain"] == ('fan "3"' if third == "drained" else None)
    assert me.gpuden("drain --undo", user=ROOT).returncode == 0 and me.host.states()[2] == "free"


@pytest.mark.parametrize(
    ("release", "options"),
    [("0.2", "list"), ("0.3", "list"), ("0.3", "detached-list"), ("0.3", "--logs own-logs list")],
)
def test_resume_goes_by_their_results(restore, release, options):
    me = restore(release)
    me.open_gate("mended")
    # 0.2 ran each line by itself, so its keys are those of a list without set-up.
    if release == "0.2":
        me.host.write("/tmp/list", "echo a$RATE >>ran\ntest -e mended && echo b$RATE >>ran\n")
    for _ in range(2):
        assert me.gpuden("each --resume", options).returncode == 0
        assert me.lines("ran") == ["b" if release == "0.2" else "b1"]


def test_jobs_in_every_state_are_listed_as_they_were(me):
    then = said("0.3", "jobs.json")
    assert {job["state"] for job in then["jobs"]} == {
        "succeeded",
        "failed",
        "cancelled",
        "timed_out",
        "skipped",
        "lost",
    }
    assert_has_all_of(me.gpuden("jobs --all --json").json, then)
    assert "failed: exit 3" in me.log("failed") and "$ train" in me.log("failed-sweep.5")
    assert [me.wait(name) for name in ("failed", "options", "failed-sweep.2", "cut-sweep")] == [3, 0, 0, 1]


def test_a_job_reruns_with_all_of_its_options(me):
    assert me.gpuden("rerun options bytes").returncode == me.wait("options", "bytes") == 0
    log = me.log("options")
    assert log.count("time limit 1h30m") == log.count("OMP_NUM_THREADS=3") == log.count("TMPDIR=/tmp/scratch") == 2
    assert me.host.path(me.gpuden("jobs --json bytes").json["jobs"][0]["log"]).read_bytes().count(b"\xff\n=") == 3


def test_what_has_failed_reruns_and_nothing_else(me):
    me.open_gate()
    me.open_gate("mended")
    rerun = me.gpuden("rerun --failed").out.split()
    assert len(rerun) == 9 and me.wait(*rerun) in (0, 1)
    left = {job["name"]: job["state"] for job in me.jobs().values() if job["state"] != "succeeded"}
    assert left.items() <= {"cancelled": "cancelled", "cancelled-sweep": "cancelled", "timed_out": "timed_out"}.items()
    assert sorted(me.lines("ran")) == ["b1", "b1", "next", "try", "y", "z"]
    assert "GPUDEN_STATE=succeeded" in me.lines("told")
    assert "3 skipped" in me.gpuden("each --resume detached-list").out
