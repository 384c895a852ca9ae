"""Logouts, reboots and resumable jobs. tests/vm has them with a real logind and a real reboot."""

import itertools
import signal

import pytest
from pretend import BOB, ROOT, Submitter, gate, wait_until
from test_nothing_lost import settle

RESUMES = "trap 'exit 0' TERM; echo $GPUDEN_RESTARTS >>ran; [ $GPUDEN_RESTARTS -ge {} ] || {{ sleep 99 & wait; }}"


@pytest.fixture
def me(make_host):
    return Submitter(make_host(1))


def states(me, options=""):
    return [job["state"] for job in me.jobs(options).values()]


@pytest.mark.parametrize("first_signal", [signal.SIGKILL, signal.SIGTERM])
def test_what_had_not_started_waits_again_in_its_order_and_what_ran_is_lost(me, first_signal):
    running = me.submit(f"echo running >>ran; {gate()}")
    waiting = [me.submit(f"echo {name} >>ran") for name in "ab"]
    sweep = me.sweep(["echo c >>ran"])
    promoted = me.submit("echo first >>ran", "-t 1h")
    chained = me.submit("echo chained >>ran", f"--after {sweep}")
    orphan = me.submit("echo orphan >>ran", f"--after {running}")
    assert me.gpuden("promote", promoted).returncode == me.gpuden("extend", promoted, "1h").returncode == 0
    wait_until(lambda: me.lines("ran"))
    me.host.reboot(first_signal)
    assert "restored 6 jobs" in me.gpuden("status").err
    assert me.wait(*waiting, promoted, chained) == 0 and me.wait(orphan) == 1
    assert me.lines("ran") == ["running", "first", "a", "b", "c", "chained"] and "limit 2h00m" in me.log(promoted)
    assert (me.job(running)["state"], me.job(orphan)["state"]) == ("lost", "skipped")


@pytest.mark.root
def test_a_restored_job_goes_before_one_that_came_after_the_boot(me):
    me.host.write("/etc/gpuden.toml", 'order = "arrival"')
    me.host.running(user=BOB)
    job = me.submit("true")
    me.host.reboot()
    me.host.running(user=BOB)
    me.host.queued(user=BOB)
    assert me.job(job)["cause"].startswith("place 1")


@pytest.mark.parametrize(
    ("lines", "options", "after"),
    [
        (["true", "WORK", "echo b >>ran"], "", ["succeeded", "lost", "succeeded"]),
        (["#!/bin/sh", "true", "WORK", "echo b >>ran"], "", ["succeeded", "lost", "lost"]),
        (["WORK", "echo a >>ran", "wait", "echo b >>ran"], "", ["lost", "succeeded", "skipped"]),
        (["#!/bin/sh", "true", "WORK", "echo b >>ran"], "--resumable", ["succeeded"] * 3),
    ],
)
def test_a_sweep_goes_on_but_not_past_a_lost_line_that_it_had_to_wait_for(me, lines, options, after):
    sweep = me.sweep([line.replace("WORK", f"touch up; {gate()}") for line in lines], options)
    wait_until(me.host.path("/tmp/up").exists)
    if "true" in lines:  # its result is stored only after its GPU has passed on
        me.reaches(f"{sweep}.{lines.index('true') + 1}", "succeeded")
    me.host.reboot()
    me.open_gate()
    me.wait(sweep)
    assert states(me, sweep)[1:] == after
    me.gpuden("rerun --lost")
    assert me.wait(sweep) == 0 and me.lines("ran").count("b") == 1


def test_a_job_does_not_start_on_a_gpu_that_the_shutdown_has_freed(me):
    me.host.sh("mount -t tmpfs none /run; mkdir -p /run/systemd/system", user=ROOT)
    me.host.write("/mnt/bin/systemctl", "#!/bin/sh\necho stopping\n", 0o755)
    holder = me.host.running()
    job = me.submit("echo a >>ran", "--on-end touch${IFS}told")
    wait_until(lambda: me.host.status()["jobs"][1]["age_seconds"] > 1)
    holder.finish()
    settle(me.host)
    assert me.lines("ran") == [] and not me.host.path("/tmp/told").exists()
    me.host.reboot()
    me.host.write("/mnt/bin/systemctl", "#!/bin/sh\necho running\n", 0o755)
    assert me.wait(job) == 0 and me.lines("ran") == ["a"] and me.host.path("/tmp/told").exists()


def test_a_job_that_was_shown_as_lost_before_the_reboot_stays_so(me):
    me.host.running()
    me.submit("touch ran")
    me.host.signal_all(signal.SIGKILL)
    settle(me.host)
    assert states(me) == ["lost"]
    me.host.reboot()
    assert states(me) == ["lost"] and not me.host.names()


