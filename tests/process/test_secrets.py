"""Every user can read every argument list, so none that gpuden makes may hold what the user's own would not."""

import pytest
from pretend import BOB, Submitter, gate, wait_until
from test_grants import CVD, FLUX
from test_site import STANDINS

WORK = f"#!/bin/sh\nenv >/tmp/part; mv /tmp/part /tmp/environment\n{gate()}\n"


@pytest.fixture
def me(make_host):
    host = make_host(1)
    host.write("/mnt/bin/work", WORK, 0o755)
    return Submitter(host)


def check_only_the_job_knows(host):
    wait_until(host.path("/tmp/environment").exists)
    arguments = host.sh("cat /proc/[0-9]*/cmdline", user=BOB).out
    assert "/mnt/bin/work" in arguments and "hunter2" not in arguments
    known = [line for line in host.path("/tmp/environment").read_text().splitlines() if "hunter2" in line]
    assert known == ["TOKEN=hunter2"]


@pytest.mark.parametrize("options", ["", "--detach"])
@pytest.mark.parametrize("lines", ["export TOKEN=hunter2\nwork >log", "TOKEN=hunter2 work; true"])
def test_a_sweep(me, lines, options):
    me.host.write("/tmp/list", lines)
    me.host.start(f"env -C /tmp gpuden each {options} list")
    check_only_the_job_knows(me.host)


def test_the_command_after_a_job(me):
    me.id_from("submit --on-end", ["TOKEN=hunter2 work; true"], "true")
    check_only_the_job_knows(me.host)


def test_the_flux_plugin(me):
    host = me.host
    host.write("/mnt/shell.lua", (STANDINS / "flux_shell.lua").read_text())
    hook = host.hook("flux")
    host.write("/mnt/bin/gpuden", "#!/bin/sh\ncat /proc/[0-9]*/cmdline >/tmp/arguments; echo $HOME >/tmp/home\n", 0o755)
    assert (
        host.run(["lua5.4", "/mnt/shell.lua", hook, "true"], env=FLUX | {CVD: "0", "HOME": "hunter2"}).returncode == 0
    )
    assert (
        host.path("/tmp/home").read_text() == "hunter2\n" and b"hunter2" not in host.path("/tmp/arguments").read_bytes()
    )
    assert len(list(host.path("/tmp").iterdir())) == 2
