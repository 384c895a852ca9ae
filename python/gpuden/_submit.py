from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Iterable, Literal, Mapping, Sequence

from ._errors import Error, UsageError
from ._program import Duration, Ids, answer_of, call, options, to_record, with_unit


@dataclass(frozen=True)
class Progress:
    state: Literal[
        "blocked", "held", "waiting", "running", "succeeded", "failed", "cancelled", "timed_out", "skipped", "lost"
    ]
    exit_code: int | None
    cause: str | None
    log: str  # a path


@dataclass(frozen=True)
class Submitted:
    """A job that outlives this process. Submitted(id) finds it again."""

    id: str

    def progress(self) -> Progress:
        return to_record(Progress, answer_of(call("jobs", "--json", "--", self.id))["jobs"][0])

    def wait(self) -> Progress:
        """Until it has ended, in whichever way. An interrupt leaves the job alone."""
        waited = call("wait", "--", self.id)
        progress = self.progress()
        if progress.state in ("blocked", "held", "waiting", "running"):
            raise Error(waited.stderr.decode(errors="replace").strip())
        return progress

    def cancel(self) -> None:
        result = call("cancel", "--", self.id)
        if result.returncode != 0:
            raise Error(result.stderr.decode(errors="replace").strip())


def ids_of(jobs: Iterable[Submitted | str]) -> list[str] | None:
    return [jobs] if isinstance(jobs, str) else [job if isinstance(job, str) else job.id for job in jobs] or None


def submit(
    command: Sequence[str | os.PathLike[str]],
    *,
    gpus: int | None = None,
    ids: Ids | None = None,
    model: str | None = None,
    min_memory: str | None = None,
    share: str | None = None,
    cpus: int | None = None,
    time: Duration | None = None,
    wait: Duration | None = None,
    name: str | None = None,
    note: str | None = None,
    after: Iterable[Submitted | str] = (),
    after_any: Iterable[Submitted | str] = (),
    retries: int | None = None,
    resumable: bool = False,
    reservation: str | None = None,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
) -> Submitted:
    """Queues a command as `gpuden submit` does. It is a list of words, which no shell reads."""
    if isinstance(command, str):
        raise UsageError('the command must be a list, such as ["python", "train.py"]')
    words = options(gpus=gpus, gpu_ids=ids, model=model, min_mem=min_memory, share=share, cpus=cpus)
    words += options(time=with_unit(time), wait=with_unit(wait))
    words += options(name=name, note=note, after=ids_of(after), after_any=ids_of(after_any), retries=retries)
    words += ["--resumable"] * resumable
    words += [] if reservation is None else ["--in", reservation]
    answer = answer_of(call("submit", "--json", *words, "--", *map(str, command), cwd=cwd, env=env))
    return Submitted(answer["id"])
