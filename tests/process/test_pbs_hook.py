"""The PBS hook, under a stand-in for the MoM."""

import ast
import json
import uuid

import pytest
from pretend import ALICE, BOB, ROOT, Card, wait_until
from test_grants import CVD, PBS
from test_site import STANDINS, script_job

VNODES = {f"node1[{index}]": {"ngpus": 1, "gpu_id": f"gpu{index}"} for index in range(4)}
RULES = '[queue.gpuq]\ngpus = ["V100"]\n[queue.cpuq]\ngpus = []\n'
# What the server has, and where it then puts a job of gpuq and one of cpuq.
SET_UPS = {
    "stock server and rules": ({"vnodes": {}, "resources": []}, RULES, "(node1:ncpus=1)", "(node1:ncpus=1)"),
    "a count and rules": ({"vnodes": {}}, RULES, "(node1:ncpus=1:ngpus=1)", "(node1:ncpus=1)"),
    "the inventory": ({}, "", "(node1[1]:ncpus=1:ngpus=1)", "(node1[0]:ncpus=1:ngpus=0)"),
    "a vnode with only an id": (
        {"vnodes": {"node1[1]": {"gpu_id": "gpu1", "queue": "gpuq"}}, "resources": ["gpu_id"]},
        "",
        "(node1[1]:ncpus=1)",
        "(node1:ncpus=1)",
    ),
}


def pbs_launch(host, exec_vnode, argv=(), vnodes=VNODES, env=None, user=ALICE, python="/usr/bin/python3", **server):
    if not host.path("/mnt/pbs_mom.py").exists():
        host.write("/mnt/pbs_mom.py", (STANDINS / "pbs_mom.py").read_text())
        host.write("/tmp/mom_log", "", 0o666)
    usual = {"select": "1", "place": "pack", "server_is_up": True, "resources": ["ngpus", "gpu_id"]}
    usual |= {"client": "qsub", "was_queued_before": False}
    job = usual | {"exec_vnode": exec_vnode, "argv": argv, "vnodes": vnodes} | server
    command = [python, "/mnt/pbs_mom.py", host.hook("pbs"), json.dumps(job), "-i", f"/tmp/event-{uuid.uuid4()}"]
    return host.start(command, env=PBS | (env or {}), user=user)


def pytest_generate_tests(metafunc):
    if "python2" in metafunc.fixturenames:
        folder = metafunc.config.getoption("--python2")
        metafunc.parametrize("python2", ["", folder] if folder else [""])


@pytest.mark.parametrize("set_up", SET_UPS)
def test_scenario_pbs_queues(make_host, set_up, python2):
    host = make_host([Card(model="TITAN V"), Card(model="Tesla V100-PCIE-16GB", speed=2)], borrowed=python2)
    server, rules, gpuq, cpuq = SET_UPS[set_up]
    server = server | ({"python": "/mnt/borrowed/bin/python2.7"} if python2 else {})
    host.write("/etc/gpuden.toml", rules)
    script = script_job(host, "for rank in 1 2 3 4 5 6; do which-gpus; done; exit 3")
    for queue, grant, seen in (("gpuq", gpuq, "[1]"), ("cpuq", cpuq, "[]")):
        job = pbs_launch(host, grant, env={"PBS_QUEUE": queue, CVD: "0,1", "TOKEN": "secret"}, **server).finish(script)
        assert (job.out.split(), job.returncode) == (["profile"] + [seen] * 6, 3), job.err
    assert host.path("/tmp/mom_log").read_text() == ""


@pytest.mark.parametrize(
    ("exec_vnode", "server", "expected"),
    [
        ("(node1:ncpus=8)", {"vnodes": {}, "resources": []}, [0, 1, 2, 3]),
        ("(node1:ncpus=8)", {"vnodes": {"node1": {"ngpus": 4}}}, [0, 1, 2, 3]),
        ("(node1[0]:ncpus=1)+(node1)+(node1[1])+(node1[2])+(node1[3])", {}, [0, 1, 2, 3]),
        ("(node1[0]:ncpus=1)+(node1[1])", {"vnodes": VNODES | {"node1[1]": {"gpu_id": "gpu1", "queue": "x"}}}, [0]),
        ("(node1[2]:ncpus=1:ngpus=1)+(node1)+(node1[1])", {}, [2]),
        ("(node1:ncpus=8:ngpus=0)", {"vnodes": {"node1": {"ngpus": 4}}}, []),
    ],
    ids=["uncounted", "counted", "vnodes", "another queue's vnode", "asked for one", "asked for none"],
)
def test_a_whole_node(host, exec_vnode, server, expected):
    job = pbs_launch(host, exec_vnode, ["which-gpus"], place="scatter:exclhost", **server).finish()
    assert (job.gpus, job.err) == (expected, "")


