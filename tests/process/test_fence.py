import pytest
from pretend import ALICE, ROOT, Card
from test_doctor import findings

MECHANISMS = ["landlock", "namespaces"]
EACH_MECHANISM = pytest.mark.parametrize("fence", MECHANISMS)


@pytest.mark.parametrize("fence", ["auto", *MECHANISMS])
@pytest.mark.parametrize("user", [ALICE, ROOT])
@pytest.mark.parametrize("careless", ["env CUDA_VISIBLE_DEVICES=0", "env -i"])
def test_a_careless_job_still_lands_on_its_own_gpu(host, careless, user, fence):
    command = f"{careless} /mnt/bin/which-gpus"
    assert host.run(f"gpuden run -G 1 --fence {fence} {command}", user=user).gpus == [1]
    assert host.run(f"gpuden run -G 1 --fence off {command}", user=user).gpus != [1]


def test_a_job_without_gpus_sees_none(host):
    assert host.run("gpuden run -g 0 env -i /mnt/bin/which-gpus").gpus == []
    assert host.gpus("-g 0 --fence off") == []


def test_the_jobs_variables(host):
    script = "echo $GPUDEN_GPUS $GPUDEN_UUIDS $CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER $GPUDEN_JOB; gpuden status"
    out = host.run(["gpuden", "run", "-G", "3,1", "sh", "-c", script]).out
    uuids = f"{host.cards[1].uuid},{host.cards[3].uuid}"
    *values, job_id = out.splitlines()[0].split()
    assert values == ["1,3", uuids, "0,1", "PCI_BUS_ID"]
    assert out.count(job_id) == 2


@pytest.mark.parametrize("fence", ["require", "off"])
def test_uuids_on_request(host, fence):
    job = host.run(f"gpuden run -G 1 --uuids --fence {fence} sh -c 'which-gpus; echo $CUDA_VISIBLE_DEVICES'")
    assert job.out.split() == ["[1]", host.cards[1].uuid]


def test_uuids_under_mps(host):
    host.write("/tmp/nvidia-mps/control", "", 0o666)
    job = host.run("gpuden run -G 1 printenv CUDA_VISIBLE_DEVICES")
    assert job.out.strip() == host.cards[1].uuid
    assert job.err.count("MPS") == 1


def test_uuids_when_an_earlier_gpu_may_not_have_started(make_host):
    host = make_host([Card(omit=("GPU UUID",), lost=1), Card(), Card()], nvml="absent")
    assert host.gpus("-G 1 --fence off") == [1]


@pytest.mark.parametrize("user", [ALICE, ROOT])
@pytest.mark.parametrize("refused", ["unshare", "mount"])
def test_where_namespaces_are_refused_landlock_serves(host, refused, user):
    job = host.run(f"refuse {refused} gpuden run -G 3 env -i /mnt/bin/which-gpus", user=user)
    assert job.gpus == [3] and "no fence" not in job.err


@pytest.mark.parametrize("user", [ALICE, ROOT])
@pytest.mark.parametrize("refused", ["landlock refuse unshare", "landlock refuse mount"])
def test_where_both_are_refused_it_falls_back_to_masks(host, refused, user):
    job = host.run(f"refuse {refused} gpuden run -G 3 sh -c 'which-gpus; id -u; stat -c %u /etc/passwd'", user=user)
    direct = host.sh("id -u; stat -c %u /etc/passwd", user=user)
    assert job.out == "[3]\n" + direct.out
    assert job.err.count("no fence, only masks: namespaces are refused") == 1
    required = host.run(f"refuse {refused} gpuden run --fence require echo ran", user=user)
    assert (required.returncode, required.out) == (125, "")
    assert host.names() == set()


def test_no_fence_when_there_is_nothing_to_hide(host):
    look = "grep NoNewPrivs /proc/self/status"
    assert host.run(f"gpuden run -g 4 {look}").out == host.run(look).out != host.run(f"gpuden run {look}").out