@pytest.mark.parametrize("first_signal", [signal.SIGKILL, signal.SIGTERM])
def test_bookings_stand_with_their_extensions_unless_they_were_given_back(me, first_signal):
    kept, released = (me.id_from(f"reserve -t 1h -n talk --at +{hours}h") for hours in (2, 9))
    begun = me.id_from("reserve -t 30m --at +1s")
    assert me.gpuden("extend", kept, "1h").returncode == me.gpuden("release", released).returncode == 0
    wait_until(lambda: me.host.states() == ["leased"])
    (before,) = me.host.status()["bookings"]
    for _ in range(2):
        me.host.reboot(first_signal)
        wait_until(lambda: me.host.states() == ["leased"])
        status = me.host.status()
        assert [job["id"] for job in status["jobs"]] == [begun]
        assert [(each["id"], each["seconds"], each["start"], each["note"]) for each in status["bookings"]] == [
            (kept, 7200, before["start"], "talk")
        ]


@pytest.mark.parametrize(
    "sandbox",
    ["bwrap --dev-bind / /", "bwrap --dev-bind / / --unshare-all", "setpriv --nnp", "unshare -Ucn"],
)
def test_nothing_that_was_submitted_in_a_sandbox_runs_outside_it(me, sandbox):
    me.host.write("/etc/gpuden.toml", "[[drain]]")
    me.host.start(f"{sandbox} sh -c 'gpuden submit touch /tmp/ran; cat'").line()
    me.host.reboot()
    me.host.write("/etc/gpuden.toml", "")
    (job,) = me.jobs()
    assert states(me) == ["lost"] and "sandbox" in me.gpuden("rerun --failed").err
    assert "sandbox" in me.gpuden("rerun", job).err and not me.host.names() and not me.host.path("/tmp/ran").exists()


def test_a_sandbox_restores_nothing_and_an_inner_job_is_not_restored(me):
    outer = me.submit(f"gpuden submit sleep 99; gpuden submit touch inner; touch up; {gate()}")
    job = me.submit("true")
    wait_until(me.host.path("/tmp/up").exists)
    me.host.reboot()
    assert "restored" not in me.host.run("setpriv --nnp gpuden jobs").err
    assert "restored 1 job" in me.gpuden("jobs").err and me.wait(job) == 0 and me.job(outer)["state"] == "lost"


def test_many_restorers_at_once_start_each_job_once_and_in_order(me):
    me.host.running()
    jobs = [me.submit(f"echo {n} >>ran") for n in range(6)]
    me.host.reboot()
    for restorer in [me.host.start("gpuden restore") for _ in range(6)]:
        assert restorer.finish().returncode == 0
    assert me.wait(*jobs) == 0 and me.lines("ran") == [str(n) for n in range(6)]


def trip_at_every_step(me, role):
    for step in itertools.count(1):
        me.how["env"] = {"XDG_STATE_HOME": f"/tmp/state{step}"}
        yield {"LD_PRELOAD": "/mnt/bin/libtripwire.so", "TRIPWIRE": f"{role} {step} 9"} | me.how["env"]
        me.host.path("/tmp/ran").unlink(missing_ok=True)
        if not me.host.path("/tmp/tripped").exists():
            break
        me.host.path("/tmp/tripped").unlink()
    assert step > 3


@pytest.mark.parametrize("kind", ["submit sh list", "each --detach list"])
@pytest.mark.parametrize("role", ["caller", "runner", "front"])
def test_a_kill_at_any_step_of_restoring_and_a_second_reboot_start_nothing_twice(me, kind, role):
    me.host.write("/tmp/list", "which-gpus >>ran\n")
    for tripwire in trip_at_every_step(me, role):
        me.host.write("/etc/gpuden.toml", "[[drain]]")
        job = me.id_from(kind)
        description = me.folder(job) / "description"
        if role != "caller":
            description.write_bytes(with_variables(description.read_bytes(), tripwire))
        me.host.reboot()
        me.host.write("/etc/gpuden.toml", "")
        me.gpuden("restore", env=tripwire)
        settle(me.host)
        description.write_bytes(with_variables(description.read_bytes(), {"TRIPWIRE": ""}))
        me.host.reboot()
        code = me.wait(job)
        assert len(me.lines("ran")) <= 1 and (code != 0 or me.lines("ran") == ["[0]"]), tripwire
        assert code == 0 or role != "caller", tripwire
        assert list(me.jobs()) == [job] and me.job(job)["state"] in ("succeeded", "lost", "failed"), tripwire


def with_variables(description, variables):
    """A job's processes have the environment that it was stored with."""
    fields = description.split(b"\0")[:-2]
    fields = [field for field in fields if field[4:].split(b"=")[0].decode() not in variables]
    text = b"".join(field + b"\0" for field in fields + [f"env={a}={b}".encode() for a, b in variables.items()])
    checksum = 0xCBF29CE484222325
    for byte in text:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    return text + b"end=%016x\0" % checksum


