import os

import pytest
from pretend import BOB, Card

pytestmark = pytest.mark.two_cpus
CPUS = sorted(os.sched_getaffinity(0))[:2]
ON_TWO = f"taskset -c {','.join(map(str, CPUS))}"
THREAD_VARIABLES = """OMP_NUM_THREADS OPENBLAS_NUM_THREADS MKL_NUM_THREADS BLIS_NUM_THREADS NUMEXPR_NUM_THREADS
    NUMEXPR_MAX_THREADS NUMBA_NUM_THREADS PYTHON_CPU_COUNT RAYON_NUM_THREADS GOMAXPROCS JULIA_NUM_THREADS
    JULIA_CPU_THREADS POCL_MAX_PTHREAD_COUNT POCL_CPU_MAX_CU_COUNT POCL_MAX_COMPUTE_UNITS DPCPP_CPU_NUM_CUS
    CPU_MAX_COMPUTE_UNITS"""


def pinned(host, options, **how):
    return host.start(f"{ON_TWO} gpuden run {options} which-gpus --hold", **how)


def cpus_of(job):
    job.started()
    return sorted(os.sched_getaffinity(job.job))


def threads(host, options="", variable="OMP_NUM_THREADS", **how):
    return int(host.run(f"{ON_TWO} gpuden run {options} printenv {variable}", **how).out)


def test_cpus_are_near_the_gpu(make_host):
    host = make_host([Card(near_cpus=str(CPUS[1])), Card(near_cpus=str(CPUS[0]))])
    assert cpus_of(pinned(host, "-G 0 -c 1")) == [CPUS[1]]


def test_cpus_are_leased_and_queued_for(host):
    first = pinned(host, "-c 1")
    assert cpus_of(first) == [CPUS[0]]
    assert cpus_of(pinned(host, "-c 1", user=BOB)) == [CPUS[1]]
    third = pinned(host, "-G 3 -c 1")
    third.says("waiting for 1 GPU and 1 CPU")
    assert host.states() == ["leased", "leased", "free", "kept"]
    first.finish()
    assert cpus_of(third) == [CPUS[0]]


def test_a_job_that_waits_for_many_cpus_is_not_starved(host):
    first = pinned(host, "-g 0 -c 1")
    first.started()
    large = pinned(host, "-G 0 -c 2")
    large.says("waiting for")
    assert host.run(f"{ON_TWO} gpuden run -G 1 -c 1 --no-wait true").returncode == 75
    first.finish()
    assert cpus_of(large) == CPUS


def test_a_job_that_waits_for_a_gpu_does_not_claim_every_cpu(host):
    host.running("-G 0")
    pinned(host, "-G 0 -c 1").says("waiting for")
    assert host.run(f"{ON_TWO} gpuden run -G 1 -c 1 --no-wait true").returncode == 0


def test_more_cpus_than_the_affinity_allows_fails_at_once(host):
    refused = host.run(f"{ON_TWO} gpuden run -c 3 true")
    assert refused.returncode == 125
    assert "may use 2" in refused.err


def test_every_runtime_gets_the_count(host):
    job = host.run(f"gpuden run -c 1 printenv {THREAD_VARIABLES}")
    assert job.out.split() == ["1"] * len(THREAD_VARIABLES.split())


def test_without_a_count_threads_are_a_share_of_the_host_and_unpinned(make_host):
    host = make_host(4, cpus=4)
    assert [threads(host, f"-g {count}") for count in (1, 2, 4)] == [1, 2, 2]
    assert cpus_of(pinned(host, "")) == CPUS


def test_the_cgroup_quota_lowers_the_count(host):
    assert threads(host) == 2
    host.write("/sys/fs/cgroup/cpu.max", "50000 100000\n")
    host.write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n")
    host.write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n")
    assert threads(host) == threads(host, "-c 2") == 1
    assert "quota" in host.run("gpuden run -c 2 true").err


def test_the_users_own_count(host):
    assert threads(host, env={"OMP_NUM_THREADS": "48"}) == 48
    assert threads(host, "-c 2", env={"OMP_NUM_THREADS": "48"}) == 2
    assert threads(host, "-c 2", env={"OMP_NUM_THREADS": "1"}) == 1
    assert threads(host, "-c 2", "OPENBLAS_NUM_THREADS", env={"OPENBLAS_NUM_THREADS": "48"}) == 2


@pytest.mark.parametrize("name", ["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"])
def test_what_would_outrank_a_jobs_own_openmp_count_is_not_set(host, name):
    assert host.run(f"gpuden run -c 2 printenv OMP_NUM_THREADS {name}").out == "2\n"


def test_threads_sets_every_variable_or_none(host):
    names = THREAD_VARIABLES.split()
    own = {"OMP_NUM_THREADS": "48"}
    assert host.run(["gpuden", "run", "--threads", "3", "printenv", *names], env=own).out.split() == ["3"] * len(names)
    assert host.run(["gpuden", "run", "--threads", "off", "-c", "1", "printenv", *names], env=own).out == "48\n"
    assert [host.run(f"gpuden run --threads {bad} true").returncode for bad in ("0", "-1", "x")] == [125] * 3


@pytest.mark.parametrize(
    "command", ["torchrun", "sh /mnt/launch.sh", "python3 /mnt/fit.py", "python3 -m fit", "python3 rays.py"]
)
def test_a_job_that_divides_the_cpus_itself_is_left_to(host, command):
    host.write("/mnt/bin/torchrun", "#!/bin/sh\nprintenv OMP_NUM_THREADS | tr -d '\\n'\n", 0o755)
    host.write("/mnt/launch.sh", "torchrun\n")
    host.write("/mnt/fit.py", "import os\nn_jobs = 4\nprint(os.getenv('OMP_NUM_THREADS', ''), end='')\n")
    host.write("/mnt/rays.py", "import os\n# ray.init()\nprint(os.getenv('OMP_NUM_THREADS', ''), end='')\n")
    job = host.run(f"env -C /mnt gpuden run {command}")
    assert (job.returncode, job.out) == (0, "")
    assert host.run(f"env -C /mnt gpuden run --threads 2 {command}").out == "2"


def test_julia_is_not_given_threads_that_it_would_not_start(host):
    assert host.run("gpuden run -c 2 printenv JULIA_NUM_THREADS JULIA_CPU_THREADS").out == "2\n"
