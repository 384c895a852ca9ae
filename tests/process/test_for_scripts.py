"""What scripts and agents read: `wait`, `jobs`, `logs` and errors."""

import json

import pytest
from pretend import Submitter, gate


@pytest.fixture
def me(make_host):
    return Submitter(make_host(2))


def test_wait_all_tells_each_failure_once_even_one_that_came_first(me):
    assert me.gpuden("wait --all").returncode == 0
    failed = me.submit("false")
    me.reaches(failed, "failed")
    outer = me.submit("gpuden wait --all -w 0s; gpuden submit -g 0 sh -c 'sleep 0.3; touch done'; false")
    done = me.gpuden("wait --all --json")
    assert done.returncode == 1 and me.host.path("/tmp/done").exists()
    assert {job["id"]: job["state"] for job in json.loads(done.out)["jobs"]}.items() >= {(outer, "failed")}
    assert failed in done.err + me.log(outer) and me.gpuden("wait --all").returncode == 0


def test_wait_gives_up_with_75_and_still_prints_the_jobs(me):
    job = me.submit(gate())
    me.reaches(job, "running")
    late = me.gpuden("wait --json -w 0.1s", job)
    answer = json.loads(late.out)
    assert (late.returncode, answer["error_kind"], answer["jobs"][0]["state"]) == (75, "busy", "running")


def test_jobs_has_the_folder_the_gpus_and_the_usage(me):
    job = me.id_from("submit -G 1", ["python3", "-c", "b = b'x' * (80 << 20)"])
    (found,) = me.gpuden("wait --json", job).json["jobs"]
    assert (found["folder"], found["gpus"], found["restarts"], found["dirty"]) == ("/tmp", [1], 0, None)
    assert found["usage"]["peak_memory"] > 80 << 20 and found["usage"]["cpu_seconds"] > 0
    assert found["usage"]["gpu_seconds"] == pytest.approx(found["ended"] - found["started"], rel=0.5)


@pytest.mark.parametrize("count", [0, 1, 3, 30000, 99999])
def test_logs_prints_the_last_lines(me, count):
    job = me.submit("seq 40000")
    me.wait(job)
    whole = me.log(job).splitlines()
    assert me.gpuden(f"logs -n {count} {job}").out.splitlines() == whole[max(len(whole) - count, 0) :]


def test_failures_are_grouped_by_their_last_error_line(me):
    program = "python3 -c 'import sys; print(\"error rate 0.1\"); raise ValueError(sys.argv[1])'"
    sweep = me.sweep([f"{program} lr {n}" for n in range(2)] + [f"{program} seed", "which-gpus"])
    me.wait(sweep)
    lines = me.gpuden("jobs --failed").out.splitlines()
    assert [line.split()[0] for line in lines] == ["2", f"{sweep}.1", f"{sweep}.2", "1", f"{sweep}.3"]
    assert lines[0] == "2 failed: exit 1: ValueError: lr" and len(me.jobs("--failed")) == 3


def test_jobs_shows_the_part_of_each_command_that_differs(me):
    start = "true --config configs/experiments/resnet50.yaml --epochs 90"
    for rate, seed in (("0.1", 1), ("0.1", 90), ("0.3", 1)):
        me.id_from(f"submit {start} --lr {rate} --workers 8 --seed={seed}")
    assert "... --lr 0.1 ... --seed=90" in me.gpuden("jobs").out


def test_each_answers_in_json(me):
    answer = json.loads(me.gpuden("each --json", given="true\nexit 4\n").out)
    assert answer["counts"]["succeeded"] == 1 and [each["exit_code"] for each in answer["failures"]] == [4]
    assert me.wait(me.gpuden("each --json --detach", given="true\n").json["id"]) == 0


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("jobs --json nobody", "usage"),
        ("wait --json 0badf00d", "failure"),
        ("each --json missing", "failure"),
        ("status --wrong --json", "usage"),
        ("submit -t never --json true", "usage"),
        ("run --dry-run --json -g 9", "impossible"),
        ("explain --json missing", "usage"),
        ("report --json missing", "failure"),
        ("env --json --wrong", "usage"),
    ],
)
def test_with_json_every_error_is_json_with_a_kind(me, words, kind):
    done = me.gpuden(words)
    assert done.returncode != 0 and json.loads(done.out)["error_kind"] == kind


def test_a_programs_own_json_option_is_not_gpudens(me):
    assert me.gpuden("run no-such-program --json").out == ""
