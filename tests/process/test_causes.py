"""What gpuden says, unasked, of why a job has failed."""

import pytest
from pretend import ROOT
from test_doctor import count_kills

STUB = "echo 'cuInit: CUDA driver is a stub library' >&2; exit 3"
BUG = "echo 'KeyError: 7 apples' >&2; exit 1"
COUNT_A_KILL = (
    "sed -i --follow-symlinks 's/oom_kill 0/oom_kill 1/' /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/*l"
)


def submitted(host, script, options=""):
    job = host.run(["gpuden", "submit", *options.split(), "sh", "-c", script]).out.strip()
    waited = host.run(f"gpuden wait {job}")
    return job, waited.err, host.run(f"gpuden jobs --json {job}").json["jobs"][0]["cause"]


def test_a_submitted_jobs_cause_is_in_jobs_wait_and_logs(host):
    job, waited, cause = submitted(host, STUB)
    assert cause.startswith("exit 3: ") and cause.endswith("[stub-libcuda]") and cause in waited
    assert "[stub-libcuda]" in host.run("gpuden jobs").out
    assert host.run(f"gpuden logs {job}").out.splitlines()[-1].endswith(cause)
    assert submitted(host, BUG)[2] == "exit 1: KeyError: 7 apples"
    assert submitted(host, "echo fine; exit 2")[2] == "exit 2"
    assert submitted(host, STUB.replace("exit 3", "exit 0"))[2] is None


def test_only_the_last_try_counts(host):
    assert submitted(host, f"mkdir /tmp/once 2>&- && {{ {STUB}; }}; exit 4", "--retries 1")[2] == "exit 4"


def test_a_sweep_names_each_commands_cause(host):
    host.write("/tmp/list", f"{STUB}\n{BUG}\n: libcuda.so.1 not found; exit 5\n")
    summary = host.sh("cd /tmp; gpuden each list").out
    assert "[stub-libcuda]" in summary and "KeyError: 7 apples" in summary and "libcuda-missing" not in summary
    sweep = host.sh("cd /tmp; gpuden each --detach list").out.strip()
    host.run(f"gpuden wait {sweep}")
    assert "[stub-libcuda]" in host.run(f"gpuden jobs {sweep}.1").out


@pytest.mark.parametrize(
    ("script", "code", "is_named"),
    [
        (f"{COUNT_A_KILL}; kill -9 $$", -9, True),
        (f"{COUNT_A_KILL}; exit 137", 137, True),
        ("kill -9 $$", -9, False),
        (f"{COUNT_A_KILL}; exit 1", 1, False),
    ],
    ids=range(4),
)
def test_run_adds_a_line_only_for_a_kill_for_memory(host, script, code, is_named):
    """The counter is a file that the job changes."""
    host.sh(count_kills(0) + "chmod -R 777 /sys/fs/cgroup", user=ROOT)
    job = host.run(["gpuden", "run", "-q", "sh", "-c", script])
    assert job.returncode == code and ("killed for lack of host memory" in job.err) == is_named
    assert host.run(["gpuden", "run", "-q", "sh", "-c", STUB]).err == "cuInit: CUDA driver is a stub library\n"


def test_a_submitted_job_that_is_killed_for_memory(host):
    host.sh(count_kills(0) + "chmod -R 777 /sys/fs/cgroup", user=ROOT)
    assert submitted(host, f"{COUNT_A_KILL}; kill -9 $$")[2].endswith("[host-memory-limit]")