def test_a_server_that_counts_no_gpus_hides_them_aloud_until_the_site_decides(host):
    def launch():
        return pbs_launch(host, "(node1:ncpus=1)", ["which-gpus"], vnodes={}, resources=[]).finish()

    job = launch()
    assert job.gpus == [] and "uncounted_gpus" in job.err
    for setting, expected in (("all", [0, 1, 2, 3]), ("none", [])):
        host.write("/etc/gpuden.d/site.toml", f'uncounted_gpus = "{setting}"')
        job = launch()
        assert (job.gpus, job.err) == (expected, "")


@pytest.mark.parametrize("gpus", [0, 1])
def test_without_the_binary_a_gpu_host_goes_offline_and_another_runs_the_job(make_host, gpus):
    host = make_host(gpus)
    host.hook("pbs")
    host.run("rm /mnt/bin/gpuden", user=ROOT)
    job = pbs_launch(host, "(node1:ncpus=1)", ["/bin/echo", "ran"]).finish()
    refusal = "rerun\nnode1 offline\nrejected: gpuden: this host has GPUs, but no /mnt/bin/gpuden"
    refusal += "; install it, then run pbsnodes -r -C '' HOST\n"
    assert (job.out, host.path("/tmp/mom_log").read_text()) == (("", refusal) if gpus else ("ran\n", ""))


def test_the_hook_that_leaked_variables_is_refused_with_the_way_to_replace_it(host):
    job = host.run("gpuden site exec pbs -- which-gpus", env=PBS | {"GPUDEN_PBS_VNODES": "16.node1 1:2:"})
    assert (job.returncode, job.out) == (125, "") and "delete hook gpuden" in job.err


def test_a_jobs_own_temp_folder_draws_no_notice(host):
    host.run("mkdir -m 700 /var/tmp/pbs.16.node1")
    env = {"TMPDIR": "/var/tmp/pbs.16.node1"}
    job = pbs_launch(host, "(node1[0]:ngpus=1)", ["gpuden", "run", "printenv", "TMPDIR"], env=env).finish()
    assert job.out.startswith("/var/tmp/gpuden-") and len(job.err.splitlines()) == 1, job.err


@pytest.mark.parametrize(
    ("exec_vnode", "expected"),
    [
        ("(node1[0]:ngpus=1:ncpus=2+node1[3]:ngpus=1)", [0, 3]),
        ("(node1[1]:ngpus=1:ncpus=4+node1[2]:ncpus=2)+(node10[0]:ngpus=1)", [1]),
        ("(node1[2]:ncpus=1:ngpus=1)+(node1)+(node1[1])", [2]),
        ("(node1[0]:ncpus=1)", []),
        ("(node1[0]:ncpus=1:ngpus=0)", []),
    ],
)
def test_the_pbs_hook_counts_only_vnodes_that_give_a_gpu(host, exec_vnode, expected):
    job = pbs_launch(host, exec_vnode, ["sh", "-c", 'echo "$0"; which-gpus; gpuden run which-gpus', "a, b"]).finish()
    assert job.out.splitlines() == ["a, b"] + [json.dumps(expected).replace(" ", "")] * 2, job.err


def test_a_vnode_with_several_ids(host):
    vnodes = {"node1[0]": {"ngpus": 2, "gpu_id": "gpu1,gpu2"}}
    assert pbs_launch(host, "(node1[0]:ngpus=2)", ["which-gpus"], vnodes).finish().gpus == [1, 2]


def test_the_pbs_hook_has_no_syntax_newer_than_python_2(host):
    tree = ast.parse(host.path(host.hook("pbs")).read_text(), feature_version=(3, 4))
    assert not any(isinstance(node, ast.Nonlocal | ast.YieldFrom | ast.Starred) for node in ast.walk(tree))


def test_counted_jobs_get_different_gpus_and_later_tasks_the_same(host):
    first = pbs_launch(host, "(node1:ngpus=1)", ["tcsh", "-fc", "which-gpus; cat"], {})  # tcsh closes descriptors
    assert first.started() == [0]
    second = pbs_launch(host, "(node1:ngpus=2)", ["which-gpus", "--hold"], {}, {"PBS_JOBID": "17.node1"}, user=BOB)
    assert second.started() == [2, 3]
    task = pbs_launch(host, "(node1:ngpus=1)", ["which-gpus", "--hold"], {}, server_is_up=False)
    assert task.started() == [0]
    first.finish()
    assert host.states() == ["leased", "free", "leased", "leased"]
    task.finish()
    second.finish()
    wait_until(lambda: not host.residents())
    assert host.names() == set()


