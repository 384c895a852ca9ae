"""A lab's week, over a real sshd on loopback."""

import json
import os
import signal

import pytest
from clusters import Lab
from pretend import ALICE, BOB, ROOT, gate, wait_until

pytestmark = pytest.mark.root


def test_a_week(make_host):
    host = make_host(4, overlay=Lab.overlay)
    lab = Lab(host)

    # Monday: thirty commands, and the connection drops.
    work = "{}; test {} != 7 -o -e mended || {{ echo out of luck; exit 1; }}; echo {} >>done"
    host.write(
        "/tmp/sweep", "".join(work.format(gate("first" if n == 1 else "rest"), n, n) + "\n" for n in range(1, 31))
    )
    session = lab.ssh("gpuden each -q --detach --name grid sweep; sleep 99", ALICE, "-tt")
    session.line()
    os.kill(session.pid, signal.SIGKILL)
    wait_until(lambda: "0 ok, 0 failed, 4 running, 26 to go" in lab.do("gpuden status", BOB))

    # A colleague's short job takes the next free GPU, since the sweep's owner has used more.
    history = {
        "gpuden_history": 1,
        "id": "0",
        "host": "node1",
        "uid": ALICE,
        "reservation": False,
        "waited": 0,
        "ran": 7200,
    }
    history |= {"gpus": [0], "fraction": 1, "exit_code": 0, "signal": None, "program": "python", "note": ""}
    history["started"] = host.status()["time"] - 9000
    host.sh(f"cat >>/mnt/histories/gpuden/history-node1-{ALICE}.jsonl", given=json.dumps(history) + "\n")
    short = lab.do("gpuden submit -t 5m which-gpus", BOB)
    wait_until(lambda: [job["place"] for job in host.status()["jobs"] if job["id"] == short] == [1])
    host.write("/tmp/first", "")
    assert "\n[0]\n" in lab.do(f"gpuden wait {short} && gpuden logs {short}", BOB)

    # Tuesday: a failure is read and rerun.
    host.write("/tmp/rest", "")
    assert "29 ok, 1 failed" in lab.do("gpuden wait grid; gpuden jobs")
    assert "out of luck" in lab.do("gpuden logs grid.7")
    lab.do("touch mended && gpuden rerun --failed && gpuden wait grid")
    assert sorted(map(int, host.path("/tmp/done").read_text().split())) == list(range(1, 31))

    # Wednesday: a chain.
    lab.do(f"gpuden submit --name train sh -c '{gate()}; echo weights >model'")
    lab.do("gpuden submit --name score --after train cat model")
    assert lab.states() == ["succeeded", "running", "blocked"]
    assert "weights" in lab.do("touch go && gpuden wait score && gpuden logs score")

    # Thursday: a booking for the next morning, before which only jobs with a limit start.
    booking = lab.do("gpuden reserve -g 4 --at 'in 18h' -t 4h", BOB)
    assert lab.do("gpuden run --no-wait true; echo $?; gpuden run --no-wait -t 8h true; echo $?").split() == ["75", "0"]
    lab.do(f"gpuden release {booking}", BOB)

    # Friday: a driver upgrade.
    host.run(["gpuden", "drain", "-n", "new driver"], user=ROOT)
    lab.do("gpuden each --detach --name again sweep")
    assert "new driver" in lab.do("gpuden jobs") and set(lab.states("again")) == {"waiting"}
    host.run("gpuden drain --undo", user=ROOT)
    lab.do("gpuden wait again")


def test_status_of_several_hosts(make_host):
    host = make_host(2, overlay=Lab.overlay)
    Lab(host).configure_ssh("RemoteCommand tmux attach", "RequestTTY force", "SessionType none")
    host.running("-G 1 -n mine")
    good, bare, down = host.run("gpuden status --json --hosts good,bare,down").json["hosts"]
    assert [gpu["state"] for gpu in good["gpus"]] == ["free", "leased"] and good["jobs"][0]["note"] == "mine"
    assert "not on the PATH" in bare["error"] and "Connection refused" in down["error"]
