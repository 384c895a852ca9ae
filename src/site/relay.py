"""Runs ipykernel under `gpuden run`, and stands in for it while it waits. `gpuden kernel install` writes this file.

Jupyter gives a kernel a minute to answer, and a queue can take hours. So this process binds the notebook's ports, and
the real kernel gets others. Until that one answers, the relay replies to the front end's small talk, and holds back the
cells, each of which shows what gpuden has said. From then on it passes messages through, and adds gpuden's warnings to
the latest cell. Both sides have the same key, so the kernel checks the signatures itself.
"""

from __future__ import annotations

import contextlib
import ctypes
import enum
import json
import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zmq
from jupyter_client.session import DELIM, Session
from jupyter_core.paths import jupyter_runtime_dir

CHANNELS = ("shell", "control", "stdin", "iopub", "hb")
# A kernel that need not wait has this many seconds to introduce itself.
HEAD_START = 3
TICK_MS = 250
PR_SET_PDEATHSIG = 1
GPUDENS_LINE = re.compile(r"^gpuden: .*\n", re.MULTILINE)
ENDED_BY_GPUDEN = re.compile(r"^gpuden: job \w+ was (ended|cancelled|killed)", re.MULTILINE)
# joblib gives each worker the whole count that os.environ shows. The C runtimes still read it from the process.
LET_JOBLIB_DIVIDE = """
import os
for name in {names}:
    if name in os.environ:
        os.putenv(name, os.environ.pop(name))
"""
SMALL_TALK: dict[str, dict[str, Any]] = {
    "kernel_info_request": {
        "protocol_version": "5.3",
        "implementation": "gpuden",
        "implementation_version": "1",
        "banner": "",
        "debugger": True,
        "language_info": {
            "name": "python",
            "version": platform.python_version(),
            "mimetype": "text/x-python",
            "file_extension": ".py",
        },
    },
    "comm_info_request": {"comms": {}},
    "history_request": {"history": []},
    "complete_request": {"matches": [], "cursor_start": 0, "cursor_end": 0, "metadata": {}},
    "inspect_request": {"found": False, "data": {}, "metadata": {}},
}


class State(enum.Enum):
    WAITING = enum.auto()
    RUNNING = enum.auto()
    # It never started, or gpuden has ended it. The relay stays, since a dead kernel could not say why, and Jupyter
    # would restart it onto a GPU.
    REFUSED = enum.auto()
    ENDED = enum.auto()


@dataclass
class Request:
    channel: str
    frames: list[bytes]
    message: dict[str, Any]
    shown: int = 0  # how much of gpuden's words its cell has
    is_answered: bool = False

    @property
    def kind(self) -> str:
        return str(self.message["msg_type"])

    @property
    def is_cell(self) -> bool:
        content = self.message["content"]
        return self.kind == "execute_request" and not content.get("silent") and content.get("store_history", True)

    @property
    def sender(self) -> list[bytes]:
        return self.frames[: self.frames.index(DELIM)]


def address(connection: dict[str, Any], channel: str) -> str:
    joint = ":" if connection["transport"] == "tcp" else "-"
    return f"{connection['transport']}://{connection['ip']}{joint}{connection[channel + '_port']}"


def start_job(connection_file: Path) -> subprocess.Popen[bytes]:
    prefix = json.loads(Path(__file__).with_name("kernel.json").read_bytes())["metadata"]["gpuden"]
    kernel = [sys.executable, "-Xfrozen_modules=off", "-m", "ipykernel_launcher", "-f", str(connection_file)]
    prctl = ctypes.CDLL(None).prctl

    def prepare() -> None:
        prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # no interrupt may cost it its place; ipykernel sets a handler

    return subprocess.Popen(
        [*prefix, "--", *kernel], stderr=subprocess.PIPE, start_new_session=True, preexec_fn=prepare
    )


def kind_of(frames: list[bytes]) -> str:
    """Without the cost of checking and reading a whole message."""
    with contextlib.suppress(ValueError, IndexError, KeyError, TypeError):
        return str(json.loads(frames[frames.index(DELIM) + 2])["msg_type"])
    return ""


