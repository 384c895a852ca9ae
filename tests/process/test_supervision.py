import os
import signal

import pytest
from pretend import BOB, wait_until
from pretend.process import read_until, state

RUN = ["gpuden", "run", "-g", "0", "-q"]
# Prints each signal that it gets. The real-time one is queued, so a doubled signal shows twice.
LISTENER = """import os, signal
watched = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGRTMIN, signal.SIGRTMAX}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print("listening", os.getpid())
while (number := signal.sigwait(watched)) != signal.SIGRTMAX:
    print("got", int(number))
"""


@pytest.mark.parametrize("code", [0, 1, 75, 125, 255])
def test_the_exit_code_is_the_jobs(anywhere, code):
    job = anywhere.run([*RUN, "sh", "-c", f"exit {code}"])
    assert (job.returncode, job.err) == (code, "")


@pytest.mark.parametrize("fatal", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV, signal.SIGPIPE])
def test_a_fatal_signal_is_raised_again(anywhere, fatal):
    assert anywhere.run([*RUN, "sh", "-c", f"ulimit -c 0; kill -{int(fatal)} $$"]).returncode == -fatal


@pytest.mark.parametrize(
    ("program", "code", "hint"),
    [("no-such-program", 127, "not found"), ("/etc/passwd", 126, "Permission denied"), ("A=1", 127, "env NAME=VALUE")],
)
def test_a_command_that_cannot_run(anywhere, program, code, hint):
    job = anywhere.run([*RUN, program])
    assert job.returncode == code
    assert hint in job.err and program in job.err


def test_a_script_with_windows_line_endings_is_explained(host):
    host.write("/home/job.sh", "#!/bin/sh\r\ntrue\r\n", 0o755)
    assert "Windows line endings" in host.run("gpuden run /home/job.sh").err


def test_a_mistyped_command_does_not_queue_first(host):
    host.running("-g 4")
    assert host.run("gpuden run pyhton").returncode == 127


def test_without_a_command_it_runs_the_users_shell(anywhere):
    assert anywhere.run(RUN, given="echo ${BASH_VERSION:+bash}", env={"SHELL": "/bin/bash"}).out == "bash\n"


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to-gpuden", "to-the-group"])
def test_a_signal_reaches_the_job_exactly_once(anywhere, send):
    job = anywhere.start([*RUN, "/usr/bin/python3", "-uc", LISTENER])
    job.line()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGRTMIN):
        send(job.pid, number)
        assert job.line() == f"got {int(number)}"
    job.send_signal(signal.SIGRTMAX)
    assert (job.finish().returncode, job.out) == (0, "")


def test_the_exit_code_survives_a_killed_keeper(anywhere):
    job = anywhere.start([*RUN, "sh", "-c", "echo; read line; exit 7"])
    job.line()
    keeper = job.keeper
    os.kill(keeper, signal.SIGKILL)
    assert job.finish("\n").returncode == 7


def test_pipes_end_when_the_job_closes_them(anywhere):
    job = anywhere.start([*RUN, "sh", "-c", "echo last; exec >&-; read line"])
    assert job.stdout.read() == b"last\n"
    assert job.poll() is None
    assert anywhere.sh("gpuden run -g 0 yes | gpuden run -g 0 head -n 2").out == "y\ny\n"


@pytest.mark.parametrize("fd", [0, 1, 2])
def test_a_closed_standard_descriptor_stays_closed(anywhere, fd):
    assert anywhere.sh(f"gpuden run -g 0 sh -c '! test -e /proc/$$/fd/{fd}' {fd}>&-").returncode == 0


def test_a_broken_stderr_does_not_cost_the_job(anywhere):
    read_end, write_end = os.pipe()
    os.close(read_end)
    assert anywhere.run("gpuden run -g 0 echo ran", stderr=write_end).out == "ran\n"
    os.close(write_end)


@pytest.mark.parametrize("options", ["--no-wait", "--wait 0.1s"])
def test_busy(make_host, options):
    host = make_host(1)
    host.running()
    job = host.run(f"gpuden run {options} echo ran", user=BOB)
    assert (job.returncode, job.out) == (75, "")
    assert "busy" in job.err and "which-gpus" in job.err


def test_a_wait_that_is_long_enough(make_host):
    host = make_host(1)
    holder = host.running()
    waiter = host.queued("--wait 1h30m")
    holder.finish()
    assert waiter.started() == [0]


