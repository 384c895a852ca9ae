import os
import signal

import pytest
from pretend import BOB, ROOT, wait_until


def holding_temp(host, **how):
    job = host.start("gpuden run -g 0 sh -c 'touch $TMPDIR/work; echo $TMPDIR; exec cat'", **how)
    return job, host.path(job.line())


def test_the_folder_is_private_short_and_removed(anywhere):
    job = anywhere.run("gpuden run -g 0 sh -c 'stat -c \"%a %n\" $TMPDIR; cp /bin/true $TMPDIR && $TMPDIR/true'")
    mode, path = job.out.split()
    assert (job.returncode, mode) == (0, "700")
    assert path.startswith("/tmp/") and len(path) < 40
    assert not anywhere.path(path).exists()


def test_it_is_made_in_the_callers_tmpdir(anywhere):
    assert anywhere.run("gpuden run -g 0 printenv TMPDIR", env={"TMPDIR": "/var/tmp/"}).out.startswith(
        "/var/tmp/gpuden-"
    )


def test_nested_runs_get_short_folders_of_their_own(anywhere):
    job = anywhere.sh("gpuden run -g 0 sh -c 'echo $TMPDIR; gpuden run gpuden run printenv TMPDIR; test -d $TMPDIR'")
    outer, inner = job.out.split()
    assert job.returncode == 0 and outer != inner and len(inner) < 40


@pytest.mark.parametrize(
    ("options", "reason"), [("noexec", "noexec"), ("ro", "cannot be written"), ("nr_inodes=1", "full")]
)
def test_an_unfit_tmp_is_replaced_with_a_notice(host, options, reason):
    assert host.run(f"mount -t tmpfs -o {options} unfit /tmp", user=ROOT).returncode == 0
    job = host.run("gpuden run printenv TMPDIR")
    assert job.out.startswith("/var/tmp/")
    assert reason in job.err


def test_the_next_run_removes_what_a_crash_left_and_nothing_else(host):
    (crashed, left), (_, in_use) = holding_temp(host), holding_temp(host)
    bystander = host.sh("mktemp -d /tmp/gpuden-XXXXXXXX").out.strip()
    # The front first, or it would take over from the keeper and clean up.
    for pid in (crashed.pid, crashed.keeper, crashed.job):
        os.kill(pid, signal.SIGKILL)
    crashed.finish()
    assert left.exists()
    wait_until(lambda: host.run("gpuden run true").returncode == 0 and not left.exists())
    assert (in_use / "work").exists() and host.path(bystander).exists()


def test_the_folder_of_a_job_that_outlives_gpuden_is_kept(host):
    job, folder = holding_temp(host)
    for pid in (job.keeper, job.pid):
        os.kill(pid, signal.SIGKILL)
    job.wait()
    host.run("gpuden run true")
    assert (folder / "work").exists()


@pytest.mark.root
def test_another_user_cannot_look_inside(host):
    _, folder = holding_temp(host, umask=0)
    assert "Permission denied" in host.run(f"ls /tmp/{folder.name}", user=BOB).err


def test_clean_up_follows_no_link_and_copes_with_locked_and_deep_trees(host):
    script = """import os
os.mkdir("/tmp/precious"); open("/tmp/precious/data", "w").close()
os.chdir(os.environ["TMPDIR"]); os.symlink("/tmp/precious", "link")
for mode in (0, 0o500):
    os.makedirs(f"{mode}/inner"); os.chmod(str(mode), mode)
for _ in range(5000):
    os.mkdir("d"); os.chdir("d")
"""
    assert host.run(["gpuden", "run", "/usr/bin/python3", "-c", script]).returncode == 0
    assert [path.name for path in host.path("/tmp").rglob("*")] == ["precious", "data"]


def test_clean_up_does_not_enter_a_mount(host):
    host.write("/tmp/precious/data", "")
    job = host.run("gpuden run --fence off sh -c 'mkdir $TMPDIR/m && mount --bind /tmp/precious $TMPDIR/m'", user=ROOT)
    assert "could not remove all of" in job.err
    assert host.path("/tmp/precious/data").exists()


def test_profilers_follow_the_folder_and_a_sites_mps_setting_stays(host):
    env = {"NSYS_TMPDIR": "/tmp", "CUDA_MPS_PIPE_DIRECTORY": "/run/mps"}
    temp, nsys, mps = host.run("gpuden run printenv TMPDIR NSYS_TMPDIR CUDA_MPS_PIPE_DIRECTORY", env=env).out.split()
    assert (nsys, mps) == (temp, "/run/mps")


@pytest.mark.root
@pytest.mark.parametrize("option", ["", "--private-tmp"])
def test_torchinductors_cache_lasts_and_is_each_users_own(host, option):
    use = (
        f"gpuden run {option} sh -c 'mkdir -p $TORCHINDUCTOR_CACHE_DIR; cd $TORCHINDUCTOR_CACHE_DIR; ls; touch kernel'"
    )
    assert [host.run(use).out, host.run(use).out, host.run(use, user=BOB).out] == ["", "kernel\n", ""]
    assert host.run(use, env={"TORCHINDUCTOR_CACHE_DIR": "/var/tmp/chosen"}).out == ""


@pytest.mark.root
def test_a_cache_that_another_user_has_planted_is_not_used(host):
    host.run(f"mkdir -m 777 /tmp/torchinductor_uid_{BOB}")
    job = host.run("gpuden run printenv TORCHINDUCTOR_CACHE_DIR", user=BOB)
    assert job.out == "" and "another user's" in job.err


def test_an_over_long_tmpdir_is_replaced_with_a_notice(host):
    job = host.sh(f"export TMPDIR=/tmp/{'x' * 60}; mkdir $TMPDIR; gpuden run printenv TMPDIR")
    assert len(job.out) < 40 and "too long" in job.err


@pytest.mark.parametrize("below", ["", "/deeper"])
def test_a_crashed_jobs_folder_is_kept_for_good_once_tmp_dir_names_it(host, below):
    crashed, folder = holding_temp(host)
    for sent in (signal.SIGSTOP, signal.SIGKILL):
        host.signal_all(sent)
    crashed.wait()
    wait_until(lambda: not host.residents())
    rescuer = host.running(f"--tmp-dir /tmp/{folder.name}{below}")
    host.run("gpuden run true")
    rescuer.finish()
    host.run("gpuden run true")
    assert (folder / "work").exists()


def test_removing_much_data_is_said(host):
    assert "removed 200M" in host.run("gpuden run sh -c 'truncate -s 200M $TMPDIR/weights'").err
    assert "removed" not in host.run("gpuden run sh -c 'truncate -s 1M $TMPDIR/scratch'").err
