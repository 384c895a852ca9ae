#!/usr/bin/python3
"""Times `status --hosts` on 20 hosts beside one `ssh HOST gpuden status`. It needs root, and scripts/unpack-schedulers.

All are one real sshd on loopback, behind a proxy that holds up each connection as a distant link would.
"""

from functools import partial

from stage import ROOT, Figures, compare, enter, interleaved_medians, measure_on, pretend_host, time_command

LINK_SECONDS = 1
PROXY = f"bash -c 'sleep {LINK_SECONDS}; exec 3<>/dev/tcp/127.0.0.1/22; cat <&3 & exec cat >&3'"
COMMANDS = {
    "20 hosts": "gpuden status --hosts " + ",".join(f"gpu{number}" for number in range(20)),
    "ssh HOST gpuden status": "ssh gpu0 gpuden status",
}


def measure() -> Figures:
    return interleaved_medians({name: partial(time_command, command) for name, command in COMMANDS.items()}, 7)


def main() -> None:
    with pretend_host("works", overlay=str(ROOT / "build/schedulers/overlay")) as host:
        from clusters import Lab

        # The default key exchange would make two cores the limit, since they play all 21 machines.
        Lab(host).configure_ssh(f"ProxyCommand {PROXY}", "KexAlgorithms curve25519-sha256")
        answers = host.run(COMMANDS["20 hosts"] + " --json").json["hosts"]
        assert [answer["error"] for answer in answers] == [None] * 20
        compare(measure_on(host, __file__), *COMMANDS)


if __name__ == "__main__":
    enter(main, measure)
