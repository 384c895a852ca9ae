"""A lease for this process, which `gpuden reserve --while` takes and keeps.

That command leaves a keeper, which ends the lease when this process dies. It also passes us a socket in which copies of
the lease wait, so killing the keeper frees nothing either. The keeper empties the socket when the lease ends.
"""

from __future__ import annotations

import array
import contextlib
import json
import os
import select
import socket
import subprocess
import sys
import threading
from types import FrameType
from typing import Any

from ._errors import CudaStarted, UsageError
from ._program import Duration, Ids, call, find_program, options, read_answer, with_unit
from ._runtimes import follow_thread_count, gpus_are_chosen, let_joblib_divide
from ._status import status

# Tells child processes which lease this process has, and which call has asked for it.
ORIGIN = "GPUDEN_LEASE"


class Lease:
    """Made by lease(). It ends with the process, the `with` block or release()."""

    def __init__(self, request: list[str], answer: dict[str, Any], safeguard: socket.socket | None) -> None:
        self.id: str = answer["id"]
        self.gpus: list[int] = answer["gpus"]  # as `gpuden status` numbers them; the process counts from 0
        self.uuids: list[str] = answer["uuids"]
        self.threads = int(answer["environment"]["GPUDEN_THREADS"])
        self._request = request
        self._safeguard = safeguard
        self._pid = os.getpid()
        self._thread = threading.current_thread()
        self._is_released = False
        self._depth = 0
        changes = {**dict.fromkeys(answer["unset"]), **answer["environment"]}
        self._earlier = {name: os.environ.get(name) for name in changes}
        _change_environment(changes)

    def __repr__(self) -> str:
        return f"Lease(id={self.id!r}, gpus={self.gpus})"

    @property
    def held(self) -> bool:
        """False once it is released, is cancelled, or has reached its time limit."""
        if self._is_released:
            return False
        return self._safeguard is None or bool(self._safeguard.recv(1, socket.MSG_PEEK))

    def release(self) -> None:
        """Gives the GPUs back, and restores the variables. In a forked child it does nothing."""
        if self._is_released or self._pid != os.getpid():
            return
        self._is_released = True
        _change_environment(self._earlier)
        _give_back(self.id, self._safeguard)

    def __enter__(self) -> Lease:
        self._depth += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.release()


class _ParentsLease(Lease):
    """For a process that runs its parent's script again, as Lightning's ranks and `spawn` workers do.

    Its variables are the parent's already, and only the parent ends it.
    """

    def __init__(self, request: list[str]) -> None:
        inherited = {
            "id": os.environ["GPUDEN_JOB"],
            "gpus": [int(index) for index in os.environ["GPUDEN_GPUS"].split(",")],
            "uuids": [uuid for uuid in os.environ["GPUDEN_UUIDS"].split(",") if uuid],
            "environment": {"GPUDEN_THREADS": os.environ["GPUDEN_THREADS"]},
            "unset": [],
        }
        super().__init__(request, inherited, None)

    @property
    def held(self) -> bool:
        return not self._is_released and any(job.id == self.id for job in status().jobs)

    def release(self) -> None:
        self._is_released = True


_latest: Lease | None = None
_asking = threading.Lock()


def _forget_parents_lease() -> None:
    global _latest, _asking
    _latest, _asking = None, threading.Lock()


os.register_at_fork(after_in_child=_forget_parents_lease)


def _change_environment(changes: dict[str, str | None]) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
            os.unsetenv(name)
        else:
            os.environ[name] = value


def _give_back(lease_id: str, safeguard: socket.socket | None) -> None:
    if safeguard:
        safeguard.close()
    call("release", lease_id)  # which fails if it has ended already


