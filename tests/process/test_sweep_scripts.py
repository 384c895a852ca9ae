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
    host.write("/tmp/dated.sh", "export RUN=$(date +%s)\n")
    host.write("/tmp/masked.sh", "CUDA_VISIBLE_DEVICES=$1 train\n")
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
        "#!/usr/bin/env bash\nset -euo pipefail\nexport LR=$((3 + 4))",
    ],
)
def test_set_up_reaches_the_later_lines(host, set_up):
    assert [words[2] for words in run(host, f"{set_up}\ntrain a\ntrain b\n")] == ["7", "7"]


def test_each_line_gets_the_set_up_above_it(host):
    text = "mkdir -p /tmp/out\ncd /tmp/out\nexport LR=1\ntrain a\nexport LR=2\ncd ..\ntrain b\n"
    assert sorted((words[0], *words[2:]) for words in run(host, text)) == [("a", "1", "/tmp/out"), ("b", "2", "/tmp")]


def test_no_command_runs_in_the_wrong_folder(host):
    assert each(host, "cd /missing\ntrain a\n").returncode == 1 and ran(host) == []


@pytest.mark.parametrize(
    "text",
    [
        "{0} &\n{0} &\nwait\ntrain last",
        "{0} &\nwait $!\ntrain last",
        "{0} &\n{0} &\nwait; train last",
        "{0} & a=$!\n{0} &\nb=$!\nwait $a\nwait $b\ntrain last",
        "{0} &\np+=($!)\n{0} &\np+=($!)\nfor i in ${{p[@]}}; do\n wait $i\ndone\ntrain last",
        "{0} &\n{0} & wait\ntrain last",
    ],
)
def test_wait_waits(host, text):
    assert run(host, text.format("sleep 0.2 && train first"))[-1][0] == "last"


def test_a_line_in_the_foreground_ends_before_those_in_the_background_start(host):
    assert run(host, "sleep 0.2 && train first\ntrain b &\ntrain c &\n")[0][0] == "first"


def test_set_e_stops_the_sweep_and_the_rest_is_not_called_done(host):
    job = each(host, "#!/bin/bash\nset -e\nsh -c 'exit 3'\ntrain a\ntrain b\n")
    assert job.returncode == 1 and "0 succeeded, 1 failed, 2 not finished" in job.out and "set -e" in job.out
    assert ran(host) == []


AS_BASH_WOULD = [
    "#!/bin/bash\nslow a\ntrain b",
    "export LR=1\nslow a\ntrain b",
    "echo training\nslow a\ntrain b",
    "slow a\ncp ran copy\ntrain b $(wc -l <copy)",
    "#!/bin/bash -e\nfails a\ntrain b",
    "#!/bin/bash -e\nfails a; train b\ntrain c",
    "set -e\nfails a && train b\ntrain c",
    "set -e\n! train a\ntrain b",
    "set -eo pipefail\nfails a | cat\ntrain b",
    "set -u\ntrain $NOTHING\ntrain b",
    "#!/bin/bash\nfails a || exit 1\ntrain b",
    "#!/bin/bash\nfails a\ntrain b",
    "#!/bin/bash\n(exit 1)\ntrain b",
    "#!/bin/bash\ntrain a\n[ -e ran ] && exit 0\ntrain b",
    "#!/bin/bash\nexec train a\ntrain b",
    "#!/bin/bash\ntrain a\nexit\ntrain b",
    '#!/bin/bash\nif [ -z "$1" ]; then\n  exit\nelse\n  LR=$1\nfi\ntrain a &\ntrain b &',
    "#!/bin/bash\nmkdir d\ncd d && train a\ntrain b; cd ..\ntrain c",
    "#!/bin/bash\nexport LR=3; train a\ntrain b",
    "#!/bin/bash\nfor s in 1 2; do\n  train $s\ndone\nfor s in 3 4; do\n  fails $s\ndone\ntrain c",
    "#!/bin/bash\nfor d in x y; do\n  mkdir -p $d\ndone\nrmdir x\ntrain $(ls -d x y)",
    'cd "$(dirname "${BASH_SOURCE[0]}")/../var"\ntrain a\ntrain b',
    "f() { export LR=$1; }\nf 4\ntrain a\nf 5\ntrain b",
    "f(){ train $1; }; f a",
    "#!/bin/bash\nX=$(train a; echo 1)\ntrain b",
    "echo 1 >n\nN=$(cat n)\ntrain $N",
    "set -e\nfails a &\npid=$!\nwait $pid\ntrain b",
    "set -e\nfails a &\nwait\ntrain b",
    "#!/bin/bash\nif [[ -n a && -n b || ( -z c ) ]]; then LR=2; fi\nexport LR\ntrain a\ntrain b",
    "#!/bin/bash\ncase ${MODE:-x} in\n  x) export LR=5;;\n  *) export LR=6;;\nesac\ntrain a\ntrain b",
]