class Relay:
    def __init__(self, outer: dict[str, Any], inner: dict[str, Any], job: subprocess.Popen[bytes]) -> None:
        self.job = job
        self.session = Session(key=outer["key"].encode(), signature_scheme=outer["signature_scheme"])
        self.state = State.WAITING
        self.held: list[Request] = []
        self.passed_on: list[Request] = []  # the cells that the kernel has not finished
        self.latest_cell: Request | None = None
        self.said = ""
        self.refusal = "the kernel could not start; restart it to try again"
        self.is_interrupted = False
        self.context = zmq.Context()
        self.context.linger = 500
        self.context.sndhwm = self.context.rcvhwm = 0
        self.front: dict[str, zmq.Socket[bytes]] = {}
        self.back: dict[str, zmq.Socket[bytes]] = {}
        for channel in CHANNELS:
            self.front[channel] = self.context.socket(zmq.PUB if channel == "iopub" else zmq.ROUTER)
            if channel != "iopub":
                self.front[channel].router_handover = 1
            self.front[channel].bind(address(outer, channel))
            if channel != "hb":
                self.back[channel] = self.connect(address(inner, channel), channel)

    def connect(self, where: str, channel: str) -> zmq.Socket[bytes]:
        socket = self.context.socket(zmq.SUB if channel == "iopub" else zmq.DEALER)
        socket.linger = 0
        if channel == "iopub":
            socket.subscribe(b"")
        else:
            socket.identity = self.session.bsession  # the kernel asks for input of whoever sent the cell
        socket.connect(where)
        return socket

    def publish(self, kind: str, content: dict[str, Any], request: Request) -> None:
        self.session.send(self.front["iopub"], kind, content, parent=request.message)

    def answer(self, request: Request, content: dict[str, Any]) -> None:
        self.publish("status", {"execution_state": "busy"}, request)
        kind = request.kind.replace("_request", "_reply")
        reply = {"status": "ok", **content}
        self.session.send(self.front[request.channel], kind, reply, parent=request.message, ident=request.sender)
        self.publish("status", {"execution_state": "idle"}, request)
        request.is_answered = True

    def fail_cells(self, name: str, text: str) -> None:
        error = {"ename": name, "evalue": text, "traceback": [f"{name}: {text}"]}
        for request in self.held:
            if request.is_cell:
                self.publish("error", error, request)
                self.answer(request, {"status": "error", "execution_count": 0, **error})
        self.held = [request for request in self.held if not request.is_cell]

    def read(self, channel: str, frames: list[bytes]) -> Request | None:
        with contextlib.suppress(ValueError, TypeError, KeyError):  # as a kernel ignores what is not properly signed
            return Request(channel, frames, self.session.deserialize(self.session.feed_identities(frames)[1]))
        return None

    def show_news(self, cell: Request) -> None:
        self.publish("stream", {"name": "stderr", "text": self.said[cell.shown :]}, cell)
        cell.shown = len(self.said)

    def serve(self, request: Request, is_overdue: bool) -> bool:
        """Does what can be done without the kernel. True if the kernel is still to get the request."""
        if request.kind == "shutdown_request":
            self.answer(request, request.message["content"])
            self.state = State.ENDED
        elif request.kind == "interrupt_request":
            self.answer(request, {})
            self.is_interrupted = True
        elif request.is_cell and request.shown < len(self.said):
            self.publish("status", {"execution_state": "busy"}, request)
            self.show_news(request)
        elif is_overdue and request.kind in SMALL_TALK:
            self.answer(request, SMALL_TALK[request.kind])
        elif is_overdue and request.kind == "execute_request" and not request.is_cell and not request.is_answered:
            self.answer(request, {"execution_count": 0, "user_expressions": {}, "payload": []})  # an editor's set-up
        return request.kind == "execute_request" or not request.is_answered

    def stand_in(self, is_overdue: bool) -> None:
        self.held = [request for request in self.held if self.serve(request, is_overdue)]
        if self.is_interrupted:
            self.is_interrupted = False
            self.fail_cells("KeyboardInterrupt", "the cell has not run, and the kernel keeps its place in the queue")
        if self.state is State.REFUSED:
            self.fail_cells("GpudenError", self.refusal)

    def hand_over(self) -> None:
        self.state = State.RUNNING
        self.said = ""
        gpudens = [name for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS") if name not in os.environ]
        set_up = {"code": f"exec({LET_JOBLIB_DIVIDE.format(names=gpudens)!r}, {{}})", "silent": True}
        self.session.send(self.back["shell"], "execute_request", set_up)
        for request in self.held:
            self.note_cell(request)
            if request.shown:
                self.publish("clear_output", {"wait": False}, request)
                request.shown = 0
            # Without its sender, the reply goes nowhere.
            self.back[request.channel].send_multipart(request.frames[len(request.sender) * request.is_answered :])
        self.held.clear()

    def note_cell(self, request: Request) -> None:
        if request.is_cell:
            self.passed_on.append(request)
            self.latest_cell = request

    def pass_on(self, channel: str, frames: list[bytes]) -> None:
        is_of_interest = kind_of(frames) in ("execute_request", "interrupt_request")
        request = self.read(channel, frames) if is_of_interest else None
        if request and request.kind == "interrupt_request":
            self.interrupt()  # the kernel would signal only itself, and not a cell's child processes
            self.answer(request, {})
            return
        if request:
            self.note_cell(request)
        self.back[channel].send_multipart(frames)

    def note_reply(self, frames: list[bytes]) -> None:
        answered = json.loads(frames[frames.index(DELIM) + 3]).get("msg_id")
        self.passed_on = [cell for cell in self.passed_on if cell.message["msg_id"] != answered]

    def note_kernels_end(self) -> None:
        if not ENDED_BY_GPUDEN.search(self.said):
            self.state = State.ENDED
            return
        self.state = State.REFUSED
        self.refusal = "the kernel has been ended; restart it to queue again"
        self.held = self.passed_on

    def from_front(self, channel: str) -> None:
        frames = self.front[channel].recv_multipart()
        if channel == "hb":
            self.front[channel].send_multipart(frames)
        elif self.state is State.RUNNING:
            self.pass_on(channel, frames)
        elif request := self.read(channel, frames):
            self.held.append(request)

    def from_kernel(self, channel: str) -> None:
        """The kernel counts as there once its output arrives, so that no cell loses any. Until then it is prodded."""
        frames = self.back[channel].recv_multipart()
        if self.state is State.WAITING and channel == "iopub":
            self.hand_over()
        elif self.state is State.WAITING:
            self.prod()
        elif channel == "iopub" or frames[0] != DELIM:
            self.front[channel].send_multipart(frames)
            if channel == "shell":
                self.note_reply(frames)

    def prod(self) -> None:
        self.session.send(self.back["shell"], "kernel_info_request", {})

    def hear_job(self, errors: int) -> bool:
        """False at the end of its output."""
        text = os.read(errors, 1 << 16)
        with contextlib.suppress(OSError):
            os.write(2, text)
        if self.state is not State.RUNNING:
            self.said += text.decode(errors="replace")
        elif news := "".join(GPUDENS_LINE.findall(text.decode(errors="replace"))):
            self.said += news
            if cell := self.passed_on[0] if self.passed_on else self.latest_cell:
                cell.shown = len(self.said) - len(news)
                self.show_news(cell)
        return bool(text)

    def interrupt(self, *_: object) -> None:
        if self.state is State.RUNNING:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.job.pid, signal.SIGINT)
        else:
            self.is_interrupted = True

    def run(self) -> None:
        assert self.job.stderr
        errors = self.job.stderr.fileno()
        poller = zmq.Poller()
        for source in (*self.front.values(), *self.back.values(), errors):
            poller.register(source, zmq.POLLIN)
        parent, start = os.getppid(), time.monotonic()
        self.prod()
        while self.state is not State.ENDED and os.getppid() == parent:
            has_ended = self.job.poll() is not None
            ready = dict(poller.poll(TICK_MS))
            has_more_to_say = errors in ready and self.hear_job(errors)
            if errors in ready and not has_more_to_say:
                poller.unregister(errors)
            for sockets, receive in ((self.front, self.from_front), (self.back, self.from_kernel)):
                for channel, socket in sockets.items():
                    if socket in ready:
                        receive(channel)
            if has_ended and self.state is State.WAITING:
                self.state = State.REFUSED
            if self.state is not State.RUNNING:
                self.stand_in(is_overdue=time.monotonic() > start + HEAD_START)
            elif has_ended and not has_more_to_say and not any(socket in ready for socket in self.back.values()):
                self.note_kernels_end()
        self.context.destroy()


def main(connection_file: Path) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    outer = {"transport": "tcp", "signature_scheme": "hmac-sha256", **json.loads(connection_file.read_bytes())}
    inner = {**outer, "transport": "ipc", "ip": f"@jupyter-{uuid.uuid4().hex}"}
    os.makedirs(jupyter_runtime_dir(), 0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="gpuden-", dir=jupyter_runtime_dir()) as folder:
        # Some libraries read the kernel's id from this file's name.
        inner_file = Path(folder, connection_file.name)
        inner_file.write_text(json.dumps(inner))
        job = start_job(inner_file)
        try:
            relay = Relay(outer, inner, job)
            signal.signal(signal.SIGINT, relay.interrupt)
            relay.run()
        finally:
            job.terminate()
            job.wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
