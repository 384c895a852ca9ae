"""--private-tmp and --tmp-dir, and the scenario `profilers`."""

from pathlib import Path

import pytest
from pretend import ALICE, BOB, CAROL, ROOT

PROFILE = "profile -t osrt -s none --cpuctxsw=none -o /var/tmp/report-$(id -u) -- sh -c 'echo profiling; cat'"


def pytest_generate_tests(metafunc):
    if "nsys" in metafunc.fixturenames:
        real = metafunc.config.getoption("--nsys")
        metafunc.parametrize("nsys", ["", real] if real else [""])


@pytest.mark.root
def test_profilers(make_host, nsys):
    host = make_host(2, cpus=None, borrowed=nsys)
    real = nsys and f"/mnt/borrowed/{next(Path(nsys).rglob('target-linux-*/nsys')).relative_to(nsys)}"
    profiler, option = (real, "") if nsys else ("old-profiler", "--private-tmp")
    host.sh("mkdir -m 770 /tmp/nvidia", user=CAROL)
    jobs = {}
    # The real one would load the stand-in for libcuda.
    for user in (ALICE, BOB):
        how = {"user": user, "umask": 0o007, "env": {"HOME": f"/var/tmp/{user}", "LD_LIBRARY_PATH": ""}}
        failed = host.sh(f"mkdir $HOME; {profiler} {PROFILE}", **how)
        assert failed.returncode != 0 and "/tmp/nvidia" in failed.out + failed.err, failed.err
        jobs[user] = host.start(["sh", "-c", f"gpuden run {option} {profiler} {PROFILE}"], **how)
        while jobs[user].line() != "profiling":
            pass
    for user in jobs:
        found = host.run("find /tmp -path '*/nsight_systems' -printf '%U\\n'", user=user)
        assert set(found.out.split()) == {str(user)}
    assert [job.finish().returncode for job in jobs.values()] == [0, 0]
    assert [path.name for path in host.path("/tmp").iterdir()] == ["nvidia"]


def test_the_old_profiler_fails_under_a_strict_umask_unless_tmp_is_private(host):
    assert "Insufficient permissions" in host.run("gpuden run old-profiler -- true", umask=0o007).err
    script = "rmdir /tmp/nvidia/*/*; old-profiler -- sh -c umask; touch /tmp/file; stat -c %a /tmp /tmp/file"
    job = host.run(["gpuden", "run", "--private-tmp", "sh", "-c", script], umask=0o007)
    assert job.out.split() == ["0007", "700", "660"], job.err


@pytest.mark.parametrize("fence", ["require", "off"])
def test_what_a_job_needs_from_the_shared_tmp_comes_along(host, fence):
    kept = [".X11-unix/X0", f"krb5cc_{ALICE}", "nvidia-mps/log", "xauth", "ticket", "pmix.7/s", "in put/data", "cwd/a"]
    for path in [*kept, "unrelated/file"]:
        host.write(f"/tmp/{path}", "")
    host.write(
        "/tmp/tools/check", '#!/bin/sh\nls a && ssh-add -l; cd /tmp; find . ! -type d; touch "$TMPDIR/new"', 0o755
    )
    env = {"XAUTHORITY": "/tmp/xauth", "KRB5CCNAME": "FILE:/tmp/ticket", "PMIX_SERVER_TMPDIR": "/tmp/pmix.7"}
    run = f"gpuden run --fence {fence} --private-tmp /tmp/tools/check '--input=/tmp/in put/data'"
    job = host.sh(f"cd /tmp/cwd; ssh-agent {run}", env=env)
    assert "The agent has no identities" in job.out, job.err
    assert {f"./{path}" for path in kept} <= set(job.out.splitlines()) and "unrelated" not in job.out
    assert all(host.path(f"/tmp/{path}").exists() for path in kept) and not host.path("/tmp/new").exists()


def test_ssh_and_nested_runs_work_in_a_private_tmp(host):
    host.write("/etc/ssh/ssh_config", "Include /etc/ssh/site.conf\n")
    host.write("/etc/ssh/site.conf", "Port 2222\n")
    assert "port 2222" in host.run("gpuden run --fence off --private-tmp ssh -G somewhere").out
    assert host.gpus("-G 2,3 --private-tmp gpuden run -G 3 --private-tmp") == [3]


