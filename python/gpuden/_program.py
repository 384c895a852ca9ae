"""How the package calls the program."""

from __future__ import annotations

import dataclasses
import datetime
import functools
import importlib.metadata
import json
import os
import shutil
import subprocess
from typing import Any, Iterable, Mapping, TypeVar, Union

from ._errors import BadCommand, Busy, Error, Impossible, UsageError

# A number is seconds, and a text is as on the command line: "1h30m".
Duration = Union[str, float, datetime.timedelta]
# "0,2-3", one index, or several indices, UUIDs or PCI addresses.
Ids = Union[str, int, Iterable[Union[str, int]]]
Record = TypeVar("Record")

ERRORS = {"busy": Busy, "impossible": Impossible, "usage": UsageError, "bad_command": BadCommand}


@functools.lru_cache(maxsize=None)
def find_program() -> str:
    """The one that came in the same wheel, even if its environment is not activated."""
    for wheel in importlib.metadata.distributions(name="gpuden"):
        for file in wheel.files or []:
            if file.parts[-2:] == ("bin", "gpuden") and os.path.exists(str(file.locate())):
                return os.path.realpath(str(file.locate()))
    if found := shutil.which("gpuden"):
        return found
    raise Error("the gpuden program is neither in this environment nor on PATH")


def with_unit(duration: Duration | None) -> str | None:
    if isinstance(duration, datetime.timedelta):
        duration = duration.total_seconds()
    return duration if duration is None or isinstance(duration, str) else f"{float(duration):f}s"


def spell(value: object) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(str, value))
    return str(value)


def options(**values: object) -> list[str]:
    """Each is one word, so that no value can be read as an option."""
    return [f"--{name.replace('_', '-')}={spell(value)}" for name, value in values.items() if value is not None]


def read_answer(output: bytes, exit_code: int, errors: str) -> dict[str, Any]:
    answer: dict[str, Any] = json.loads(output) if output.rstrip().endswith(b"}") else {}
    if exit_code == 0 and answer:
        return answer
    message = (answer.get("error") or errors).strip() or f"gpuden ended with exit code {exit_code}"
    raise ERRORS.get(answer.get("error_kind", ""), Error)(message.replace("gpuden: ", "", 1))


def call(
    *words: str, cwd: str | os.PathLike[str] | None = None, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run([find_program(), *words], stdin=subprocess.DEVNULL, capture_output=True, cwd=cwd, env=env)


def answer_of(result: subprocess.CompletedProcess[bytes]) -> dict[str, Any]:
    return read_answer(result.stdout, result.returncode, result.stderr.decode(errors="replace"))


def to_record(kind: type[Record], fields: Mapping[str, Any]) -> Record:
    """Later releases may add keys."""
    assert dataclasses.is_dataclass(kind)
    return kind(**{field.name: fields[field.name] for field in dataclasses.fields(kind)})
