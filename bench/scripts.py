#!/usr/bin/python3
"""Compares bash and `gpuden each` on launch scripts, with stand-ins for their programs.

    bench/scripts.py BUILD-FOLDER SCRIPT...

Both run on a pretend host, which has no network and cannot write to this machine. It fails if any script differs.
"""

import re
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from pretend import Card, PretendHost

PROGRAMS = "python python2 python3 torchrun deepspeed accelerate pip conda wget curl git unzip tar"
# It notes its arguments, its folder, the variables that the script sets, and whether it lacks a GPU.
STAND_IN = """#!/bin/sh
[ "$1" != activate ] || exit 0
exported=$(env | grep -E "^($NAMES)=" | sort)
gpus=$(case $0 in *python*|*run|*speed) [ "$(which-gpus)" != "[]" ] || echo WITHOUT-GPU;; esac)
echo "${0##*/}" "$@" "in ${PWD#$HOME}" $exported $gpus | tr -d '\\n' | sed "s,$HOME,,g;\\$a\\\\" >>"$HOME.calls"
"""
# The script's own folders are not there.
MAKING_CD = {"BASH_FUNC_cd%%": '() { mkdir -p "$1"; builtin cd "$1"; }'}


def calls_under(host: PretendHost, command: str, text: str) -> tuple[list[str], str]:
    home = f"/tmp/{command.split()[0]}"
    names = set(re.findall(r"\b([A-Z_][A-Z_0-9]*)=", text)) - {
        "CUDA_VISIBLE_DEVICES",
        "PATH",
        "LD_LIBRARY_PATH",
        "TMPDIR",
    }
    script = f"mkdir -p ~/project/a; : >{home}.calls; cd ~/project; cp /tmp/script a/job.sh; {command} a/job.sh"
    done = host.run(["bash", "-c", script], env={"HOME": home, "NAMES": "|".join(names | {"NONE"})} | MAKING_CD)
    return host.path(f"{home}.calls").read_text().splitlines(), done.err


def compare(build: Path, text: str) -> tuple[str, str]:
    host = PretendHost(build, [Card() for _ in range(8)])
    try:
        for name in PROGRAMS.split():
            host.write(f"/mnt/bin/{name}", STAND_IN, 0o755)
        host.write("/mnt/bin/sleep", "#!/bin/sh\n", 0o755)
        host.write("/tmp/script", re.sub(r"\$RANDOM\b", "7", text))
        ours, said = calls_under(host, "gpuden each", text)
        if refusal := re.match(r"gpuden: line \d+: (.*)", said):
            return ("refused", refusal[1]) if not ours else ("DIFFERENT", "it ran before it was refused")
        theirs, _ = calls_under(host, "bash", text)
    finally:
        host.close()
    overlaps = re.search(r"(?m)[^&]& *(sleep.*)?$", text)
    if (sorted(ours) == sorted(theirs)) if overlaps else (ours == theirs):
        return "same", f"{len(ours)} calls"
    return "DIFFERENT", f"{sorted(set(ours) ^ set(theirs))[:2]} {said[:200]}"


def main(build: str, *scripts: str) -> None:
    outcomes: Counter[str] = Counter()
    for script in scripts:
        outcome, detail = compare(Path(build).resolve(), Path(script).read_text(errors="replace"))
        outcomes[outcome] += 1
        print(f"{outcome:10}{Path(script).name}: {detail}", flush=True)
    print(dict(outcomes))
    sys.exit(outcomes["DIFFERENT"] > 0)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