@pytest.mark.parametrize("text", AS_BASH_WOULD)
def test_a_script_runs_what_bash_would_in_the_same_order_folder_and_environment(host, text):
    note = 'echo "$* $LR ${PWD#$HOME}" >>~/ran'
    for name, script in {"train": note, "slow": f"sleep 0.2; {note}", "fails": f"{note}; exit 3"}.items():
        host.write(f"/mnt/bin/{name}", f"#!/bin/sh\n{script}\n", 0o755)
    host.write("/tmp/list", text)
    for way, command in {"bash": "bash" + " -e" * text.startswith("#!/bin/bash -e"), "each": "gpuden each"}.items():
        done = host.sh(f"mkdir ~; cd; touch ran; {command} /tmp/list", env={"HOME": f"/tmp/{way}"})
        assert "succeeded" in done.out or way == "bash", done.err
    assert host.path("/tmp/each/ran").read_text() == host.path("/tmp/bash/ran").read_text()


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('for s in 3 0; do\n  sh -c "exit $s"\ndone', 1),
        ("n=0\nwhile [ $n = 0 ]; do\n  ((n++))\n  train $n\ndone", 0),
        ("#!/bin/sh\n[ -e /missing ] && train a\ntrain b", 0),
        ("#!/bin/sh\ntrain a && exit 0\ntrain b", 0),
        ("#!/bin/sh\ntrain a\nexit 2\ntrain b", 1),
    ],
)
def test_a_script_succeeds_only_if_no_program_in_it_has_failed(host, text, code):
    assert each(host, text).returncode == code


def test_resume_does_not_pass_a_line_that_has_ended_the_script(host):
    for _ in range(2):
        assert run(host, "#!/bin/sh\n[ -d /tmp ] && exit 0\ntrain a\n", "--resume") == []


def test_a_file_named_sh_is_a_script_and_the_first_lines_say_what_will_run(host):
    host.write("/tmp/a.sh", "train a\nCUDA_VISIBLE_DEVICES=0,1 train b\n")
    host.write("/tmp/b", "train a &\nwait\nmkdir /tmp/x\n")
    told = host.run("gpuden each /tmp/a.sh").err.splitlines()
    assert "in order" in told[0] and told[3].split() == ["2", "2", "GPUs", "after", "line", "1", "train", "b"]
    plan = host.run("gpuden each --dry-run --json /tmp/b").json
    assert [(each["gpus"], each["starts"]) for each in plan["commands"]] == [(1, "at once"), (0, "after all above")]
    assert "after all above" in host.run("gpuden each --dry-run /tmp/b").out and not host.path("/tmp/x").exists()


@pytest.mark.parametrize(
    "line", ["sleep 0 &\nwait", "ls / | head -1", "say() { echo $1; }\nsay a", "echo $(date) >/tmp/f"]
)
def test_a_line_that_does_no_work_waits_for_no_gpu(host, line):
    host.running("-g 4")
    assert each(host, f"#!/bin/bash\n{line}\n", "--no-wait").returncode == 0


