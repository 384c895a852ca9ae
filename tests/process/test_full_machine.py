"""Getting a GPU on a full machine: reservations, --in, -j, holds, short_gpus and kept GPUs."""

import pytest
from pretend import BOB, Submitter, gate, wait_until
from test_fairness import waiting


@pytest.fixture
def me(make_host):
    return Submitter(make_host(2))


def test_detached_work_keeps_off_a_reservation_unless_it_names_it(me):
    reservation = me.id_from("reserve -G 1 -t 1h")
    sweep = me.sweep([f"{gate()} # {n}" for n in range(3)])
    job = me.submit("true")
    wait_until(lambda: len(waiting(me.host)) == 2)
    assert me.host.gpus("--no-wait") == [1] and me.job(job)["state"] == "waiting"
    named = [me.id_from(f"submit --in {reservation} which-gpus"), me.sweep(["which-gpus"], f"--in {reservation}")]
    assert me.wait(*named) == 0 and all("\n[1]\n" in me.log(each) for each in named)
    assert me.job(sweep)["counts"]["running"] == 1


def test_work_in_a_reservation_takes_nothing_else_until_that_ends(me):
    reservation = me.id_from("reserve -G 1 -t 1h")
    me.id_from("reserve -G 0 -t 1h")
    me.host.running(f"--in {reservation}")
    job = me.id_from(f"submit --in {reservation} which-gpus")
    assert me.job(job)["state"] == "waiting"
    me.gpuden("release")
    assert me.wait(job) == 0 and "\n[0]\n" in me.log(job)


def test_work_in_a_booking_waits_for_it(me):
    later = me.submit("true", "--in " + me.id_from("reserve -G 0 -t 1h --at +30h"))
    assert [job["waits_for"] for job in waiting(me.host)] == ["reservation"]
    job = me.id_from("submit --in", me.id_from("reserve -G 1 -t 1h --at +2s"), "which-gpus")
    assert me.wait(job) == 0 and "\n[1]\n" in me.log(job) and me.job(later)["state"] == "waiting"


@pytest.mark.root
def test_in_refuses_what_cannot_be_entered(me):
    own, others = me.id_from("reserve -G 0 -t 1h"), me.id_from("reserve -G 1 -t 1h", user=BOB)
    running, waits = me.submit(gate(), "-g 0"), me.submit("true")
    me.reaches(running, "running")
    for words, problem in {
        f"submit --in {own} -g 2 true": "has 1 that it could use",
        f"run --in {own} -G 1 true": "has 0 that it could use",
        f"submit --in {others} true": "another user's",
        f"submit --in {running} true": "`gpuden run --in` enters a job",
        f"run --in {waits} true": "no running job",
        "run --in nothing true": "nothing",
    }.items():
        result = me.gpuden(words)
        assert result.returncode != 0 and problem in result.err, words
    assert len(me.jobs()) == 2


def test_a_visit_has_the_jobs_gpus_and_ends_with_it(me):
    me.host.running("-G 0")
    job = me.submit(f"{gate()}; gpuden run --no-wait which-gpus; {gate('end')}", "--name train")
    me.reaches(job, "running")
    words = "gpuden run --in train sh -c 'which-gpus; exec cat'"
    visits = [me.host.start(words, env={"CUDA_VISIBLE_DEVICES": "0"}) for _ in range(2)]
    assert [visit.started() for visit in visits] == [[1], [1]]
    assert [each["inside"] for each in me.host.status()["jobs"]] == [None, None, job, job]
    me.open_gate()
    wait_until(lambda: "\n[1]\n" in me.log(job))
    assert visits[0].finish().returncode == 0
    me.open_gate("end")
    visits[1].says("the job that it had entered has ended")
    assert visits[1].finish().returncode == 125 and me.wait(job) == 0


@pytest.mark.parametrize("fence", ["landlock", "namespaces"])
def test_a_visit_may_inspect_a_command_of_a_sweep(me, fence):
    sweep = me.sweep([f"echo $$ >pid; {gate()}"], f"--fence {fence}")
    (pid,) = wait_until(lambda: me.lines("pid"))
    assert "GPUDEN_JOB=" in me.gpuden(f"run --in {sweep}.1 cat /proc/{pid}/environ").out
    assert "ID.LINE" in me.gpuden(f"run --in {sweep} true").err


@pytest.mark.parametrize("options", ["", "-g 0"])
def test_each_runs_no_more_at_once_than_j(make_host, options):
    me = Submitter(make_host(4))
    sweep = me.sweep([f"{gate()} # {n}" for n in range(4)], f"-j 1 {options}")
    me.reaches(f"{sweep}.1", "running")
    assert len(me.host.gpus("-g 3 --no-wait")) == 3
    me.open_gate()
    assert me.wait(sweep) == 0
    runs = [job for job in me.jobs(sweep).values() if job["sweep"]]
    assert all(one["ended"] <= other["started"] for one, other in zip(runs, runs[1:], strict=False))


