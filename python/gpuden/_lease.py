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
from typing import Any

from ._errors import CudaStarted, UsageError
from ._program import Duration, Ids, call, find_program, options, read_answer, with_unit
from ._runtimes import follow_thread_count, gpus_are_chosen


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


def _take(request: list[str], extras: list[str]) -> Lease:
    with contextlib.closing(_Reserving(request + extras)) as reserving:
        try:
            return Lease(request, reserving.finish(), reserving.safeguard)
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
    lease at a time: asking for the same again returns it.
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
        if gpus_are_chosen():
            extras += _same_gpus_again(request)
        _latest = _take(request, extras)
        follow_thread_count()
        return _latest
