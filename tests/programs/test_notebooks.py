"""`gpuden kernel install`, with the real jupyter_client and ipykernel."""

import os
import signal
from pathlib import Path

import pytest
from pretend import BOB, wait_until
from pretend.process import descendants
from test_python import Console

pytestmark = pytest.mark.root
WHICH = repr("!env -u CUDA_VISIBLE_DEVICES which-gpus")


class Notebook(Console):
    def __init__(self, host, options=""):
        self.host = host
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


def test_a_signal_to_every_descendant_does_not_cost_a_waiting_kernel_its_place(make_python_host):
    host = make_python_host(1)
    holder = host.running(user=BOB)
    notebook = Notebook(host)
    assert notebook("manager.kernel_spec.interrupt_mode") == "message"
    notebook("cell = client.execute('1');; output(cell, 'user2')")
    for pid in descendants(notebook.process.pid):
        os.kill(pid, signal.SIGINT)
    assert notebook("reply(cell)") == "error"
    holder.finish()
    assert notebook("run('print(2)')") == "2\n"


def test_an_interrupt_reaches_a_cells_child(make_python_host):
    notebook = Notebook(make_python_host(1))
    code = "import os; print('in', flush=True); print(os.system('touch /tmp/asleep; sleep 600'))"
    notebook(f"cell = client.execute({code!r});; output(cell, 'in')")
    wait_until(notebook.host.path("/tmp/asleep").exists)
    assert notebook("manager.interrupt_kernel();; output(cell)") == f"{int(signal.SIGINT)}\n"


@pytest.mark.parametrize("is_busy", [True, False])
def test_the_notebook_shows_why_its_kernel_was_ended(make_python_host, is_busy):
    host = make_python_host(1)
    notebook = Notebook(host)
    notebook(f"cell = client.execute('print(1, flush=True); input() if {is_busy} else 0');; output(cell, '1')")
    host.run(f"gpuden cancel -n maintenance {host.status()['jobs'][0]['id']}")
    assert "maintenance" in notebook("output(cell, 'maintenance')")
    assert notebook("reply(cell)") == ("error" if is_busy else "ok")
    shown = notebook("run('2')")
    assert "maintenance" in shown and shown.endswith("GpudenError") and host.status()["jobs"] == []
    notebook("manager.restart_kernel();; ready()")
    assert notebook("run('print(3)')") == "3\n"


def test_the_notebook_shows_the_idle_warning_and_the_cause(make_python_host):
    host = make_python_host(1)
    host.write("/etc/gpuden.toml", 'idle_limit = "4s"')
    notebook = Notebook(host)
    notebook("cell = client.execute('print(1)');; output(cell)")
    waiter = host.queued(user=BOB)
    assert "will be ended in" in notebook("output(cell, 'idle_limit')") + notebook("output(cell, 'was ended')")
    assert waiter.started() == [0]


def test_joblib_in_a_notebook_divides_the_threads_that_the_kernel_itself_has(make_python_host):
    notebook = Notebook(make_python_host(4, cpus=4))
    code = (
        "import os, subprocess; print(os.getenv('OMP_NUM_THREADS'), subprocess.getoutput('printenv OMP_NUM_THREADS'))"
    )
    assert notebook(f"run({code!r})") == "None 1\n"