@pytest.mark.parametrize(
    "text",
    [
        "CUDA_VISIBLE_DEVICES= true && train x",
        "if false; then export CUDA_VISIBLE_DEVICES=; fi\ntrain x",
        "GPU=${1:-0}\nCUDA_VISIBLE_DEVICES=$GPU train x",
        "echo $(train x) >/dev/null\ntrue",
        "cat() { train $1; }\ncat x",
        "echo train x | sh",
        "echo train x >/tmp/job\nsource /tmp/job\necho done",
        "cd /tmp\nmake -s -f /tmp/settings.sh --eval 'a:;train x'",
    ],
)
def test_a_line_that_may_need_a_gpu_has_one(host, text):
    assert run(host, text)[0][1] == "[0]"


def test_a_pause_after_a_background_line_holds_up_the_next(host):
    host.write("/mnt/bin/reader", "#!/bin/sh\nsleep 0.2; cp /tmp/config /tmp/seen\n", 0o755)
    run(host, "echo a >/tmp/config\nreader & sleep 3\necho b >/tmp/config\nwait\n")
    assert host.path("/tmp/seen").read_text() == "a\n"


def test_kill_0_reaches_only_its_own_command(host):
    job = each(host, "train meet 2; trap 'kill 0' EXIT\ntrain meet 2; sleep 0.5; train late\n")
    assert "1 succeeded, 1 failed" in job.out and "line 1, signal 15" in job.out and ran(host)[-1][0] == "late"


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
        ("OUT=run-$(date +%s)\ntrain $OUT\ntrain b", "`date`"),
        ("export SEED=$RANDOM\ntrain b\ntrain c", "RANDOM"),
        ("BEST=$(cat best)\ntrain b\ntrain $BEST", "`cat`"),
        ("X=$(echo a | shuf)\ntrain b\ntrain $X", "`shuf`"),
        ("if [ -e model ]; then R=1; fi\ntrain $R\ntrain $R", "test of model"),
        ("source /tmp/dated.sh\ntrain b\ntrain c", "`date`"),
        ("for s in 1 2; do train $s; done\ntrain $s", "$s for line 4"),
        ("train b && cd /\ntrain c &", "the shell for line 4"),
        ("train b --gpu=1 &", "selects GPU 1"),
        ("train b --gpu_ids 0 1", "selects GPU 1"),
        ("train b trainer.devices=[0,2]", "selects GPU 2"),
        ("g=3; train b --device cuda:$g", "selects GPU 3"),
        ("for g in 0 1; do train --gpu $g; done", "which GPU"),
        ("GPU_ID=2 train b", "selects GPU 2"),
        ("bash /tmp/masked.sh 1", "selects GPU 1"),
        ("train server &\ntrain client", "does not wait for it"),
        ("train server &\ntrap 'kill $(jobs -p)' EXIT\nsleep 5", "trap on line 4"),
        ("tail -f log &", "may never end"),
        ("train b & a=$!; \\\n  train c &", "does not wait"),
        ("cp data $TMPDIR\ntrain $TMPDIR", "$TMPDIR of its own"),
        ("kill %1", "another line's process"),
        ("trap 'kill 0; rm x' EXIT", "trap"),
        ("#SBATCH --array=1-4", "gpuden submit"),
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


@pytest.mark.parametrize(
    "text",
    [
        "cd d\ncd ..\nrm -r d/",
        "source /tmp/settings.sh\ntrain a\necho LR=1 >/tmp/settings.sh",
        "set -e\ntrain $$\ntrain $$",
    ],
)
def test_a_line_that_would_pull_the_ground_from_under_later_ones_is_refused(host, text):
    assert "gpuden: line 3: " in each(host, f"{text}\ntrain c\n").err and ran(host) == []


@pytest.mark.parametrize("wait", ["wait $!", "wait -n", "wait %1"])
def test_a_wait_for_only_some_lines_is_refused(host, wait):
    assert "line 3: it waits for only some" in each(host, f"train a &\ntrain b &\n{wait}\ntrain c\n").err


@pytest.mark.parametrize(("client", "code"), [("train a", 0), ("false", 1)])
def test_the_advised_line_for_a_server_ends_with_its_clients_result(host, client, code):
    advice = each(host, "server &\nclient\n").err.splitlines()[-1]
    assert each(host, advice.replace("server", "sleep 999").replace("client", client)).returncode == code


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
