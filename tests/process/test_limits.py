"""Input past its limit is refused quickly and clearly, under a cap on memory."""

import json

import pytest
from test_grants import CONDOR, SLURM, TORQUE

# Each reads /tmp/input.
READERS = {
    "settings": ("gpuden status", {"XDG_CONFIG_HOME": "/tmp"}),
    "snapshot": ("gpuden status --host /tmp/input", {}),
    "list": ("gpuden each /tmp/input", {}),
    "log": ("gpuden explain /tmp/input", {}),
    "history": ("gpuden report /tmp/input", {}),
    "gpu file": ("gpuden run true", TORQUE | {"PBS_GPUFILE": "/tmp/input"}),
    "machine ad": ("gpuden run true", CONDOR | {"_CONDOR_MACHINE_AD": "/tmp/input"}),
    "gres.conf": ("gpuden run true", SLURM | {"SLURM_JOB_GPUS": "0", "SLURM_CONF": "/tmp/slurm.conf"}),
    "icd": ("gpuden run --opencl /tmp/input.icd true", {}),
}


@pytest.fixture
def refusal(host, build):
    def read(reader, prepare=""):
        command, env = READERS[reader]
        links = "for name in gpuden/config.toml gres.conf input.icd; do ln -s /tmp/input $name; done"
        # AddressSanitizer reserves terabytes.
        cap = "" if build.name == "sanitize" else "ulimit -v 200000;"
        job = host.sh(f"cd /tmp; mkdir gpuden; {links}; {prepare}\n{cap} {command}", env=env)
        assert job.returncode in (1, 2, 125) and job.err.startswith("gpuden: ") and len(job.err) < 2000, job.err[:2000]
        return job.err

    return read


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("prepare", ["ln -s /dev/zero input", "mkfifo input", "mkdir input"])
def test_what_is_no_file(refusal, reader, prepare):
    assert "/tmp/" in refusal(reader, prepare) or reader == "icd"


@pytest.mark.parametrize("reader", [reader for reader in READERS if reader != "log"])
def test_a_huge_file(refusal, reader):
    assert "limit of" in refusal(reader, "truncate -s 9G input")


@pytest.mark.parametrize(
    ("reader", "text"),
    [
        ("settings", "exclude = " + "[" * 400_000),
        ("settings", "a." * 400_000 + "a = 1"),
        ("settings", "exclude = [" + '"0-255",' * 100_000 + "]"),
        ("snapshot", "[" * 900_000),
        ("snapshot", json.dumps({"gpuden_snapshot": 1, "cpus": [0], "exclude": ["0-255," * 100_000 + "0"]})),
        ("list", "x" * 200_000),
        ("list", "x\n" * 8_000_000),
        ("gpu file", "".join(f"node1-gpu{number}\n" for number in range(60_000))),
        ("machine ad", "AssignedGPUs = " + ",".join(map(str, range(130_000)))),
        ("gres.conf", "Include gres.conf\n" * 999),
        ("gres.conf", "Name=gpu File=/dev/nvidia[0-60000]\n" * 9999),
    ],
    ids=lambda value: value[:20],
)
def test_deep_or_many(host, refusal, reader, text):
    host.write("/tmp/input", text)
    said = refusal(reader)
    assert "limit" in said or "nest" in said


def test_a_named_pipe_with_a_writer_is_read(host):
    job = host.sh("mkfifo /tmp/log; echo 'Duplicate GPU detected' >/tmp/log & gpuden explain /tmp/log")
    assert "duplicate-gpu-ranks" in job.out


@pytest.mark.parametrize("size", ["10G", "10GiB", "10gb", "'10 G'", "10240M"])
def test_sizes_as_people_type_them(host, size):
    assert host.run(f"gpuden run --share {size} gpuden status --json").json["jobs"][0]["share_bytes"] == 10 << 30


@pytest.mark.parametrize("duration", ["90m", "1h30m", "1:30:00", "1.5H", "5400s"])
def test_durations_as_people_type_them(host, duration):
    assert "for 1h30m" in host.run(f"gpuden reserve -t {duration}").err


def test_an_unknown_setting_is_reported_with_its_line_and_the_nearest(host):
    host.write("/etc/gpuden.toml", "\ufeff# ours\r\nmax_gpu_per_user = 2\r\n")
    said = host.run("gpuden run true").err
    assert "/etc/gpuden.toml, line 2" in said and "'max_gpus_per_user'" in said


@pytest.mark.parametrize(
    ("value", "complaint"),
    [("64", "a size with its unit, in quotes"), ('"64"', "'64' is not a size"), ('"1M"', "less than the least")],
)
def test_a_wrong_memory_default_is_named(host, value, complaint):
    host.write("/etc/gpuden.toml", f"mem_per_gpu = {value}")
    job = host.run("gpuden run true")
    assert job.returncode == 125 and "line 1" in job.err and complaint in job.err


@pytest.mark.parametrize("value", ["64 GB", "1.5g", " Share "])
def test_a_memory_default_is_read_as_people_type_it(host, value):
    host.write("/etc/gpuden.toml", f'mem_per_gpu = "{value}"')
    assert host.run("gpuden run which-gpus").gpus == [0]


def test_a_memory_limit_that_nothing_can_apply_is_not_passed_over(host):
    job = host.run("gpuden run --mem 1G true")
    assert job.returncode == 0 and "--mem is not applied" in job.err