def test_tasks_that_start_together_share_one_lease(host):
    tasks = [pbs_launch(host, "(node1:ngpus=1)", ["sh", "-c", "which-gpus; cat"], {}) for _ in range(6)]
    assert [task.started() for task in tasks] == [[0]] * 6


def test_without_the_server_a_job_fails_in_words(host):
    job = pbs_launch(host, "(node1[0]:ngpus=1)", ["which-gpus"], server_is_up=False).finish()
    assert (job.returncode, job.out) == (125, "")
    assert "could not ask the server" in job.err


def test_a_hook_does_not_wait_for_ever(host):
    host.write("/etc/gpuden.toml", '[hook]\nwait = "0.2s"\n')
    host.running("-g 4", user=BOB)
    job = pbs_launch(host, "(node1:ngpus=1)", ["which-gpus"], {}).finish()
    assert (job.returncode, job.out) == (75, "")


@pytest.mark.parametrize("was_queued_before", [False, True])
@pytest.mark.parametrize(
    ("word", "env", "reason"),
    [
        ("Jos\udce9", {}, "not UTF-8"),
        ("x", {"WHO": "Jos\udce9"}, "not UTF-8"),
        ("x", {"PBS_O_WORKDIR": "/home/caf\udce9"}, "not UTF-8"),
        ("echo a\necho b", {}, "line break"),
        (" padded", {}, "blanks"),
        ('"""quoted', {}, "three quotes"),
    ],
    ids=ascii,
)
def test_a_job_that_pbs_would_alter_or_start_without_the_hook_is_refused(host, word, env, reason, was_queued_before):
    job = pbs_launch(
        host, "(node1:ncpus=1)", ["/bin/echo", word], env=env, was_queued_before=was_queued_before
    ).finish()
    log = host.path("/tmp/mom_log").read_text()
    assert (job.returncode, job.out) == (239, "") and reason in log
    assert log.startswith("deleted") == was_queued_before


@pytest.mark.parametrize("client", ["qsub", "a library"])
def test_other_text_reaches_the_job_as_it_is(host, client):
    words = ["José", "a, b", 'a<b>&"c"', "&quot;", "a\\b", 'a"""b']
    command = ["sh", "-c", 'printf "%s|" "$LINES2" "$@"', "sh", *words]
    job = pbs_launch(host, "(node1[0]:ngpus=1)", command, env={"LINES2": "a\nb"}, client=client).finish()
    assert job.out.split("|") == ["a\nb", *words, ""]


@pytest.mark.parametrize(
    ("select", "exec_vnode", "expected"),
    [
        ("1:ngpus=1", "(node1[2]:ncpus=1)", [2]),
        ("1:ngpus=0", "(node1[2]:ncpus=1)", []),
        ("2:ngpus=1", "(node1[0]:ncpus=1)+(node1[0]:ncpus=1)", [0, 1]),
    ],
)
def test_ngpus_that_the_scheduler_does_not_assign_is_read_from_the_request(host, select, exec_vnode, expected):
    assert pbs_launch(host, exec_vnode, ["which-gpus"], select=select).finish().gpus == expected


def test_two_jobs_on_a_vnode_that_only_names_its_gpu_take_turns(host):
    host.write("/etc/gpuden.toml", '[hook]\nwait = "0.2s"\n')
    vnodes = {"node1[1]": {"gpu_id": "gpu1", "queue": "gpuq"}}
    assert pbs_launch(host, "(node1[1]:ncpus=1)", ["which-gpus", "--hold"], vnodes).started() == [1]
    second = pbs_launch(
        host, "(node1[1]:ncpus=1)", ["which-gpus"], vnodes, {"PBS_JOBID": "17.node1"}, user=BOB
    ).finish()
    assert (second.returncode, second.out) == (75, "")


def test_a_job_on_its_queues_gpu_that_has_not_asked_for_it_is_told(host):
    vnodes = {"node1[1]": VNODES["node1[1]"] | {"queue": "gpuq"}}
    job = pbs_launch(host, "(node1[1]:ncpus=1)", ["which-gpus"], vnodes, {"PBS_QUEUE": "gpuq"}).finish()
    assert job.gpus == [] and "ask with select=1:ngpus=1" in job.err
