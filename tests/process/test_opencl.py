"""Where --opencl finds a runtime. tests/schedulers/test_runtimes.py runs a real one."""

import pytest

LIST = "sh -c 'cat \"$OCL_ICD_VENDORS\"*.icd'"


@pytest.fixture
def runtime(build):
    return (build / "standins/libicd.so").read_bytes()


@pytest.mark.parametrize(
    "line", ["libcpu.so", "/opt/vendor/lib64/libcpu.so\n", "\ufefflibcpu.so \r\n", "/mnt/sdk/lib/x86_64/libcpu.so"]
)
@pytest.mark.parametrize(
    "place", ["", "/", "/etc/OpenCL/vendors", "/etc/OpenCL/vendors/cpu.icd", "/lib/x86_64/libcpu.so"]
)
def test_the_runtime_is_found_from_any_place(host, runtime, line, place):
    host.write("/mnt/sdk/lib/x86/libcpu.so", runtime[:4] + b"\1" + runtime[5:])
    host.write("/mnt/sdk/lib/x86_64/libcpu.so", runtime)
    host.write("/mnt/sdk/etc/OpenCL/vendors/cpu.icd", line)
    assert host.sh(f"cd /mnt; gpuden run --opencl sdk{place} {LIST}").out == "/mnt/sdk/lib/x86_64/libcpu.so\n"


def test_a_known_library_needs_no_icd_file_and_gets_what_it_depends_on(host, runtime):
    host.write("/mnt/sdk/cpu/libintelocl.so.1", runtime)
    host.write("/mnt/sdk/tbb/libcuda.so.1", host.path("/mnt/bin/libcuda.so.1").read_bytes())
    load = "import ctypes, os; ctypes.CDLL(open(os.environ['OPENCL_VENDOR_PATH'] + '00.icd').read().strip())"
    job = host.run(["gpuden", "run", "--opencl", "/mnt/sdk", "python3", "-c", load], env={"LD_LIBRARY_PATH": ""})
    assert job.returncode == 0, job.err


@pytest.mark.two_cpus
def test_a_runtime_that_ignores_variables_is_pinned_to_the_grant(host, runtime):
    host.write("/mnt/sdk/libintelocl.so", runtime)
    grant = {"SLURM_JOB_ID": "1", "SLURMD_NODENAME": "node1", "SLURM_CPUS_ON_NODE": "1"}
    assert host.run("gpuden run --opencl /mnt/sdk env -i /usr/bin/nproc", env=grant).out == "1\n"


def test_only_a_job_with_gpus_keeps_the_hosts_runtimes(host, runtime):
    host.write("/mnt/sdk/libpocl.so.2", runtime)
    host.write("/etc/OpenCL/vendors/nvidia.icd", "libnvidia-opencl.so.1\n")
    host.write("/etc/OpenCL/vendors/pocl.icd", "libpocl.so.2.10.0\n")
    assert host.run(f"gpuden run -g 0 --opencl /mnt/sdk {LIST}").out.split() == ["/mnt/sdk/libpocl.so.2"]
    for option in ("", "--private-tmp", "--private-tmp --tmp-dir /var/tmp/mine"):
        listed = host.run(f"gpuden run {option} --opencl /mnt/sdk {LIST}").out.split()
        assert listed == ["/mnt/sdk/libpocl.so.2", "libnvidia-opencl.so.1"]


@pytest.mark.parametrize(
    ("place", "said"),
    [
        ("/mnt/none", "No such file"),
        ("/mnt/cards", "has no OpenCL runtime"),
        ("/mnt/bin/libcuda.so.1", "is no OpenCL runtime"),
        ("/mnt/gone.icd", "libgone.so: cannot open"),
        ("/mnt/libOpenCL.so.1", "is a loader"),
    ],
)
def test_a_place_without_a_runtime_is_an_error(host, runtime, place, said):
    host.write("/mnt/gone.icd", "libgone.so\n")
    host.write("/mnt/libOpenCL.so.1", runtime)
    job = host.run(f"gpuden run --opencl {place} true")
    assert job.returncode == 125 and said in job.err and "opencl-no-platform" in job.err