@pytest.mark.parametrize("role", ["runner", "front", "keeper"])
def test_a_kill_at_any_step_of_requeueing_calls_nothing_done_that_is_not(me, role):
    script = "flock -n lock sh -c '[ $GPUDEN_RESTARTS -ge 1 ] && echo done >>ran || exec sleep 99' || [ $? != 1 ] || "
    script += "echo twice >>ran"
    for tripwire in trip_at_every_step(me, role):
        me.gpuden("submit --resumable --fence off -t 0.3s", ["sh", "-c", script], env=tripwire)
        wait_until(lambda: not me.host.run("pgrep ^(submit|lease):").out)
        me.host.signal_all(signal.SIGKILL)
        settle(me.host)
        for job in me.jobs().values():
            assert job["state"] != "succeeded" or me.lines("ran")[-1:] == ["done"], tripwire
        assert "twice" not in me.lines("ran"), tripwire


def test_a_resumable_job_goes_on_after_its_limit_and_a_reboot_and_what_follows_runs_once(me):
    job = me.id_from(
        "submit --resumable -t 2s", ["--on-end", "echo $GPUDEN_STATE >>told", "sh", "-c", RESUMES.format(3)]
    )
    after = me.submit("echo after >>ran", f"--after {job}")
    wait_until(lambda: me.lines("ran") == ["0", "1"])
    me.host.reboot()
    assert (
        me.wait(after) == 0 and me.lines("ran") == ["0", "1", "2", "3", "after"] and me.lines("told") == ["succeeded"]
    )
    assert (me.job(job)["restarts"], me.job(job)["tries"]) == (3, 4) and "3 restarts" in me.gpuden("jobs").out


def test_restarts_let_others_in_and_use_up_no_retry(me):
    job = me.submit(RESUMES.format(1) + "; [ -e once ] || ! touch once", "--resumable --retries 1 -t 2s")
    other = me.submit("echo other >>ran")
    assert me.wait(job, other) == 0 and me.lines("ran") == ["0", "other", "1", "1"]


def test_restarts_have_an_end_and_a_cancelled_job_has_none(me):
    job = me.id_from("submit --resumable --fence off -t 0.01s sleep 9")
    assert me.wait(job) == 124 and me.job(job)["restarts"] == 100
    job = me.submit(RESUMES.format(9), "--resumable -t 1h")
    wait_until(lambda: me.lines("ran"))
    assert me.gpuden("cancel", job).returncode == 0 and me.job(job)["state"] == "cancelled"


def test_after_any_starts_however_the_earlier_job_has_ended(me):
    first = me.submit(f"{gate()}; false")
    second = me.submit("true", f"-g 0 --after-any {first}")
    assert me.job(second)["state"] == "blocked"
    me.open_gate()
    assert me.wait(second) == 0


@pytest.mark.parametrize(
    ("excluded", "only", "kills", "removes", "threatened"),
    [
        ("0", "0", "false", "false", []),
        ("0", "0", "true", "false", ["submit", "reserve"]),
        ('2 "root" "user1"', "0", "true", "false", []),
        ("0", '1 "user10"', "true", "false", []),
        ("0", '1 "user1"', "false", "false", ["submit", "reserve"]),
        ("0", "0", "false", "true", ["submit"]),
    ],
)
def test_what_a_logout_would_harm_is_refused_if_its_user_cannot_linger(me, excluded, only, kills, removes, threatened):
    me.host.sh("mount -t tmpfs none /run; mkdir -p /run/systemd/seats", user=ROOT)
    me.host.write("/mnt/bin/busctl", f"#!/bin/sh\necho 'as {excluded}\nas {only}\nb {kills}\nb {removes}'\n", 0o755)
    me.host.write("/mnt/bin/loginctl", "#!/bin/sh\necho Access denied >&2; false\n", 0o755)
    for words in ("submit true", "reserve -t 1h --at +2h", "reserve -t 1h"):
        done = me.gpuden(words)
        is_refused = done.returncode != 0 and done.out == "" and "Access denied" in done.err
        assert is_refused == (words.split()[0] in threatened) == (done.returncode != 0), words


def test_a_kerberos_ticket_that_ends_at_logout_is_seen(me):
    for name, ends in (("krb5cc_2001_Ab12", True), ("krb5cc_2001", False)):
        me.host.write(f"/tmp/{name}", "")
        assert ("Kerberos" in me.gpuden("submit true", env={"KRB5CCNAME": f"FILE:/tmp/{name}"}).err) == ends
    me.host.sh("mkdir /tmp/nfs; mount -t tmpfs sec=krb5p /tmp/nfs", user=ROOT)
    refused = me.host.sh("cd /tmp/nfs; gpuden submit true", env={"KRB5CCNAME": "/tmp/krb5cc_2001_Ab12"})
    assert refused.returncode == 125 and "/tmp/nfs needs it" in refused.err