@pytest.mark.parametrize("user", [ALICE, ROOT])
def test_other_gpus_cannot_be_reached_or_made_again(host, user):
    script = "ls /dev | grep nvidia; ls -l /proc/$$/fd | grep -c nvidia; touch /dev/nvidia1 || echo sealed"
    assert host.run(["gpuden", "run", "--fence=namespaces", "-G", "3", "sh", "-c", script], user=user).out.split() == [
        "nvidia-uvm",
        "nvidia0",
        "nvidiactl",
        "0",
        "sealed",
    ]


@pytest.mark.parametrize("user", [ALICE, ROOT])
@pytest.mark.parametrize(
    "depth",
    [
        "gpuden run --fence landlock",
        "gpuden run --fence namespaces",
        "gpuden run -g 2 --fence landlock gpuden run -g 1",
        "gpuden run -g 2 --fence namespaces gpuden run -g 1 --fence landlock",
        "gpuden run -g 2 gpuden run -g 1 --fence namespaces",
    ],
)
def test_other_devices_keep_working(host, depth, user):
    host.write("/dev/infiniband/uverbs0", "fabric ")
    host.write("/dev/sensor", "sensor ")
    host.write("/dev/shm/before", "shm ")
    script = """set -e; head -c1 /dev/urandom >/dev/null; cat /dev/infiniband/uverbs0 /dev/sensor /dev/shm/before
        echo back >/dev/shm/after; echo fd | cat /dev/stdin
        /usr/bin/python3 -c 'import os; m, s = os.openpty(); os.write(m, b"pty\\n")
print(open("/dev/pts/" + os.path.basename(os.ttyname(s))).readline())'"""
    job = host.run([*depth.split(), "sh", "-c", script], user=user)
    assert job.out.split() == ["fabric", "sensor", "shm", "fd", "pty"], job.err
    assert host.path("/dev/shm/after").read_text() == "back\n"


@pytest.mark.parametrize("outer", MECHANISMS)
@pytest.mark.parametrize("inner", ["auto", "landlock", "off"])
def test_a_job_inside_a_job(host, outer, inner):
    nested = f"gpuden run -G 1,2,3 --fence {outer} gpuden run --fence {inner}"
    assert host.run(f"{nested} which-gpus").gpus == [1, 2, 3]
    job = host.run(f"{nested} -G 2 which-gpus")
    assert job.gpus == [2] and job.err.splitlines()[-1].endswith(("thread", "threads")), job.err
    assert host.run(f"{nested} -G 3 env -i /mnt/bin/which-gpus").gpus == ([2, 3, 1] if inner == "off" else [3])
    assert host.run(f"{nested} -G 0 true").returncode == 125


@EACH_MECHANISM
def test_ranks_inside_a_job(host, fence):
    rank = "LOCAL_WORLD_SIZE=2 LOCAL_RANK={} gpuden run --per-rank which-gpus"
    job = host.run(["gpuden", "run", "-G", "1,3", "--fence", fence, "sh", "-c", f"{rank.format(0)}; {rank.format(1)}"])
    assert job.out.split() == ["[1]", "[3]"], job.err


@EACH_MECHANISM
def test_a_private_tmp(host, fence):
    script = "touch /tmp/mine; env -i /mnt/bin/which-gpus"
    assert host.run(["gpuden", "run", "-G", "2", "--private-tmp", "--fence", fence, "sh", "-ec", script]).gpus == [2]
    assert list(host.path("/tmp").iterdir()) == []


def test_a_private_tmp_inside_a_job(host):
    assert host.run("gpuden run -G 1,2 gpuden run -G 2 --private-tmp which-gpus").gpus == [2]
    refused = host.run("gpuden run --fence landlock gpuden run --private-tmp true")
    assert refused.returncode == 125 and "give that job --fence namespaces" in refused.err


@EACH_MECHANISM
def test_doctor_finds_nothing_wrong_with_being_fenced(host, fence):
    found = findings(host, "--probe", prefix=f"gpuden run -G 1,2 --fence {fence}")
    assert [name for name, finding in found.items() if finding["severity"] == "error"] == []
    assert any("fenced by Landlock: sees exactly" in line for line in found["self-test"]["evidence"])