def test_the_time_limit_asks_first_and_then_kills(anywhere):
    job = anywhere.start([*RUN, "--time", "2s", "/usr/bin/python3", "-uc", LISTENER])
    pid = anywhere.outside(job.line().split()[1])
    assert job.line() == f"got {int(signal.SIGTERM)}"
    assert job.finish().returncode == 124
    assert "time limit of 2s" in job.err
    assert state(pid) is None


def test_the_time_limit_holds_for_a_stopped_job(anywhere):
    assert anywhere.run([*RUN, "-t", "0.3s", "sh", "-c", "kill -STOP 0"]).returncode == 124


def test_a_job_within_its_time_limit(anywhere):
    assert anywhere.run([*RUN, "--time", "1:00:00", "sh", "-c", "exit 3"]).returncode == 3


def test_leftovers_are_ended_before_the_gpu_passes_on(make_host):
    host = make_host(1)
    script = "trap '' TERM; setsid which-gpus --work 600000 & read go; exit 3"
    first = host.start(["gpuden", "run", "sh", "-c", script])
    first.started()
    second = host.queued(user=BOB)
    assert first.finish("\n").returncode == 3
    assert "ended 1 leftover process (which-gpus " in first.err
    assert second.started() == [0]  # and not "clash"


def test_wait_all_keeps_the_gpu_for_leftovers(make_host):
    host = make_host(1)
    job = host.start("gpuden run --wait-all sh -c 'echo $$; exec 3<&0; (cat <&3; sleep 0.5; echo done) & exit 3'")
    shell = int(job.line())
    wait_until(lambda: host.outside(shell) is None)
    assert host.states() == ["leased"]
    assert (job.finish().returncode, job.out) == (3, "done\n")


def test_wait_all_can_be_interrupted(anywhere):
    job = anywhere.start([*RUN, "--wait-all", "sh", "-c", "setsid sleep 600 & echo $$"])
    shell = int(job.line())
    wait_until(lambda: not anywhere.path(f"/proc/{shell}").exists())
    job.terminate()
    assert job.finish().returncode == -signal.SIGTERM


class Terminal:
    """An interactive bash on a terminal of its own."""

    def __init__(self, host):
        self.host = host
        self.fd, other_end = os.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
        shell = "setsid --ctty bash --norc --noediting -i"
        self.shell = host.start(shell, env={"PS1": "ready> ", "LISTENER": LISTENER}, start_new_session=False, **streams)
        os.close(other_end)
        self.type("", "ready> ")

    def type(self, keys, awaited):
        os.write(self.fd, keys.encode())
        return read_until(self.fd, awaited)


@pytest.fixture
def terminal(anywhere):
    opened = Terminal(anywhere)
    yield opened
    os.close(opened.fd)


def test_ctrl_c_arrives_once(terminal):
    terminal.type('gpuden run -g 0 /usr/bin/python3 -uc "$LISTENER"\n', "listening ")
    pid = terminal.host.outside(terminal.type("", "\n"))
    terminal.type("\x03", "got 2")
    os.kill(pid, signal.SIGRTMAX)
    assert "got" not in terminal.type("", "ready> ")


def test_ctrl_c_ends_a_loop_of_runs(terminal):
    terminal.type("""bash -c 'for i in 1 2; do gpuden run -qg0 sh -c "echo round-$i; exec cat"; done'\n""", "round-1")
    assert "round-2" not in terminal.type("\x03", "ready> ")


@pytest.mark.parametrize("handler", ["-", "'kill -STOP $$'"], ids=["default", "stops-itself"])
def test_ctrl_z_and_fg(terminal, handler):
    job = f"trap {handler} TSTP; echo pid-$$; until read line; do :; done; echo read-$line; exit 5"
    terminal.type("read -r job\n" + job + "\n", "ready> ")
    terminal.type('gpuden run -qg0 sh -c "$job"\n', "pid-")
    pid = terminal.host.outside(terminal.type("", "\n"))
    assert "Stopped" in terminal.type("\x1a", "ready> ")
    assert state(pid) == "T"
    terminal.type("fg\n", '"$job"')
    terminal.type("hello\n", "read-hello")
    terminal.type("echo code-$?\n", "code-5")


def test_an_interactive_shell_as_the_job(terminal):
    terminal.type("gpuden run -qg0 env PS1=inner\\>\\  bash --norc --noediting\n", "inner> ")
    assert "/dev/pts/" in terminal.type("tty\n", "inner> ")
    terminal.type("exit 4\n", "ready> ")
    terminal.type("echo code-$?\n", "code-4")
