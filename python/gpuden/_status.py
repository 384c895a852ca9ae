from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ._program import answer_of, call, to_record


@dataclass(frozen=True)
class Gpu:
    """What is unknown is None."""

    index: int
    vendor: str
    pci: str
    uuid: str | None
    model: str | None
    state: Literal["free", "kept", "leased", "shared", "unmanaged", "excluded", "drained", "unavailable"]
    job: str | None
    memory_total_bytes: int | None
    memory_used_bytes: int | None
    load_percent: int | None


@dataclass(frozen=True)
class Job:
    """Anyone's job or reservation, running or waiting."""

    id: str | None
    user: str | None
    pid: int | None
    state: Literal["running", "waiting"]
    gpus: list[int]
    program: str | None
    note: str | None
    reservation: bool
    age_seconds: int | None
    seconds_left: int | None
    place: int | None
    starts_within_seconds: int | None


@dataclass(frozen=True)
class Status:
    host: str
    gpus: list[Gpu]
    jobs: list[Job]

    @property
    def free(self) -> list[Gpu]:
        return [gpu for gpu in self.gpus if gpu.state == "free"]


def status() -> Status:
    """This host's GPUs, and everyone's jobs."""
    answer = answer_of(call("status", "--json"))
    gpus = [to_record(Gpu, each) for each in answer["gpus"]]
    return Status(answer["host"], gpus, [to_record(Job, each) for each in answer["jobs"]])
