"""A started program, and ways to wait for what it does."""

import ctypes
import json
import os
import platform
import select
import signal
import subprocess
import time
from pathlib import Path

# Seconds after which something that should have happened counts as a hang. gpuden itself gives a driver over 30.
PATIENCE = 90
CLONE, CLONE_PARENT = {"x86_64": 56, "aarch64": 220}[platform.machine()], 0x8000
libc = ctypes.CDLL(None, use_errno=True)


def wait_until(condition):
    """For states that send no event of their own."""
    give_up = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < give_up, "the awaited state never came"
        time.sleep(0.01)
    return result


def read_until(fd, marker):
    """Reads up to and including the marker, and not a byte more."""
    text = b""
    watcher = select.poll()
    watcher.register(fd, select.POLLIN)
    while not text.endswith(marker.encode()):
        assert watcher.poll(PATIENCE * 1000), f"still no {marker!r} after {text!r}"
        byte = os.read(fd, 1)
        assert byte, f"the output ended without {marker!r} after {text!r}"
        text += byte
    return text.decode()


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def descendants(pid):
    try:
        lists = [file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return []
    return [each for child in map(int, " ".join(lists).split()) for each in (child, *descendants(child))]


def pid_inside(pid):
    """In the PID namespace just below ours."""
    return int(Path(f"/proc/{pid}/status").read_text().partition("NSpid:")[2].split()[1])


def state(pid):
    """The letter that ps shows, or None once the process is dead."""
    try:
        letter = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return None
    return None if letter in "ZX" else letter


def move_beside(resident, report):
    """Goes on as a new process in the resident's PID namespace, whose pid is written to `report`.

    Only a child can enter one. nsenter would stay as its parent, and get the signals that are meant for it. So the
    child is made our sibling, and this process ends.
    """
    for kind in ("user", "pid") if os.geteuid() != 0 else ("pid",):
        assert libc.setns(os.open(f"/proc/{resident}/ns/{kind}", os.O_RDONLY), 0) == 0
    if sibling := libc.syscall(CLONE, *map(ctypes.c_long, (CLONE_PARENT | signal.SIGCHLD, 0, 0, 0, 0))):
        os.write(report, str(sibling).encode())
        os._exit(0)


class Process(subprocess.Popen):
    def __init__(self, argv, beside=None, start_new_session=True, preexec_fn=lambda: None, **options):
        """beside: a process whose PID namespace it is to run in."""
        self.out = self.err = ""
        options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
        news, report = os.pipe()

        def prepare():
            if beside:
                move_beside(beside, report)
            if start_new_session:
                os.setsid()
            preexec_fn()

        try:
            super().__init__(argv, bufsize=0, preexec_fn=prepare, **options)
            if beside:
                os.waitpid(self.pid, 0)
                self.pid = int(os.read(news, 16))
                assert self.pid > 0, "its host has ended"
        finally:
            os.close(news)
            os.close(report)

    def line(self):
        return read_until(self.stdout.fileno(), "\n").strip()

    def says(self, text):
        """Waits for the text on stderr, and returns everything up to the end of its line."""
        return read_until(self.stderr.fileno(), text) + read_until(self.stderr.fileno(), "\n")

    def started(self):
        """Waits for which-gpus, and returns its GPUs."""
        return json.loads(self.line())

    def finish(self, given=""):
        """Ends its input, and waits for it and its output."""
        out, err = self.communicate(given.encode(), timeout=PATIENCE)
        self.out, self.err = (out or b"").decode(errors="replace"), (err or b"").decode(errors="replace")
        assert "Sanitizer" not in self.err and "runtime error" not in self.err, self.err
        return self

    @property
    def json(self):
        assert self.returncode == 0, self.err
        return json.loads(self.out)

    gpus = json  # which-gpus prints a list

    @property
    def keeper(self):
        return children(self.pid)[0]

    @property
    def job(self):
        return children(self.keeper)[0]
