#!/usr/bin/python3
"""Times what the guard adds to a launch, beside `systemd-run --scope true`. It needs root, and scripts/build-vm."""

import sys
from functools import partial
from pathlib import Path

from stage import ROOT, Figures, compare, enter, interleaved_medians, time_command

AS_USER = "setpriv --reuid=2001 --regid=2001 --clear-groups env HOME=/home/user1"
# The guard cannot be turned off between rounds, so each launch is timed beside the same yardstick.
COMMANDS = {
    "launch": f"{AS_USER} gpuden run -q -G 0 --fence off true",
    "systemd-run --scope true": "systemd-run --quiet --scope true",
}


def measure() -> Figures:
    return interleaved_medians({name: partial(time_command, command) for name, command in COMMANDS.items()}, 25)


def main() -> None:
    sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "tests/vm")]
    from machine import Machine

    machine = Machine(ROOT / "build/release")
    try:
        machine.put({f"/root/{name}": Path(__file__).with_name(name).read_text() for name in ("guard.py", "stage.py")})
        without = machine.sh("python3 guard.py --measure", 0).json
        machine.admin("gpuden guard install")
        guarded = machine.sh("python3 guard.py --measure", 0).json
    finally:
        machine.close()
    for figures in (without, guarded):
        compare(figures, *COMMANDS)
    before, after = (figures["launch"] / figures["systemd-run --scope true"] for figures in (without, guarded))
    print(f"  The guard adds {after - before:.2f}x.")


if __name__ == "__main__":
    enter(main, measure)
