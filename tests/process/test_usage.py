"""Shares that hold, and what a job has used."""

import pytest
from pretend import BOB, CAROL, Card, Submitter, gate, wait_until
from test_fairness import waiting
from test_share import sharer

JAX, TORCH = "XLA_PYTHON_CLIENT_MEM_FRACTION", "PYTORCH_ALLOC_CONF"
FRACTION = f"{(10240 - 768) / 12288:.5f}"
PRINT = "import os\nfor name in os.environ: print(f'{name}={os.environ[name]}')\n"


def variables(host, command="python3 /tmp/train.py", torch=None, script=PRINT, **env):
    host.write("/tmp/train.py", script)
    if torch:
        host.write(f"/tmp/{torch}/torch-{torch}.dist-info/METADATA", "")
        env["PYTHONPATH"] = f"/tmp/{torch}"
    result = host.run(f"gpuden run --share 10G {command}", env=env)
    assert result.returncode == 0, result.err
    return dict(line.partition("=")[::2] for line in result.out.splitlines())


def test_a_sharers_frameworks_are_told_and_no_other_jobs(host):
    told = variables(host)
    assert (told[JAX], told["TF_FORCE_GPU_ALLOW_GROWTH"]) == (FRACTION, "true") and TORCH not in told
    assert "XLA_" not in host.run("gpuden run env").out


def test_the_users_own_values_stay(host):
    own = {JAX: ".5", "TF_FORCE_GPU_ALLOW_GROWTH": "false", TORCH: "per_process_memory_fraction:0.1"}
    assert own.items() <= variables(host, torch="2.10.0", **own).items()
    told = variables(host, torch="2.10.0", PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")
    assert told["PYTORCH_CUDA_ALLOC_CONF"] == f"expandable_segments:True,per_process_memory_fraction:{FRACTION}"


def test_jax_never_gets_both_of_its_variables(host):
    assert JAX not in variables(host, XLA_CLIENT_MEM_FRACTION=".3")
    told = variables(host, script=PRINT + "os.environ['XLA_CLIENT_MEM_FRACTION'] = '.3'")
    assert JAX not in told and told["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"


@pytest.mark.parametrize(
    ("version", "command", "is_told"),
    [
        ("2.10.0", "python3 /tmp/train.py", True),
        ("2.13.1+cu130", "sh -c 'python3 /tmp/train.py'", True),
        ("2.9.1", "python3 /tmp/train.py", False),
        ("2.10.0a0", "python3 /tmp/train.py", False),
        ("2.10.0", "sh -c '. /dev/null; python3 /tmp/train.py'", False),
        ("2.10.0", "sh -c 'PYTHONPATH=/other python3 /tmp/train.py'", False),
    ],
)
def test_pytorch_is_told_only_where_it_surely_knows_the_key(host, version, command, is_told):
    assert variables(host, command, version).get(TORCH) == (
        f"per_process_memory_fraction:{FRACTION}" if is_told else None
    )


def test_an_inner_sharer_is_told_its_own_size(host):
    assert variables(host, "gpuden run --share 4G python3 /tmp/train.py")[JAX] == f"{(4096 - 768) / 12288:.5f}"


def use(host, *jobs):
    """The stand-in gives each process the same size, so one that is listed twice has twice as much."""
    host.change(0, computing=" ".join(str(host.inside(job.job)) for job in jobs))


@pytest.mark.root
def test_a_newcomer_counts_what_the_sharers_really_use(make_host):
    host = make_host([Card(process_mib=20 * 1024)])
    greedy = sharer(host, "2G")
    sharer(host, "10G", user=BOB)
    use(host, greedy)
    assert host.gpus("--share 9G --no-wait", user=CAROL) == [0]
    newcomer = sharer(host, "11G", "waiting", user=CAROL)
    assert waiting(host)[0]["waits_for"] == "gpus"
    use(host)
    assert newcomer.started() == [0]


@pytest.mark.root
def test_only_a_sharer_that_takes_anothers_room_is_ended(make_host):
    host, roomy = (make_host([Card(process_mib=20 * 1024)]) for _ in range(2))
    harmless, greedy = sharer(roomy, "2G"), sharer(host, "2G")
    sharer(roomy, "10G", user=BOB)
    modest = sharer(host, "30G", user=BOB)
    use(roomy, harmless)
    use(host, greedy)
    assert "has used 20G of GPU memory" in greedy.says("will be ended in")
    wait_until(lambda: greedy.poll() is not None)
    assert greedy.finish().returncode == 125 and "took another sharer's room" in greedy.err
    assert modest.finish().returncode == harmless.finish().returncode == 0 and "ended" not in harmless.err


def sampled(me, options, cards):
    """A job that lasts until the driver has been asked about it three times."""
    for index, facts in enumerate(cards):  # a process would keep the job from starting
        me.host.change(index, **{name: value for name, value in facts.items() if value != "1"})
    job = me.submit(gate(), options)
    wait_until(lambda: "GPU" in me.log(job))
    for index, facts in enumerate(cards):
        me.host.change(index, **facts)
    asked = me.host.path("/mnt/cards/started")
    before = len(asked.read_text().splitlines())
    wait_until(lambda: len(asked.read_text().splitlines()) >= before + 3)
    me.open_gate()
    assert me.wait(job) == 0
    return job


@pytest.mark.parametrize(
    ("cards", "options", "load", "memory", "advice"),
    [
        ([{}], "", 0, 0, "never seen to use a GPU"),
        ([{"load": 90, "computing": "1"}], "", 90, 512 << 20, None),
        ([{"load": 10, "computing": "1"}], "", 10, 512 << 20, "would fit --share 1G"),
        ([{"load": 80, "computing": "1"}, {}], "-g 2", 40, 512 << 20, "only 1 of its 2 GPUs"),
        ([{"load": "", "computing": "unsupported"}], "", None, None, None),
        ([{"load": 50}], "--share 1G", None, None, None),
    ],
)
def test_jobs_and_the_log_say_what_was_used(make_host, cards, options, load, memory, advice):
    me = Submitter(make_host(len(cards)))
    job = sampled(me, options, cards)
    usage = me.job(job)["usage"]
    assert usage["gpu_load_percent"] == (load and pytest.approx(load)) and usage["peak_gpu_memory"] == memory
    assert usage["peak_memory"] > 0 and 0 < usage["cpus"] < 2
    assert advice in usage["advice"] if advice else usage["advice"] is None
    for text in (me.gpuden("jobs", job).out, me.log(job)):
        assert f"mean GPU load {'unknown' if load is None else f'{load}%'}" in text and (advice or "") in text