class _Reserving:
    """One run of `gpuden reserve`."""

    def __init__(self, words: list[str]) -> None:
        self.channel, theirs = socket.socketpair()
        command = [find_program(), "reserve", "--json", f"--while={os.getpid()}", *words]
        with theirs:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=theirs.fileno(), stderr=subprocess.PIPE
            )
        self.output = b""
        self.safeguard: socket.socket | None = None

    def receive(self) -> bool:
        """False at the end."""
        descriptors = array.array("i")
        room = socket.CMSG_SPACE(descriptors.itemsize)
        text, passed, _, _ = self.channel.recvmsg(1 << 16, room, socket.MSG_CMSG_CLOEXEC)
        self.output += text
        for _, _, data in passed:
            descriptors.frombytes(data)
            self.safeguard = socket.socket(fileno=descriptors[0])
        return bool(text)

    def finish(self) -> dict[str, Any]:
        """Its messages go to sys.stderr, which in a notebook is the cell."""
        assert self.process.stderr
        errors = self.process.stderr.fileno()
        poller = select.poll()
        open_ends = {errors, self.channel.fileno()}
        for end in open_ends:
            poller.register(end, select.POLLIN)
        while open_ends:
            for end, _ in poller.poll():
                if not (self.pass_on(errors) if end == errors else self.receive()):
                    poller.unregister(end)
                    open_ends.remove(end)
        return read_answer(self.output, self.process.wait(), "")

    @staticmethod
    def pass_on(errors: int) -> bool:
        text = os.read(errors, 1 << 16)
        print(text.decode(errors="replace"), end="", file=sys.stderr, flush=True)
        return bool(text)

    def abandon(self) -> None:
        """Once it has the lease it ignores the signal and answers, so no lease goes unnoticed."""
        self.process.terminate()
        while self.receive():
            pass
        self.process.wait()
        if self.output.strip() and (lease_id := json.loads(self.output).get("id")):
            _give_back(lease_id, self.safeguard)

    def close(self) -> None:
        assert self.process.stderr
        self.process.stderr.close()
        self.channel.close()


def _describe_call(request: list[str], caller: FrameType) -> dict[str, object]:
    return {"request": request, "line": [os.path.realpath(caller.f_code.co_filename), caller.f_lineno]}


def _repeats_parents_call(asked: dict[str, object]) -> bool:
    """Any other call in a child takes a part of the parent's GPUs, or waits for one."""
    parents = json.loads(os.environ.get(ORIGIN, "{}"))
    is_innermost = "id" in parents and parents["id"] == os.environ.get("GPUDEN_JOB")
    if not is_innermost or parents["request"] != asked["request"]:
        return False
    return bool(parents["line"] == asked["line"]) or "LOCAL_RANK" in os.environ


def _take(request: list[str], extras: list[str], asked: dict[str, object]) -> Lease:
    with contextlib.closing(_Reserving(request + extras)) as reserving:
        try:
            answer = reserving.finish()
            answer["environment"][ORIGIN] = json.dumps({"id": answer["id"], **asked})
            return Lease(request, answer, reserving.safeguard)
        except BaseException:
            reserving.abandon()
            raise


def _same_gpus_again(request: list[str]) -> list[str]:
    """A runtime that has started keeps its GPUs, so only these can be leased anew."""
    if _latest is None or _latest._request != request:
        raise CudaStarted(
            "CUDA or ROCm has already started in this process, and would ignore the lease. Call gpuden.lease() before "
            "the first use of a GPU, which includes torch.cuda.is_available(); in a notebook, restart the kernel."
        )
    return options(gpu_ids=_latest.gpus)


def lease(
    gpus: int | None = None,
    *,
    ids: Ids | None = None,
    model: str | None = None,
    min_memory: str | None = None,
    share: str | None = None,
    time: Duration | None = None,
    wait: Duration | None = None,
    note: str | None = None,
    quiet: bool = False,
) -> Lease:
    """Waits its turn for `gpus` GPUs, by default one, and keeps this process and its children to them.

    The arguments are `gpuden run`'s options. With wait=0 it raises Busy unless it can have them now. A process has one
    lease at a time: asking for the same again returns it. A child that runs the same call again joins that lease.
    """
    global _latest
    request = options(gpus=gpus, gpu_ids=ids, model=model, min_mem=min_memory, share=share)
    extras = options(time=with_unit(time), wait=with_unit(wait), note=note) + ["--quiet"] * quiet
    with _asking:
        if _latest and _latest.held:
            if _latest._thread is not threading.current_thread():
                raise UsageError("a mask holds for all threads, so each worker with a lease must be a process")
            if _latest._request != request:
                raise UsageError(f"this process has {_latest} already; release that first")
            return _latest
        if _latest:
            _latest.release()
        asked = _describe_call(request, sys._getframe(1))
        if _repeats_parents_call(asked) and (parents := _ParentsLease(request)).held:
            _latest = parents
            return _latest
        if gpus_are_chosen():
            extras += _same_gpus_again(request)
        _latest = _take(request, extras, asked)
        follow_thread_count()
        let_joblib_divide(_latest._earlier)
        return _latest
