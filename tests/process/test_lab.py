"""status --hosts, with a script in place of ssh. tests/schedulers has the real one."""

import json

import pytest
from pretend import Submitter, gate, wait_until
from test_terminal_views import Tmux

SSH = '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done\nexec sh "/mnt/hosts/$2" "$3"\n'
HONEST = 'echo "Welcome {to} this host"; sh -c "$1"; echo bye'
HOSTILE = "\x1b[2J<script>alert(1)</script>"


def set_up(host, **scripts):
    host.write("/mnt/bin/ssh", SSH, 0o755)
    for name, script in scripts.items():
        host.write(f"/mnt/hosts/{name}", script)


def answering(host, name, document):
    host.write(f"/mnt/hosts/{name}.json", document if isinstance(document, str) else json.dumps(document))
    set_up(host, **{name: f"cat /mnt/hosts/{name}.json"})


def test_each_host_is_one_row(host):
    host.running("-G 0,2 -t 1h")
    host.queued("-G 0")
    host.change(3, computing="1")
    set_up(host, a=HONEST, down="echo banner >&2; echo 'No route to host' >&2; exit 255", bare='PATH=/bin sh -c "$1"')
    text = host.run("gpuden status --hosts 'a, down,bare,a'").out
    rows = {line.split()[0]: line for line in text.splitlines() if line}
    assert rows["a"].split()[1:6] == ["1", "of", "4", "1", "1"] and "No route to host" in rows["down"]
    assert "not on the PATH" in rows["bare"] and "1 GPU on a" in rows["Free:"]

    def timeless(entry):
        return [
            entry["gpus"],
            [job | {"age_seconds": 0, "seconds_left": 0, "starts_within_seconds": 0} for job in entry["jobs"]],
        ]

    there, here, down = host.run("gpuden status --json --hosts a,node1,down").json["hosts"]
    assert timeless(there) == timeless(here) == timeless(host.status()) and there["error"] is None
    assert down == {
        "host": "down",
        "error": "No route to host",
    } | dict.fromkeys(["gpus", "jobs", "sweeps", "bookings"])


def test_every_view_has_the_sweeps_and_the_bookings(host):
    me = Submitter(host)
    sweep = me.sweep([gate()], "-G 0 --name tuning")
    booking = me.id_from("reserve -G 1 -t 1h --at +2h -n deadline")
    me.reaches(f"{sweep}.1", "running")
    set_up(host, a=HONEST)
    for view in ("", "--json", "--html", "--hosts a", "--hosts a --json", "--hosts a --html"):
        shown = me.gpuden("status", view).out
        assert "tuning" in shown and "deadline" in shown, view
    (there,), here = me.gpuden("status --json --hosts a").json["hosts"], host.status()
    assert there["sweeps"] == here["sweeps"]
    assert [each | {"starts_in_seconds": 0} for each in there["bookings"]] == [
        each | {"starts_in_seconds": 0} for each in here["bookings"]
    ]
    metrics = me.gpuden("metrics").out
    assert f'gpuden_sweep_commands{{id="{sweep}",user="user1",state="running"}} 1\n' in metrics
    assert f'gpuden_booking_starts_in_seconds{{gpu="1",id="{booking}",user="user1"}} 7' in metrics


def test_all_are_asked_at_once_and_a_silent_one_is_given_up(host):
    meet = 'touch /tmp/$$.here; until [ "$(ls /tmp/*.here | wc -l)" = 3 ]; do sleep 0.01; done; sh -c "$1"'
    set_up(host, a=meet, b=meet, c=meet, silent="sleep 600 & wait")
    hosts = host.run("gpuden status --json --hosts silent,a,b,c").json["hosts"]
    assert [each["error"] for each in hosts] == ["no answer within 10s", None, None, None]
    wait_until(lambda: not host.residents())


def test_answers_are_not_trusted(host):
    gpu = {
        "index": "0",
        "model": HOSTILE,
        "state": HOSTILE,
        "load_percent": -1,
        "memory_total_bytes": 0,
        "processes": 3,
    }
    job = {"user": HOSTILE, "state": "waiting", "age_seconds": 2**49, "gpus": [[]], "wants": {"gpus": 1e300}}
    booking = {"id": HOSTILE, "gpus": [2**31 - 1, 0, 0], "start": 2**49, "seconds": -(2**63), "note": HOSTILE}
    plans = {"bookings": [booking], "sweeps": [{"name": HOSTILE, "counts": {"failed": -1}}]}
    answering(host, "odd", {"schema": 1, "gpus": [gpu, 7, {"state": "unmanaged"}], "jobs": [job, None, {}]} | plans)
    answering(host, "deep", '{"schema":1,"jobs":[],"gpus":' + "[" * 50_000 + "]" * 50_000 + "}")
    answering(host, "deeper", '{"schema":1,"gpus":' + "[" * 5_000_000)
    answering(host, "other", "[1]")
    set_up(host, endless="yes", rude=f"printf '{HOSTILE}' >&2; exit 1")
    names = "odd,deep,deeper,other,endless,rude"
    for view in ("", "--html", "--json"):
        shown = host.run(f"gpuden status {view} --hosts {names}")
        assert shown.returncode == 0 and "\x1b" not in shown.out and "u001b" not in shown.out
        assert view != "--html" or "<script" not in shown.out
    hosts = shown.json["hosts"]
    assert [each["error"] is None for each in hosts] == [True, True, False, False, False, False]
    assert [hosts[0]["gpus"][0][key] for key in ("index", "load_percent", "processes", "uuid")] == [None] * 4


@pytest.mark.parametrize("name", ["-oProxyCommand=id", "a@-v", "$(id)", "a;b", "a`b`"])
def test_a_name_is_never_anything_else(host, name):
    refused = host.run(["gpuden", "status", f"--hosts=a,{name}"])
    assert refused.returncode == 2 and "is no host's name" in refused.err
    host.write("/etc/gpuden.d/lab.toml", f"hosts = {json.dumps([name])}")
    assert "lab.toml, line 1" in host.run("gpuden status").err


def test_the_setting_changes_only_what_people_read(host):
    assert host.run("gpuden status --hosts").returncode == 2
    set_up(host, a=HONEST)
    host.write("/etc/gpuden.d/lab.toml", 'hosts = ["a"]')
    assert "Free: 4 GPUs on a." in host.run("gpuden status").out
    assert "HOLDER" in host.run("gpuden status --local").out and len(host.status()["gpus"]) == 4
    assert host.run("gpuden status --hosts --json").json["hosts"][0]["host"] == "a"


@pytest.mark.root
def test_watch_shows_each_answer_as_it_comes(host):
    set_up(host, a=HONEST, silent="exec sleep 600")
    tmux = Tmux(host, 80)
    tmux.type("gpuden status --watch --hosts silent,a; echo over-$?")
    tmux.wait_for("4 GPUs on a", "no answer yet")
    tmux.call("send-keys", "q")
    tmux.wait_for("over-0")
