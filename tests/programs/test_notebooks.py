"""`gpuden kernel install`, with the real jupyter_client and ipykernel."""

from pathlib import Path

import pytest
from pretend import BOB, wait_until
from test_python import Console

pytestmark = pytest.mark.root
WHICH = repr("!env -u CUDA_VISIBLE_DEVICES which-gpus")


class Notebook(Console):
    def __init__(self, host, options=""):
        installed = host.run(f"gpuden kernel install --name 'My GPU' {options}")
        assert installed.out == "/var/tmp/.local/share/jupyter/kernels/my-gpu\n", installed.err
        host.write("/mnt/front_end.py", Path(__file__).with_name("front_end.py").read_text())
        self.process = host.start("python3 /mnt/front_end.py my-gpu", stderr=None)
        self("ready()")


def test_a_kernel_is_fenced_and_can_be_interrupted_and_restarted(make_python_host):
    host = make_python_host(3)
    notebook = Notebook(host, "-G 1 --uuids -n '{prefix}'")
    assert notebook(f"run({WHICH})").strip() == "[1]"
    (first,) = host.status()["jobs"]
    assert first["note"] == "{prefix}"

    notebook("""cell = client.execute('x = 1; print("in", flush=True)\\nwhile True: pass');; output(cell, 'in')""")
    assert notebook("manager.interrupt_kernel();; output(cell)") == "KeyboardInterrupt"
    notebook("cell = client.execute('print(x, input())'); client.get_stdin_msg(timeout=PATIENCE);; 0")
    assert notebook("client.input('typed');; output(cell)") == "1 typed\n"

    for how in ("", "now=True"):
        notebook(f"manager.restart_kernel({how});; ready()")
        assert notebook("run('x')") == "NameError" and notebook(f"run({WHICH})").strip() == "[1]"
    assert host.status()["jobs"][0]["id"] != first["id"]
    notebook("manager.shutdown_kernel()")
    assert host.status()["jobs"] == []


def test_a_waiting_kernel_answers_and_says_why_in_the_cell(make_python_host):
    host = make_python_host(1)
    holder = host.running(user=BOB)
    notebook = Notebook(host)
    assert notebook("reply(client.execute('set_up = 5', silent=True))") == "ok"
    assert "user2" in notebook("cell = client.execute('set_up = 0');; output(cell, 'user2')")
    waiting = host.status()["jobs"][1]["id"]
    assert notebook("manager.interrupt_kernel();; reply(cell)") == "error"
    assert host.status()["jobs"][1]["id"] == waiting

    notebook("cell = client.execute('print(set_up)');; output(cell, 'waiting for')")
    holder.finish()
    assert notebook("output(cell)") == "5\n" and notebook("reply(cell)") == "ok"


@pytest.mark.parametrize("ending", ["manager.shutdown_kernel()", "__import__('os')._exit(0)"])
def test_a_waiting_kernel_leaves_the_queue_with_its_notebook(make_python_host, ending):
    host = make_python_host(1)
    host.running(user=BOB)
    Notebook(host).send(ending)
    wait_until(lambda: len(host.status()["jobs"]) == 1)


def test_a_refusal_shows_in_the_cell(make_python_host):
    shown = Notebook(make_python_host(1), "-g 2")("run('1')")
    assert "asked for 2 GPUs" in shown and shown.endswith("GpudenError")


def test_what_install_refuses(make_python_host):
    host = make_python_host(1)
    host.write("/var/tmp/.local/share/jupyter/kernels/python3/kernel.json", "{}")
    assert "gpuden has not made" in host.run("gpuden kernel install --name Python3").err
    assert "has no ipykernel" in host.run("gpuden kernel install", env={"PYTHONPATH": ""}).err
    assert host.run("gpuden kernel install --name ../..").returncode == 2