@pytest.mark.parametrize("options", ["true", "--dry-run"])
def test_without_namespaces_it_fails_before_queueing(host, options):
    host.running("-g 4")
    job = host.run(f"refuse unshare gpuden run --private-tmp {options}")
    assert job.returncode == 125 and "namespaces are refused" in job.err and "own TMPDIR" in job.err


@pytest.mark.parametrize(("option", "seen"), [("", "/var/tmp/a/b"), ("--private-tmp", "/tmp")])
def test_a_lasting_folder_is_shared_between_runs_and_never_deleted(host, option, seen):
    host.write("/tmp/.X11-unix/X0", "")
    for _ in range(2):
        job = host.sh(f"cd /var/tmp; gpuden run {option} --tmp-dir a/b/ sh -c 'echo $TMPDIR >>$TMPDIR/log'", umask=0)
        assert job.returncode == 0, job.err
    assert host.path("/var/tmp/a/b/log").read_text().split() == [seen, seen]
    assert [host.path(path).stat().st_mode & 0o777 for path in ("/var/tmp/a", "/var/tmp/a/b")] == [0o700, 0o700]


@pytest.mark.root
@pytest.mark.parametrize(
    ("folder", "said"),
    [("/tmp", "another user"), ("/etc/passwd", "not a folder"), ("/etc/a/b", "cannot make"), ("/mnt/x", "noexec")],
)
def test_an_unfit_lasting_folder_is_refused(host, folder, said):
    host.sh(f"mkdir /mnt/x; mount -t tmpfs -o noexec,uid={ALICE} x /mnt/x", user=ROOT)
    job = host.run(f"gpuden run --tmp-dir {folder} true")
    assert job.returncode == 125 and said in job.err


def test_a_lasting_folder_that_others_can_enter_is_pointed_out(host):
    assert "chmod 700" in host.sh("mkdir -m 755 /tmp/mine; gpuden run --tmp-dir /tmp/mine true").err


def test_a_dry_run_makes_no_folder(host):
    assert host.run("gpuden run --dry-run --json --tmp-dir /tmp/new").json["environment"]["TMPDIR"] == "/tmp/new"
    assert not host.path("/tmp/new").exists()


def test_a_lasting_folder_keeps_no_mount_point_and_none_of_its_own_files_is_covered(host):
    def inside(script):
        return host.run(["gpuden", "run", "--private-tmp", "--tmp-dir", "/var/tmp/real", "sh", "-c", script])

    host.sh("echo shared >/tmp/out; echo shared >/tmp/notes; mkdir /tmp/place; ln -s out /tmp/link")
    assert inside("cat /tmp/out /tmp/link; ls /tmp/place").out == "shared\nshared\n"
    host.sh("rm -r /tmp/out /tmp/place /tmp/link; echo own >/var/tmp/real/notes")
    later = inside("mkdir /tmp/out && echo a >/tmp/place && mkdir /tmp/link && cat /tmp/notes")
    assert (later.returncode, later.out) == (0, "own\n")


def test_no_folder_that_others_can_reach_is_left_open_to_them(host):
    host.sh("umask 022; mkdir -p /var/tmp/real/nvidia/nsight_systems; chmod 777 /var/tmp/real/nvidia/nsight_systems")
    assert "chmod 700" in host.run("gpuden run --private-tmp --tmp-dir /var/tmp/real true").err
    assert host.sh("find /var/tmp/real -type d -perm -o+w").out == ""


def test_a_lasting_folders_own_links_and_empty_files_from_1970_are_not_taken_for_mount_points(host):
    host.sh("mkdir /var/tmp/real; cd /var/tmp/real; ln -s elsewhere link; touch empty; touch -h -d @1 link empty")
    assert host.run("gpuden run --tmp-dir /var/tmp/real ls /var/tmp/real").out.split() == ["empty", "link"]


def test_a_users_empty_read_only_file_stays_in_a_lasting_folder(host):
    host.sh("mkdir -m 700 /var/tmp/mine; install -m 400 /dev/null /var/tmp/mine/done")
    assert host.run("gpuden run --tmp-dir /var/tmp/mine test -e /var/tmp/mine/done").returncode == 0
