"""A job and its log go only at their owner's word."""

import signal
import time

import pytest
from pretend import ALICE, Submitter, gate, wait_until
from pretend.process import state

# Version 1 has no checksum, so a job of any age can be written out.
DESCRIPTION = "gpuden_job=1 id={id} host=node1 submitted=1700000000000000 retries=0 option=gpus=1 word=which-gpus"
DESCRIPTION += (
    " folder=/tmp umask=022 env=PATH=/mnt/bin env=LD_LIBRARY_PATH=/mnt/bin env=XDG_STATE_HOME={state} {more}end= "
)
RESULT = '{{"state":"failed","written":{time},"exit_code":3,"cause":"exit 3","host":"node1","tries":1}}\n    '


def store_by_hand(me, job, days_old, more=""):
    state, then = me.host.state_folder(ALICE), int(time.time() - days_old * 86400)
    folder = f"{state}/gpuden/jobs-{ALICE}/{job}"
    description = DESCRIPTION.format(id=job, state=state, more=more).replace(" ", "\0")
    me.host.sh(f"mkdir -p {folder} && cat >{folder}/description", given=description)
    me.host.sh(f"cat >{folder}/run.1 && touch -d @{then} {folder}", given=RESULT.format(time=then))
    return me.host.path(folder)


SETTINGS = "/home/.config/gpuden/config.toml"


@pytest.fixture
def me(make_host):
    return Submitter(make_host(1))


def store_old_jobs(me):
    """Three of 31 days, of which b and c are a chain that a job of 29 days comes after."""
    for job, days, more in (("a", 31, ""), ("b", 31, ""), ("c", 31, "after=0000000b "), ("d", 29, "after=0000000c ")):
        store_by_hand(me, f"0000000{job}", days, more)
    return {f"0000000{job}" for job in "abcd"}


def test_nothing_is_removed_by_default(me):
    old = store_old_jobs(me) | {store_by_hand(me, "0000000e", 3000).name}
    new = {me.submit("true"), me.sweep(["true"])}
    me.gpuden("jobs")
    assert set(me.jobs()) == old | new


def test_clean_by_age_spares_what_a_kept_job_comes_after(me):
    old = store_old_jobs(me)
    assert me.gpuden("clean --older-than 30d --dry-run").out == "0000000a\n" and set(me.jobs()) == old
    assert me.gpuden("clean --older-than 30d").out == "0000000a\n" and set(me.jobs()) == old - {"0000000a"}
    assert len(me.gpuden("clean --older-than 1d").out.split()) == 3 and me.jobs() == {}


def test_keep_jobs_is_each_users_own(me):
    old = store_old_jobs(me)
    me.host.write("/etc/gpuden.toml", 'keep_jobs = "1d"')
    first = me.submit("true")
    assert set(me.jobs()) == old | {first} and "each user's to set" in me.gpuden("status").err
    me.host.write(SETTINGS, "keep_jobs = 30")
    assert "keep_jobs must be a time with a unit" in me.gpuden("submit true").err
    me.host.write(SETTINGS, 'keep_jobs = "30d"')
    assert {me.submit("true"), first} | old - {"0000000a"} == set(me.jobs())


def test_clean_by_id_takes_only_what_has_ended(me):
    done, sweep = me.submit("true", "--name done"), me.sweep(["true"], "--logs /tmp/mine")
    me.wait(done, sweep)
    running = me.submit(gate())
    blocked = me.submit("true", f"--after {running},{done}")
    refusals = {running: "has not ended", f"{sweep} {blocked}": "has not ended", "done": "comes after"}
    refusals |= {f"{sweep}.1": "whole sweep", "": "needs either", "--older-than 30": "30m for minutes"}
    for words, said in refusals.items():
        refused = me.gpuden("clean", words)
        assert refused.returncode != 0 and said in refused.err and len(me.jobs()) == 4
    assert me.gpuden("clean --older-than 0").out.split() == [sweep]
    me.open_gate()
    me.wait(blocked)
    folder = me.folder(done)
    assert me.gpuden("clean done").returncode == 0 and set(me.jobs()) == {running, blocked}
    assert not folder.exists() and list(me.host.path("/tmp/mine").glob("*.log"))


def stopped_at(me, step, command):
    tripwire = {"LD_PRELOAD": "/mnt/bin/libtripwire.so", "TRIPWIRE": f"{step} {int(signal.SIGSTOP)}"}
    process = me.host.start(command, env=tripwire)
    wait_until(lambda: state(process.pid) == "T")
    return process


def test_a_job_is_not_removed_under_a_rerun(me):
    first, job = sorted(store_by_hand(me, name, 9).name for name in ("0000000a", "0000000b"))
    cleaning = stopped_at(me, "rename 1", "gpuden clean --older-than 1d")
    assert me.gpuden("rerun", job).returncode == 0
    cleaning.send_signal(signal.SIGCONT)
    assert cleaning.finish().out.split() == [first] and "stays" in cleaning.err
    assert me.wait(job) == 0 and "[0]" in me.log(job)


def test_a_job_is_not_rerun_while_it_is_removed(me):
    job = store_by_hand(me, "0000000a", 9).name
    cleaning = stopped_at(me, "symlink 1", f"gpuden clean {job}")
    assert "removed by someone else" in me.gpuden("rerun", job).err
    cleaning.kill()
    assert me.gpuden("clean", job).returncode == 0 and me.jobs() == {} and me.host.names() == set()


def test_submit_and_plain_jobs_do_not_read_old_jobs(me):
    jobs = [store_by_hand(me, f"{number:08x}", 9) for number in range(22)]
    assert len(me.gpuden("jobs").out.splitlines()) == 1 + 20
    oldest = f"{me.host.state_folder(ALICE)}/gpuden/jobs-{ALICE}/{jobs[0].name}/description"
    hangs_on_it = {"LD_PRELOAD": "/mnt/bin/libtripwire.so", "TRIPWIRE": oldest}
    named = me.submit("true", "--name new", env=hangs_on_it)
    assert me.gpuden("wait new", env=hangs_on_it).returncode == 0
    assert named in me.gpuden("jobs", env=hangs_on_it).out and len(me.jobs()) == 23
    me.gpuden("rerun", jobs[0].name)
    assert jobs[0].name in me.gpuden("jobs").out
