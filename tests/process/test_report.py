"""The history, report and metrics."""

import csv
import json
import socket
import time

import pytest
from pretend import ALICE, BOB, ROOT
from test_reserve import reserve

NASTY = 'a "b" \\ \n\x1b[31m{x}'
HISTORY = f"/mnt/histories/{ALICE}/gpuden/history-node1-{ALICE}.jsonl"
DAY = 86400
# The line as version 1 has it, which every later release must read.
LINE = (
    '{"gpuden_history":1,"id":"0badf00d","host":"node1","uid":2001,"reservation":false,"started":0,"waited":0,'
    '"ran":3600,"gpus":[0],"fraction":1,"exit_code":0,"signal":null,"program":"python","note":""}'
)


def lines(*changes):
    return "".join(json.dumps(json.loads(LINE) | {"id": str(n)} | change) + "\n" for n, change in enumerate(changes))


def report(host, text, options=""):
    return host.run(f"gpuden report --json {options} -", given=text, env={"TZ": "UTC"}).json


def midnight(days_ago):
    return (time.time() // DAY - days_ago) * DAY


def test_each_job_adds_one_private_line_and_tells_the_system_log(host):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
        log.bind(str(host.path("/dev/log")))
        host.path("/dev/log").chmod(0o666)
        host.run(["gpuden", "run", "-G", "1,2", "-n", NASTY, "sh", "-c", "exit 3"], umask=0)
        logged = log.recv(4096, socket.MSG_DONTWAIT).decode()
    for command in ("true", "sh -c 'kill -9 $$'", "-t 0.1s sleep 9", "/etc/passwd"):
        host.run(f"gpuden run {command}")
    entries = [json.loads(line) for line in host.path(HISTORY).read_text().splitlines()]
    ends = [(entry["exit_code"], entry["signal"]) for entry in entries]
    assert ends == [(3, None), (0, None), (None, 9), (124, None), (126, None)]
    assert entries[0].keys() == json.loads(LINE).keys() | {"host_gpus"}
    assert (entries[0]["gpus"], entries[0]["note"]) == ([1, 2], 'a "b" \\ ??[31m{x}')
    assert json.loads(logged.removeprefix("<14>gpuden: ")) == entries[0]
    assert host.path(HISTORY).stat().st_mode & 0o777 == 0o600
    assert [(user["jobs"], user["failed"]) for user in host.run("gpuden report --json").json["users"]] == [(5, 4)]
    assert report(host, f"Dec 25 node1 {logged}\n{logged}\n-- Boot 1 --\n")["users"][0]["jobs"] == 1


@pytest.mark.parametrize("options", ["ro", "size=4k"])
def test_a_full_or_read_only_home_never_fails_a_job(host, options):
    host.sh(f"mount -t tmpfs -o {options},mode=777 x /home; cat /dev/zero >/home/filler", user=ROOT)
    job = host.run("gpuden run which-gpus", env={"XDG_STATE_HOME": ""})
    assert job.gpus == [0] and job.err.count("not in your history") == 1


@pytest.mark.root
def test_root_makes_no_folder_in_another_users_home(host):
    host.run("mkdir /tmp/home")
    host.run("gpuden run true", user=ROOT, env={"XDG_STATE_HOME": "", "HOME": "/tmp/home"})
    assert list(host.path("/tmp/home").iterdir()) == []


def test_a_torn_line_is_skipped_and_counted_and_spoils_no_other(host):
    host.run("gpuden run true")
    with host.path(HISTORY).open("a") as file:
        file.write(lines({"gpuden_history": 2}, {"ran": 1e300}, {"uid": -1e99}) + LINE[:70])
    host.run("gpuden run true")
    result = host.run("gpuden report --json")
    assert (result.json["users"][0]["jobs"], result.json["skipped_lines"]) == (2, 4) and "4 lines" in result.err


def test_hours_go_to_the_days_they_fall_on(host):
    night = {"started": midnight(2) - 3600, "ran": 3 * 3600, "gpus": [0, 1], "waited": 30}
    failure = {"started": midnight(2), "waited": 10, "exit_code": 1, "uid": BOB, "gpus": [1]}
    result = report(host, lines(night, failure, {"started": midnight(40)}))
    assert [(user["user"], user["gpu_hours"], user["failed"]) for user in result["users"]] == [
        ("user1", 6, 0),
        ("user2", 1, 1),
    ]
    assert [(gpu["gpu_hours"], gpu["mean_wait_seconds"]) for gpu in result["gpus"]] == [(3, 30), (4, 20)]
    assert [(day["gpu_hours"], day["jobs"]) for day in result["days"] if day["gpu_hours"]] == [(2, 0), (5, 2)]
    table = host.run("gpuden report -", given=lines(night, failure), env={"TZ": "UTC"}).out
    assert "user2 1.0 1 1 10s 10s" in " ".join(table.split()) and max(map(len, table.splitlines())) <= 80


def test_a_gpu_counts_once_however_its_user_held_it(host):
    start = midnight(1)
    reservation = {"started": start, "ran": 7200, "reservation": True}
    inside, outliving = {"started": start}, {"started": start + 3600, "ran": 7200}
    shares = [{"started": start, "gpus": [1], "fraction": 0.25}] * 2
    result = report(host, lines(reservation, inside, outliving, *shares))
    assert [(gpu["gpu_hours"], gpu["jobs"]) for gpu in result["gpus"]] == [(3, 2), (0.5, 2)]


def test_an_empty_history_and_endless_input(host):
    assert "No job has ended" in host.run("gpuden report").out
    assert "limit of 16 MiB" in host.sh("cat /dev/zero | gpuden report -").err


def busy_metrics(host):
    host.change(0, load=97)
    host.start(["gpuden", "run", "-n", NASTY, "which-gpus", "--hold"]).started()
    reserve(host, "-G 2 -t 1h")
    host.queued("-G 0")
    return host.run("gpuden metrics").out


def test_metrics(host):
    series = dict(line.rsplit(" ", 1) for line in busy_metrics(host).splitlines() if not line.startswith("#"))
    assert all(name.isprintable() for name in series)
    assert series['gpuden_gpu_load_ratio{gpu="0"}'] == "0.97"
    assert series['gpuden_gpu_memory_total_bytes{gpu="2"}'] == str(40 << 30)
    assert (series['gpuden_gpu_state{gpu="1",state="free"}'], series['gpuden_jobs{state="waiting"}']) == ("1", "1")
    assert any(name.endswith('note="a \\"b\\" \\\\ ??[31m{x}"}') for name in series)


def test_metrics_leave_out_what_is_unknown(make_host):
    assert "gpuden_gpu_load_ratio{" not in make_host(1, nvml="absent").run("gpuden metrics").out


def test_since_the_idle_share_and_csv_that_stays_text(host):
    old = {"started": midnight(3)}
    half_idle = {"started": midnight(1), "watched": 3000, "idle": 1500, "host": '=cmd|"x",y'}
    text = lines(old, half_idle, {"started": 9e9}, {"started": midnight(1), "gpus": [4294967295]})
    result = report(host, text, "--since " + time.strftime("%Y-%m-%d", time.gmtime(midnight(2))))
    assert (len(result["days"]), result["skipped_lines"]) == (3, 2)
    assert [(user["jobs"], user["idle_share"]) for user in result["users"]] == [(1, 0.5)]
    rows = list(csv.DictReader(host.run("gpuden report --csv -", given=text).out.splitlines()))
    gpus = [(row["host"], row["gpu_hours"], row["idle_share"]) for row in rows if row["section"] == "gpus"]
    assert gpus == [('\'=cmd|"x",y', "1.0", "0.5"), ("node1", "1.0", "")]
    assert host.run("gpuden report --since someday").returncode == 2


@pytest.mark.root
def test_running_jobs_count_and_root_sees_everyone_but_believes_a_file_only_about_its_owner(host):
    host.path("/home").chmod(0o1777)
    host.sh("mkdir -p -m 777 /home/.local/state/gpuden", user=ROOT)
    at_home = {"env": {"XDG_STATE_HOME": ""}}
    host.run("gpuden run true", **at_home)
    host.sh(
        f"cat >>/home/.local/state/gpuden/history-node1-{ALICE}.jsonl",
        given=lines({"uid": BOB, "started": midnight(0)}),
    )
    host.running(user=BOB)

    def counts(user):
        users = host.run("gpuden report --json", user=user, **at_home).json["users"]
        return [(each["user"], each["jobs"], each["running"]) for each in users]

    assert counts(BOB) == [("user2", 0, 1)] and counts(ROOT) == [("user1", 1, 0), ("user2", 0, 1)]
    assert "journalctl" in host.run("gpuden report", user=ROOT).err


def test_many_hosts_gpus_and_days_do_not_multiply_in_memory(host, build):
    text = lines(*({"host": f"h{n}", "gpus": list(range(256)), "started": midnight(1)} for n in range(300)))
    cap = "" if "sanitize" in build.name else "ulimit -v 1400000; "
    result = host.sh(cap + "gpuden report --days 3660 --csv -", given=text)
    assert result.returncode == 0 and result.out.count("\ngpus,") == 300 * 256