@EACH_MECHANISM
def test_files_move_and_link_between_folders(host, fence):
    script = "import os; os.chdir('/var/tmp'); os.makedirs('a/b'); open('f', 'w')"
    script += "; os.rename('f', 'a/f'); os.link('a/f', 'a/b/f')"
    assert host.run(["gpuden", "run", "--fence", fence, "/usr/bin/python3", "-c", script]).returncode == 0


def test_the_setting_is_the_sites_and_then_the_users_and_a_flag_outranks_both(host):
    def reason(options=""):
        return host.run(f"gpuden run --dry-run --json {options}").json["reasons"]["fence"]

    assert reason().startswith("by Landlock")
    host.write("/etc/gpuden.toml", 'fence = "Namespaces"')
    assert reason().startswith("by namespaces")
    host.write("/home/.config/gpuden/config.toml", 'fence = "off"')
    assert reason().startswith("it is off") and reason("--fence auto").startswith("by Landlock")
    host.write("/home/.config/gpuden/config.toml", 'fence = "require"')
    assert host.run("gpuden run --per-rank which-gpus", env={"LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1"}).gpus == [0]


@pytest.mark.parametrize("value", ['"on"', "true", '""', '["off"]'])
def test_an_unknown_fence_is_refused_with_what_to_write(host, value):
    assert (
        "is not auto, require, landlock, namespaces or off" in host.run(["gpuden", "run", "--fence", value, "true"]).err
    )
    host.write("/etc/gpuden.toml", f"fence = {value}")
    refused = host.run("gpuden run echo ran")
    assert refused.out == "" and 'line 1: fence must be "auto", "require", "landlock"' in refused.err


def test_a_mechanism_that_is_named_is_required(host):
    for refused, fence in (("landlock", "landlock"), ("unshare", "namespaces")):
        job = host.run(f"refuse {refused} gpuden run --fence {fence} echo ran")
        assert (job.returncode, job.out) == (125, "") and "cannot fence the job" in job.err


@pytest.mark.root
@EACH_MECHANISM
def test_ssh_and_git_work_behind_the_fence(host, fence):
    host.write("/etc/ssh/ssh_config", "Include ssh_config.d/*.conf\n")
    host.write("/etc/ssh/ssh_config.d/site.conf", 'Port 2222\n  include "/etc/policy/ssh.config"\n')
    host.write("/etc/policy/ssh.config", "User site\n")
    host.write("/home/.ssh/config", "ConnectTimeout 7\n")
    job = host.run(f"gpuden run --fence {fence} ssh -G example")
    assert {"port 2222", "user site", "connecttimeout 7"} <= set(job.out.splitlines()), job.err
    script = """cd $TMPDIR && git init -q a &&
        git -C a -c user.name=u -c user.email=u@h commit -q --allow-empty -m one &&
        git clone -q a b && git -C b log --format=%s"""
    assert host.run(["gpuden", "run", "--fence", fence, "sh", "-c", script]).out == "one\n"


def test_nvidia_uvm_is_loaded_before_the_fence(host):
    host.path("/dev/nvidia-uvm").unlink()
    assert host.gpus("-G 1", user=ROOT) == []
    host.write("/mnt/bin/nvidia-modprobe", '#!/bin/sh\n[ "$1" = -u ] && touch /dev/nvidia-uvm\n', 0o755)
    assert host.gpus("-G 1", user=ROOT) == [1]


def test_a_sandbox_without_unbindable_mounts(host):
    script = "CUDA_VISIBLE_DEVICES=0,1 which-gpus; echo >/dev/null"
    job = host.run(["refuse", "unbindable", "gpuden", "run", "-G", "1", "--fence", "namespaces", "sh", "-ec", script])
    assert job.gpus == [1]


@pytest.mark.root
def test_a_debugger_cannot_reach_into_another_fence(host):
    """The limit that docs/fence.md states."""
    target = host.inside(host.running().job)
    look = f"head -c 1 /proc/{target}/maps"
    assert host.run(look).returncode == host.run(f"gpuden run --fence off {look}").returncode == 0
    assert "Permission denied" in host.run(f"gpuden run {look}").err
