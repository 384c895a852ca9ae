"""What earlier releases have stored. Their own binaries wrote tests/stored: by its record.py, or in tests/vm."""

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
    now = restore(release).gpuden("status --json --host snapshot.json").out
    # They called a kept GPU free.
    assert_has_all_of(json.loads(now.replace('"kept"', '"free"')), said(release, "status.json"))


@pytest.mark.parametrize("release", RELEASES)
def test_the_history_has_the_same_sums(restore, release):
    me = restore(release)
    report = me.gpuden("report --json --days 3650")
    assert report.err == "" and report.json["users"]
    assert_has_all_of(report.json["users"], said(release, "report.json")["users"])


def test_so_has_the_guards(host):
    report = host.run("gpuden report --json --days 3650 -", given=(STORED / "0.3-guard/history.jsonl").read_text())
    assert report.err == "" and len(report.json["users"]) == 2
    assert_has_all_of(report.json["users"], json.loads((STORED / "0.3-guard/report.json").read_text())["users"])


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


SWEEP = "cd /var/tmp\necho a >>/tmp/ran\ntest -e /tmp/mended\nexport B=b\necho $B >>/tmp/ran\n"
DAMAGES = {
    "emptied": lambda text: b"",
    "cut in a line": lambda text: text.rstrip(b" ")[:-7],
    "cut by half": lambda text: text[: len(text.rstrip(b" ")) // 2],
    "garbled": lambda text: text.rstrip(b" ")[:-12] + b'\xff"{\xff' + text[len(text.rstrip(b" ")) - 8 :],
    "missing": None,
}


def assert_is_named_and_never_run(me, job, others):
    me.open_gate("mended")
    listed = me.jobs("--all")
    assert "damaged" in listed[job]["cause"] and listed[job]["state"] == "lost" and set(others) <= set(listed)
    for words in (f"rerun {job}", f"rerun --failed {job}"):
        refused = me.gpuden(words)
        assert refused.returncode == 1 and "damaged" in refused.err, words
    assert me.lines("ran") == [] and me.gpuden("clean", job).out == f"{job}\n"


def damage(path, how):
    path.unlink() if how == "missing" else path.write_bytes(DAMAGES[how](path.read_bytes()))


@pytest.mark.parametrize("how", DAMAGES)
@pytest.mark.parametrize("name", ["description", "commands", "run.1"])
def test_a_damaged_sweep_is_named_and_never_run(host, name, how):
    me = Submitter(host)
    host.write("/tmp/list", SWEEP)
    other, sweep = me.submit("true"), me.id_from("each --detach list")
    assert me.wait(other, sweep) == 1
    host.path("/tmp/ran").unlink()
    damage(me.folder(sweep) / name, how)
    if name != "description":
        assert (
            "damaged" in me.gpuden("each --resume list").err and me.gpuden("clean --older-than 0s").out == f"{other}\n"
        )
    assert_is_named_and_never_run(me, sweep, [] if name != "description" else [other])


@pytest.mark.parametrize("how", [how for how in DAMAGES if how != "garbled"])
@pytest.mark.parametrize("name", ["description", "commands", "run.1", "progress"])
def test_so_is_one_of_0_3(me, name, how):
    sweep = next(iter(me.jobs("failed-sweep")))
    damage(me.folder(sweep) / name, how)
    assert_is_named_and_never_run(me, sweep, [])


def test_a_list_of_0_3_that_was_cut_between_two_commands_is_damaged(me):
    sweep = next(iter(me.jobs("succeeded-sweep")))
    commands = me.folder(sweep) / "commands"
    commands.write_bytes(commands.read_bytes().partition(b"\0")[0] + b"\0")
    assert_is_named_and_never_run(me, sweep, [])


@pytest.mark.parametrize("how", ["cut in a line", "cut by half", "garbled"])
def test_damaged_results_are_not_resumed_from(host, how):
    me = Submitter(host)
    host.write("/tmp/list", SWEEP)
    assert me.gpuden("each list").returncode == 1
    damage(host.path("/tmp/list.logs/results"), how)
    assert "results is damaged" in me.gpuden("each --resume list").err and sorted(me.lines("ran")) == ["a", "b"]


def test_a_line_that_a_crash_has_torn_is_no_damage(host):
    me = Submitter(host)
    job = me.submit("echo a >>ran")
    assert me.wait(job) == 0
    journal = me.folder(job) / "run.1"
    journal.write_bytes(journal.read_bytes().rstrip(b" ")[:-7] + b" " * 4000)
    assert "processes were killed" in me.job(job)["cause"]
    assert me.gpuden("rerun --failed").returncode == me.wait(job) == 0 and me.lines("ran") == ["a", "a"]


def test_a_job_of_a_later_release_is_listed_and_neither_run_nor_pruned(host):
    me = Submitter(host)
    me.wait(job := me.submit("true"))
    description = me.folder(job) / "description"
    description.write_bytes(description.read_bytes().replace(b"gpuden_job=2", b"gpuden_job=3"))
    assert me.gpuden("clean --older-than 0s").out == ""
    assert "later gpuden" in me.job(job)["cause"] and "later gpuden" in me.gpuden("rerun", job).err
