"""Debian's PoCL and OpenBLAS, as an ordinary user on a host that has no .icd file."""

import os
from pathlib import Path

import pytest
from pretend import ROOT
from test_doctor import findings
from test_grants import CONDOR, CVD, SLURM

pytestmark = [pytest.mark.root, pytest.mark.two_cpus]
HOME = {"HOME": "/var/tmp"}


def listing(host):
    return host.run("find /mnt/sdk -printf '%p %T@\\n'").out


def test_opencl(make_host):
    host = make_host(4, cpus=None)
    libraries = next(Path("/usr/lib").glob("*/libpocl.so.2")).parent
    host.sh(f"mkdir -p /mnt/sdk/lib; cp -a {libraries}/libpocl* {libraries}/pocl /mnt/sdk/lib", user=ROOT)
    host.write("/mnt/sdk/etc/OpenCL/vendors/pocl.icd", "libpocl.so.2\n")
    host.sh("ln -s /usr/share /mnt/share; chmod -R a+rwX /mnt/sdk", user=ROOT)
    before = listing(host)

    assert "-1001" in host.run("opencl-sum", env=HOME).err
    assert "--opencl" in findings(host)["opencl-no-platform"]["fix"]["user"]
    alone = host.run("opencl-sum", env=HOME | {"OCL_ICD_VENDORS": "/mnt/sdk/etc/OpenCL/vendors"}).json
    assert alone["workers"] >= alone["cpus"] == len(os.sched_getaffinity(0))

    host.write("/etc/gpuden.toml", "[condor]\nslot_is_gpu = true\n")
    slot = HOME | CONDOR | {"_CONDOR_SLOT": "3"}
    run = "gpuden run -c 1 --opencl /mnt/sdk"
    pinned = host.run(f"{run} opencl-sum", env=slot).json
    assert (pinned["units"], pinned["workers"], pinned["cpus"]) == (1, 1, 1)
    assert host.run(f"{run} which-gpus", env=slot).gpus == [2]
    assert host.run(f"{run} which-gpus", env=slot | {CVD: host.cards[0].uuid}).gpus == [0]

    granted = host.run("gpuden run --opencl /mnt/sdk opencl-sum", env=HOME | SLURM | {"SLURM_CPUS_ON_NODE": "1"}).json
    assert (granted["units"], granted["workers"]) == (1, 1)
    assert listing(host) == before
    print(f"cores busy: {alone['cores']} alone, {pinned['cores']} with -c 1, {granted['cores']} with a one-core grant")


def test_numpy_on_openblas_keeps_to_its_budget(make_host):
    host = make_host(4, cpus=4)
    work = "import numpy, os; a = numpy.ones((900, 900)); a @ a; print(len(os.listdir('/proc/self/task')))"
    libraries = next(Path("/usr/lib").glob("*/openblas-pthread"))
    env = {"LD_LIBRARY_PATH": f"/mnt/bin:{libraries}"}
    assert host.run(["python3", "-c", work], env=env).json >= 2
    assert host.run(["gpuden", "run", "python3", "-c", work], env=env).json == 1
    assert host.run(["gpuden", "run", "-g", "2", "python3", "-c", work], env=env).json == 2
