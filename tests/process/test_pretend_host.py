"""Nothing that a test does on a pretend host reaches the real machine."""

import os
import uuid
from pathlib import Path

import pytest
from pretend import ROOT

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.parametrize("folder", ["/", "/etc", "/etc/default", "/usr", "/usr/lib", "/lib", "/var/lib", CHECKOUT])
def test_the_real_files_are_out_of_reach(host, folder):
    name = Path(folder, f"gpuden-{uuid.uuid4().hex}")
    host.run(["touch", name], user=ROOT)
    host.run(["ln", "-s", folder, "/tmp/link"], user=ROOT)
    try:
        host.write(f"/tmp/link/{name.name}", "")
    except OSError:
        assert folder not in ("/etc", "/usr")
    has_leaked = name.exists()
    if has_leaked:
        name.unlink()
    assert not has_leaked


def test_the_real_processes_are_out_of_reach(host):
    assert host.sh("echo /proc/[0-9]*", user=ROOT).out.split() == ["/proc/1", "/proc/2"]
    job = host.start("sh -c 'echo $$; cat'")
    assert host.outside(job.line()) == job.pid and os.getsid(job.pid) == job.pid
