"""Sweep files that were written as shell scripts: each does what its author meant, or is refused."""

import pytest
from pretend import wait_until
from test_each import each, logs

# It notes its arguments, its GPUs, $LR and its folder. With `meet N` it also waits until N have started.
TRAIN = """#!/bin/sh
if [ "$1" = meet ]; then
  touch /tmp/here.$$
  until [ "$(ls /tmp | grep -c ^here)" -ge "$2" ]; do sleep 0.02; done
fi
echo "$* $(which-gpus) $LR $PWD" >>/tmp/ran
"""


@pytest.fixture
def host(make_host):
    host = make_host(4)
    host.write("/mnt/bin/train", TRAIN, 0o755)
    host.write("/tmp/settings.sh", "export LR=7\n")
    return host


def ran(host):
    path = host.path("/tmp/ran")
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def run(host, text, options=""):
    job = each(host, text, options)
    assert job.returncode == 0, job.out + job.err + "".join(logs(host))
    return ran(host)


@pytest.mark.parametrize(
    "line",
    [
        "train meet 3 &",
        "train meet 3& # a note",
        "nohup train meet 3 >/dev/null 2>&1 &",
        "train meet 3 &>/dev/null &",
        "(cd /; train meet 3) &",
        "{ true; train meet 3; } &",
        "train \\\n  meet 3 &\nsleep 0.01",
        "train meet 3 & sleep 0.01",
        "train meet 3 &\npids+=($!)",
        "train meet 3 & disown",
    ],
)
def test_lines_in_the_background_run_to_their_end_side_by_side(host, line):
    done = run(host, '#!/bin/bash\ntrap "kill 0" EXIT\n' + f"{line}\n" * 3 + "wait\n")
    assert sorted(words[2] for words in done) == ["[0]", "[1]", "[2]"]


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        ("CUDA_VISIBLE_DEVICES=3 train x", "[3]"),
        ("CUDA_VISIBLE_DEVICES=7 train x", "[0]"),
        ('A=1 CUDA_VISIBLE_DEVICES="3,1" train x', "[3,1]"),
        ("env CUDA_VISIBLE_DEVICES=2 train x", "[2]"),
        ("export CUDA_VISIBLE_DEVICES=2,3\ntrain x", "[2,3]"),
        ("export CUDA_VISIBLE_DEVICES=1; train x", "[1]"),
        ("CUDA_VISIBLE_DEVICES= train x", "[]"),
        ("CUDA_VISIBLE_DEVICES=-1 train x", "[]"),
    ],
)
def test_a_mask_says_how_many_gpus_and_which_if_they_are_free(host, text, gpus):
    assert run(host, text)[0][1] == gpus


def test_a_line_moves_off_a_gpu_that_someone_has(host):
    host.running("-G 3")
    assert run(host, "CUDA_VISIBLE_DEVICES=3 train x")[0][1] == "[0]"


@pytest.mark.parametrize(
    "set_up",
    [
        "export LR=7",
        "LR=7\nexport LR",
        "source /tmp/settings.sh",
        "rates=(5\n  7)\nexport LR=${rates[1]}",
        "if [ -d /tmp ]; then\n  export LR=7\nfi",
        "function train() {\n  LR=7 command train $1\n}",
        "#!/usr/bin/env bash\n#SBATCH --gres=gpu:1\nset -euo pipefail\nexport LR=$((3 + 4))",
    ],
)
def test_set_up_reaches_the_later_lines(host, set_up):
    assert [words[2] for words in run(host, f"{set_up}\ntrain a\ntrain b\n")] == ["7", "7"]


def test_each_line_gets_the_set_up_above_it(host):
    text = "mkdir -p /tmp/out\ncd /tmp/out\nexport LR=1\ntrain a\nexport LR=2\ncd ..\ntrain b\n"
    assert sorted((words[0], *words[2:]) for words in run(host, text)) == [("a", "1", "/tmp/out"), ("b", "2", "/tmp")]


def test_no_command_runs_in_the_wrong_folder(host):
    assert each(host, "cd /missing\ntrain a\n").returncode == 1 and ran(host) == []