def test_a_held_job_is_passed_and_keeps_its_place(me):
    holder = me.host.running("-g 2")
    jobs = [me.submit(f"echo {n} >>ran; {gate() if n == 2 else ''}", "-g 2") for n in range(4)]
    me.gpuden("promote", jobs[1])
    assert me.gpuden("hold", *jobs[:2]).returncode == 0
    assert [me.job(job)["state"] for job in jobs] == ["held", "held", "waiting", "waiting"]
    assert [(job["id"], job["waits_for"]) for job in waiting(me.host)][:2] == [(jobs[1], "held"), (jobs[0], "held")]
    holder.finish()
    me.reaches(jobs[2], "running")
    assert "runs already" in me.gpuden("hold", jobs[2]).err
    assert me.gpuden("hold --undo", *jobs[:2]).returncode == 0
    me.open_gate()
    assert me.wait(*jobs) == 0 and me.lines("ran") == ["2", "1", "0", "3"]


@pytest.mark.parametrize("options", ["-g 2", "-g 0 -j 1"])
def test_the_rest_of_a_sweep_is_held(me, options):
    sweep = me.sweep([gate(), "echo a >>ran", "echo b >>ran"], options)
    me.reaches(f"{sweep}.1", "running")
    assert me.gpuden("hold", sweep).returncode == 0 and me.job(sweep)["state"] == "running"
    me.open_gate()
    me.reaches(sweep, "held")
    wait_until(lambda: waiting(me.host))
    assert me.host.gpus("-g 2 --no-wait") == [0, 1] and me.lines("ran") == []
    assert me.gpuden("hold --undo", sweep).returncode == me.wait(sweep) == 0 and me.lines("ran") == ["a", "b"]


def test_a_hold_outlasts_a_prerequisite_and_can_be_cancelled(me):
    first = me.submit(gate())
    second = me.submit("echo ran >>ran", f"--after {first}")
    assert me.gpuden("hold", second).returncode == 0 and me.job(second)["state"] == "held"
    me.open_gate()
    assert wait_until(lambda: waiting(me.host))[0]["waits_for"] == "held"
    me.gpuden("cancel", second)
    assert me.job(second)["state"] == "cancelled" and me.lines("ran") == []
    assert me.gpuden("rerun", second).returncode == me.wait(second) == 0


@pytest.mark.root
def test_a_hold_outlasts_a_reboot(me):
    me.host.running("-g 2")
    job = me.submit("echo ran >>ran")
    me.gpuden("hold", job)
    me.host.reboot()
    me.reaches(job, "held")
    assert wait_until(lambda: waiting(me.host))[0]["waits_for"] == "held" and me.lines("ran") == []
    assert me.gpuden("hold --undo", job).returncode == me.wait(job) == 0


@pytest.mark.root
def test_a_plain_run_can_be_held_by_its_owner_alone(me):
    holder, run = me.host.running("-g 2"), me.host.queued()
    job = waiting(me.host)[0]["id"]
    assert me.gpuden("hold", job, user=BOB).returncode == 1 and me.gpuden("hold", job).returncode == 0
    holder.finish()
    assert me.host.gpus("-g 2 --no-wait") == [0, 1] and "held 1" in me.gpuden("status").out
    me.gpuden("hold --undo", job)
    assert run.started() == [0]


def test_short_gpus_are_only_for_short_jobs(make_host):
    me = Submitter(host := make_host(4))
    host.write("/etc/gpuden.d/short.toml", 'exclude = ["3"]\nshort_gpus = 1\nshort_time = "30m"')
    assert host.gpus("-t 5m") == [2] and host.gpus("-g 3 -t 30m") == [0, 1, 2]
    for words in ("run -g 3 true", "run -G 2 -t 31m true", "reserve -G 2 -t 1h", "reserve -G 2 -t 1h --at +1h"):
        assert "-t up to 30m00s, by short_gpus in /etc/gpuden.d/short.toml" in me.gpuden(words).err, words
    assert "give your runs a -t" in me.gpuden("reserve -t 10m").err and me.gpuden("release").returncode == 0
    host.running("-g 2")
    host.queued("-g 2")
    assert "free, for jobs with -t up to 30m" in me.gpuden("status").out
    job = me.submit(gate(), "-t 20m")
    assert me.reaches(job, "running")["gpus"] == [2]
    assert [me.gpuden("extend", job, more).returncode for more in ("11m", "10m")] == [1, 0]


def test_status_shows_kept_gpus_and_the_job_in_the_way(make_host):
    host = make_host(4)
    host.running("--share 2G")
    host.queued("-g 4")
    status = host.status()
    server, wide = status["jobs"]
    assert [gpu["state"] for gpu in status["gpus"]] == ["shared", "kept", "kept", "kept"]
    assert status["gpus"][1]["kept_for"] == wide["id"] and wide["in_the_way"] == [server["id"]]
    text = " ".join(host.run("gpuden status").out.split())
    assert f"kept for {wide['id']}" in text and f"{server['id']} of user1 is in its way" in text
