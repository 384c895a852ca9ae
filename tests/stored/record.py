#!/usr/bin/python3
"""Has a release's own binary store one of everything on a pretend host, and keeps that as a fixture.

unshare --cgroup tests/stored/record.py RELEASE BINARY    as root, after a build with the tests

The folder RELEASE gets the files by their paths on that host, and in `said` what the release made of them.
"""

import json
import shutil
import signal
import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from pretend import ALICE, BOB, ROOT, Card, PretendHost, Submitter, gate, wait_until  # noqa: E402

SETTINGS = 'exclude = ["3"]\nmax_gpus_per_user = 3\n[queue.gpuq]\ngpus = ["0-1"]\n[hook]\nfence = true\nwait = "90"\n'
NEWER_SETTINGS = 'order = "arrival"\nmax_time = "3d"\nignore_programs = ["blender"]\nhosts = []\n'
LIST = "export RATE=1\necho a$RATE >>ran\ntest -e mended && echo b$RATE >>ran\ntrain() { echo c >>ran; }\ntrain\n"
OPTIONS = "-g 1 -G 0-1 --model A100 --min-mem 1.5G -c 1 --threads 3 -w 600 -t 1:30:00 --grace 2 --wait-all -n tuning"
OPTIONS += " --fence off --uuids --tmp-dir ~/scratch -q --name options"
QUESTIONS = {
    "status.json": "status --json --host snapshot.json",
    "report.json": "report --json --days 3650",
    "jobs.json": "jobs --all --json",
}


def store_runs(me):
    me.host.write("/etc/gpuden.toml", SETTINGS)
    me.host.write("/home/.config/gpuden/config.toml", 'exclude = ["GTX"]\n')
    for words in ("run -n première true", "run -g 2 false", "run --share 4G true", "reserve -t 1h", "release"):
        me.gpuden(words)
    me.host.write("/tmp/list", LIST)
    me.gpuden("each list")

    assert me.gpuden("reserve -G 0 -t 2h").returncode == 0
    jobs = [me.host.running("-G 1 --share 8G -t 1h", user=BOB), me.host.running("-G 0")]
    jobs += [me.host.queued("-g 3", user=BOB), me.host.queued("-g 3")]
    me.host.write("/tmp/snapshot.json", me.gpuden("snapshot").out)
    me.gpuden("release")
    for job in jobs:
        job.finish()


def store_ended_jobs(me):
    failed = me.submit("echo try >>ran; test -e mended || exit 3", "--name failed --retries 1 --on-end env>told")
    jobs = [failed, me.submit("echo next >>ran", f"--name skipped --after {failed}")]
    jobs.append(me.submit("env | grep -E '^(GPUDEN_GPUS|OMP_NUM_THREADS|TMPDIR)='", OPTIONS, env={"HOME": "/tmp"}))
    jobs.append(me.id_from("submit --name bytes --share 1000.5M --threads OFF printf %s", ["\udcff\n="]))
    jobs.append(me.submit(gate(), "--name timed_out -t 0.1s"))
    me.wait(*jobs)
    me.gpuden("rerun bytes")
    me.wait("bytes")

    for name in ("list", "other"):
        me.host.write(f"/tmp/detached-{name}", LIST)
    me.wait(me.id_from("each --detach --name failed-sweep detached-list"))
    me.wait(me.id_from("each --detach --name logs-sweep --logs own-logs detached-other"))
    me.wait(me.sweep(["true", "true"], "--name succeeded-sweep"))
    me.host.write("/tmp/done", "true\n")
    me.gpuden("each done")
    me.wait(me.id_from("each --detach --resume --name empty-sweep done"))

    me.reaches(me.submit(gate(), "--name cancelled"), "running")
    sweep = me.sweep(["true", "wait", gate(), "wait", "true"], "--name cancelled-sweep")
    me.reaches(f"{sweep}.3", "running")
    me.gpuden("cancel --all")


def store_unfinished_jobs(me):
    running = me.submit(gate(), "--name running -G 0")
    me.reaches(running, "running")
    me.submit("true", "--name waiting -G 0")
    me.submit("true", f"--name blocked --after {running}")
    sweep = me.sweep(
        ["echo x >>ran", "wait", f"{gate()}; echo y >>ran", "wait", "echo z >>ran"], "--name cut-sweep -G 1"
    )
    me.reaches(f"{sweep}.3", "running")
    for sent in (signal.SIGSTOP, signal.SIGKILL):
        me.host.signal_all(sent)
    wait_until(lambda: not me.host.residents())


def keep(me, folder):
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "said").mkdir(parents=True)
    for name, words in QUESTIONS.items():
        if answer := me.gpuden(words).out:
            document = {key: value for key, value in json.loads(answer).items() if key != "days"}
            (folder / "said" / name).write_text(json.dumps(document, indent=1) + "\n")
    me.host.sh("cd /tmp; rm -rf ran told gpuden-* scratch /etc/gpuden.d/.drain.lock", user=ROOT)
    for path in ("/etc/gpuden.toml", "/etc/gpuden.d", "/home/.config", "/tmp", me.host.state_folder(ALICE)):
        if me.host.path(path).exists():
            copy = shutil.copytree if me.host.path(path).is_dir() else shutil.copy
            (folder / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            copy(me.host.path(path), folder / path[1:])


def main(release, binary):
    host = PretendHost(HERE.parents[1] / "build/release", [Card() for _ in range(4)])
    try:
        host.write("/mnt/release/gpuden", Path(binary).read_bytes(), 0o755)
        host.environment["PATH"] = "/mnt/release:" + host.environment["PATH"]
        me = Submitter(host)
        store_runs(me)
        if release != "0.2":
            host.write("/etc/gpuden.d/site.toml", NEWER_SETTINGS)
            store_ended_jobs(me)
            store_unfinished_jobs(me)
            assert me.gpuden("drain -G 2 -n", ['fan "3"'], user=ROOT).returncode == 0
        keep(me, HERE / release)
    finally:
        host.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
