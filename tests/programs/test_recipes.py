"""The recipes of docs/python.md, taken from that page."""

import json
import re
from pathlib import Path

import pytest
from pretend import Card

pytestmark = pytest.mark.root
PAGE = (Path(__file__).parents[2] / "docs/python.md").read_text()
# Each call notes its GPU and its thread count, and waits until two processes have, so that both work at once.
TRAIN = """
import glob, json, os, subprocess, sys, time

def train(*_, device="cuda:0"):
    gpus = json.loads(subprocess.check_output(["which-gpus"]))
    threads = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else int(os.environ["OMP_NUM_THREADS"])
    with open(f"/tmp/seen-{os.getpid()}", "w") as file:
        json.dump([gpus[int(device[-1])], len(gpus), threads], file)
    while len(glob.glob("/tmp/seen-*")) < 2:
        time.sleep(0.01)
    return 0
"""


def blocks(heading):
    section = re.search(rf"(?ms)^#+ {heading}$(.*?)(?=^#+ |\Z)", PAGE)[1]
    return re.findall(r"(?ms)^```\w+\n(.*?)^```", section)


@pytest.mark.parametrize("library", ["joblib", "Hydra", "Optuna", "torchrun", "Ray"])
def test_workers_get_their_own_gpus_and_their_share_of_threads(make_python_host, library):
    host = make_python_host([Card() for _ in range(4)], cpus=4, real="trixie")
    host.running("-G 0,2")
    code, command = blocks(library)
    host.write("/mnt/python/work.py", TRAIN)
    host.write("/tmp/sweep.py", "from work import train\n" + code)
    # Under Python 3.11, PyTorch 1.13 cannot read these two options' defaults.
    host.write("/mnt/bin/torchrun", '#!/bin/sh\nexec python3 -m torch.distributed.run -r 9:1 -t 9:1 "$@"', 0o755)
    job = host.sh(f"cd /tmp; {command}")
    assert job.returncode == 0, job.out + job.err
    workers = sorted(json.loads(file.read_text()) for file in host.path("/tmp").glob("seen-*"))
    budget = host.run("gpuden run -g 2 --dry-run --json").json["threads"]
    assert [worker[:2] for worker in workers] == [[gpu, 2 if library == "torchrun" else 1] for gpu in (1, 3)]
    assert 2 <= sum(worker[2] for worker in workers) <= budget


def test_the_debuggers_recipe_stops_at_a_breakpoint_after_the_wait(make_python_host):
    host = make_python_host(2)
    host.running("-G 0")
    holder = host.running()
    host.write("/tmp/train.py", "import os, sys\nprint(sys.argv)\n")
    adapter = host.start("python3 -m debugpy.adapter")

    def send(command, **arguments):
        body = json.dumps({"seq": 1, "type": "request", "command": command, "arguments": arguments})
        adapter.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())

    def await_message(text):
        while True:
            size, _, body = int(adapter.line().split()[1]), adapter.line(), b""
            while len(body) < size:
                body += adapter.stdout.read(size - len(body))
            if text in body.decode():
                return json.loads(body).get("body")

    launch = json.loads(blocks("VS Code's debugger")[0].replace("${file}", "/tmp/train.py"))
    send("initialize", adapterID="debugpy", pathFormat="path", linesStartAt1=True)
    send("launch", **launch | {"console": "internalConsole", "cwd": "/tmp"})
    await_message('"initialized"')
    send("setBreakpoints", source={"path": "/tmp/train.py"}, breakpoints=[{"line": 2}])
    send("configurationDone")
    await_message("waiting for")
    holder.finish()
    await_message('"stopped"')
    send("evaluate", expression="__import__('os').environ['GPUDEN_GPUS'], __import__('sys').argv")
    assert await_message('"evaluate"')["result"] == "('1', ['/tmp/train.py'])"