@pytest.mark.parametrize("text", ["{0} &\n{0} &\nwait\ntrain last", "{0} &\n{0} &\nwait $!\ntrain last"])
def test_wait_waits(host, text):
    assert run(host, text.format("sleep 0.2 && train first"))[-1][0] == "last"


def test_a_line_in_the_foreground_ends_before_those_in_the_background_start(host):
    assert run(host, "sleep 0.2 && train first\ntrain b &\ntrain c &\n")[0][0] == "first"


def test_set_e_stops_the_sweep_and_the_rest_is_not_called_done(host):
    host.running("-g 4")
    fails_once_the_next_waits = "until gpuden status --json | grep -q waiting; do sleep 0.02; done; exit 3"
    host.write("/mnt/bin/check", f"#!/bin/sh\n{fails_once_the_next_waits}\n", 0o755)
    job = each(host, "#!/bin/bash\nset -e\nCUDA_VISIBLE_DEVICES= check\ntrain a\ntrain b\n")
    assert job.returncode == 1 and "0 succeeded, 1 failed, 2 not finished" in job.out and "set -e" in job.out
    assert ran(host) == []


def test_resume_runs_a_line_again_if_its_set_up_has_changed(host):
    for rate in (1, 1, 2):
        run(host, f"export LR={rate}\ntrain a\n", "--resume")
    assert [words[2] for words in ran(host)] == ["1", "2"]


def test_resume_knows_commands_by_keys_that_never_change(host):
    lines = "ebdd55f03713da39.1\tok\t0001-13da39.log\n033a6f4ba48bc409.1\tok\t0002-8bc409.log"
    host.write("/tmp/list.logs/results", f"gpuden results 1\n{lines}", 0o666)
    host.path("/tmp/list.logs").chmod(0o777)
    assert [words[0] for words in run(host, "train a # note\n  train \\\n b\ntrain c\n", "--resume")] == ["c"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("for seed in 1 2; do\n  train $seed &\ndone", "a loop"),
        ("for seed in 1 2; do train $seed & done", "does not wait"),
        ("train b & train c", "does not wait"),
        ("CUDA_VISIBLE_DEVICES=$GPU train b", "how many GPUs"),
        ("CUDA_VISIBLE_DEVICES=0,1,2,3,4 train b", "only 4"),
        ("train b --device cuda:2", "selects GPU 2"),
        ("unset CUDA_VISIBLE_DEVICES", "unsets the mask"),
        ("OUT=run-$(date +%s)\ntrain b", "`date`"),
        ("SEED=$RANDOM", "RANDOM"),
        ("DATA=$1", "$1"),
        ("python3 <<END\nprint()\nEND", "here-document"),
        ("train 'b", "never ends"),
        ("  --lr 3", "backslash"),
        ("tmux new -d 'train b'", "tmux"),
        ("exec >log", "exec"),
        ("echo $?", "another line"),
    ],
)
def test_what_a_sweep_cannot_do_is_refused_before_anything_starts(host, text, said):
    job = each(host, f"train a\n\n{text}\n")
    assert job.returncode == 1 and "line 3: " in job.err and said in job.err, job.err
    assert ran(host) == [] and not host.path("/tmp/list.logs").exists()


def test_a_one_line_loop_that_waits_is_one_command(host):
    assert [words[1] for words in run(host, "for seed in 1 2; do train $seed & done; wait")] == ["[0]", "[0]"]


def test_work_that_a_script_left_behind_is_no_success(host):
    host.write("/mnt/bin/starter", "#!/bin/sh\nsleep 999 &\n", 0o755)
    job = each(host, "starter\n")
    assert job.returncode == 1 and "0 succeeded, 1 failed" in job.out and "left work running" in logs(host)[0]


@pytest.mark.root
def test_a_cancelled_command_that_exits_with_0_is_no_success(host):
    host.write("/tmp/list", "sh -c 'trap \"exit 0\" TERM; touch /tmp/up; sleep 999 & wait'\n")
    sweep = host.start("gpuden each /tmp/list")
    wait_until(host.path("/tmp/up").exists)
    host.run(["gpuden", "cancel", host.status()["jobs"][0]["id"]])
    assert sweep.finish().returncode == 1 and "0 succeeded, 1 failed" in sweep.out
