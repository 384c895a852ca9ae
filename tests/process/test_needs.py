"""The default fence is chosen by what a command needs, and owns up where it could not see that."""

import pytest
from pretend import ALICE, ROOT, Submitter

LAB = 3000  # a supplementary group
CARELESS = "env -i /mnt/bin/which-gpus"
SETUID = "as-root --reuid=0 --regid=0 --clear-groups id -u"
FOLDERS = ("bin", "dev", "etc", "lib", "lib64", "mnt", "proc", "sys", "tmp", "usr", "var")
ORDINARY = {
    "rsync": "rsync -a /var/tmp/data . && test $(stat -c %g data/f) = 3000",
    "cp": "cp -a /var/tmp/data . && getfacl -n data/f | grep -q user:2002:r",
    "chgrp": "touch f && chgrp 3000 f && setfacl -m g:3000:r f && test $(stat -c %u /etc/passwd) = 0",
    "git": "git init -q && git -c user.name=u -c user.email=u@h commit -q --allow-empty -m one",
    "ssh": "ssh -G example | grep -q '^port 22'",
    "tmux": "tmux -S socket new -d 'tty >tty; tmux -S socket wait -S done; cat' \\; wait done && grep -q /pts/ tty",
    "gdb": "gdb -q -batch -ex run --args /bin/true | grep -q 'exited normally'",
    "bubblewrap": "bwrap --dev-bind / / --tmpfs /var/log true",
}


def check_ordinary_work(host, script):
    """It runs with no flag, and the job still has only its own GPU."""
    data = f"mkdir /var/tmp/data; cd /var/tmp/data; touch f; chgrp -R {LAB} .; setfacl -m u:2002:r f"
    assert host.sh(data, user=ROOT).returncode == 0
    job = host.run(["gpuden", "run", "-G", "2", "sh", "-c", f"cd $TMPDIR && {script} && {CARELESS}"], groups=[LAB])
    assert job.gpus == [2], job.err


@pytest.fixture
def tools(host):
    host.write("/mnt/bin/as-root", host.path("/usr/bin/setpriv").read_bytes(), 0o4755)
    return host


def fence_of(host, *command, prefix="", **how):
    """As a dry run names it: Landlock, namespaces, or None."""
    told = host.run([*prefix.split(), "gpuden", "run", "--dry-run", "--json", *command], **how).json
    return told["reasons"]["fence"].split()[1].rstrip(";") if told["fence"] else None


@pytest.mark.root
@pytest.mark.parametrize("program", ORDINARY)
def test_ordinary_work_in_a_default_job(host, program):
    check_ordinary_work(host, ORDINARY[program])


@pytest.mark.root
@pytest.mark.parametrize("program", ["rsync", "cp", "chgrp"])
def test_without_landlock_such_work_gets_masks_and_is_told(host, program):
    assert fence_of(host, "true", prefix="refuse landlock") == "namespaces"
    assert fence_of(host, "sh", "-c", ORDINARY[program], prefix="refuse landlock") is None
    assert (
        "no fence, only masks" in host.run(["refuse", "landlock", "gpuden", "run", "sh", "-c", ORDINARY[program]]).err
    )


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("python3 train.py --name sudo", "Landlock"),
        ('echo "saved at noon; use sudo" mount # bwrap', "Landlock"),
        ("MODE=su python3 train.py", "Landlock"),
        ("eval $(ssh-agent)", "Landlock"),
        ("if /opt/bin/apptainer exec --nv a.sif x; then :; fi", "namespaces"),
        ("A=1 timeout -k 5 1h env B=2 singularity run x", "namespaces"),
        ('RUN="apptainer exec x"\n$RUN train', "namespaces"),
        ('out="$(bwrap --ro-bind / / ls)"', "namespaces"),
        ("bash -lc 'cd x && bwrap y'", "namespaces"),
        ("apptainer exec x bash <<EOF\necho it's\nEOF", "namespaces"),
        ("cd /tmp\r\nbwrap\r\n", "namespaces"),
        ("bash /mnt/inner", "namespaces"),
        ("wrapper", "namespaces"),
        ("python3 /mnt/agent.py", "namespaces"),
        ("bwrap x; rsync -a a b", None),
        ("sudo nvidia-smi -lgc 1000", None),
        ("podman run x", None),
        ("sshfs a:b c", None),
        ("as-root id", None),
        ("ffmpeg -i a b", None),
        ("./encode --codec h264_nvenc", None),
    ],
)
def test_the_choice(tools, script, expected):
    tools.write("/mnt/job.sbatch", f"#!/bin/bash\n{script}\n", 0o755)
    tools.write("/mnt/inner", "bwrap x")
    tools.write("/mnt/bin/wrapper", '#!/bin/sh\nexec bwrap "$@"', 0o755)
    tools.write("/mnt/agent.py", 'import subprocess\nsubprocess.run(["bwrap", "x"])')
    assert fence_of(tools, "/mnt/job.sbatch") == expected


@pytest.mark.root
def test_a_setuid_program_works_with_no_flag(tools):
    job = tools.run(f"gpuden run {SETUID}")
    assert job.out == "0\n" and "no fence, only masks: as-root needs a setuid program" in job.err
    assert tools.run(f"gpuden run --fence require {SETUID}").out == ""
    assert tools.run("gpuden run sg adm 'id -gn'", user=ROOT).out == "adm\n"


def test_an_apptainer_with_a_setuid_starter_gets_masks(host):
    host.write("/mnt/bin/apptainer", "", 0o755)
    assert fence_of(host, "apptainer") == "namespaces"
    host.write("/mnt/libexec/apptainer/bin/starter-suid", "", 0o4755)
    assert fence_of(host, "apptainer") is None


@pytest.mark.root
def test_where_namespaces_are_refused_a_sandbox_gets_masks_and_not_landlock(host):
    assert fence_of(host, "bwrap", prefix="refuse unshare") is None


def test_a_sweeps_commands_each_get_their_own(host):
    host.write("/tmp/list", f"bwrap --dev-bind / / {CARELESS} >a\ngrep NoNewPrivs /proc/self/status >b\n")
    assert host.run("env -C /tmp gpuden each -G 3 list").returncode == 0
    assert host.path("/tmp/a").read_text() == "[3]\n" and host.path("/tmp/b").read_text().split()[1] == "1"


@pytest.mark.root
def test_root_in_a_container_may_write_directly_in_its_root_folder(host):
    docker = (
        "bwrap --cap-add ALL " + " ".join(f"--dev-bind-try /{name} /{name}" for name in FOLDERS) + " refuse unshare"
    )
    assert fence_of(host, "true", prefix=f"{docker} env -C /tmp", user=ROOT) == "Landlock"
    for start, script in (("/", "echo ok >log; cat log"), ("/tmp", "mkdir /out; echo ok >/out/log; cat /out/log")):
        job = host.run([*docker.split(), "env", "-C", start, "gpuden", "run", "sh", "-c", script], user=ROOT)
        assert job.out == "ok\n", job.err
    unseen = host.run(f"{docker} env -C /tmp gpuden run sh -c 'cd ..; mkdir out; echo >out/log'", user=ROOT)
    assert "because of the fence" in unseen.err and "directly in /" in unseen.err


def test_a_folder_in_root_that_is_mounted_on_demand_rules_landlock_out(host):
    recorded = host.run("gpuden snapshot").out
    assert '"landlock ' in recorded
    host.write("/mnt/saved", recorded.replace('"landlock ', '"landlock 2\\nautomount /data\\nunknown '))
    assert fence_of(host, "--host", "/mnt/saved") == "namespaces"


@pytest.mark.root
def test_a_kerberos_keyring_is_not_hidden(host):
    user = 60001  # keyrings are the whole machine's, so it is one that no other test has
    ring = "keyctl session - sh -c 'keyctl {} $(keyctl get_persistent @s)'"
    assert host.sh(ring.format("add user ticket x"), user=user).returncode == 0
    try:
        job = host.run(f"refuse landlock gpuden run {ring.format('list')}", user=user)
        assert "ticket" in job.out and "Kerberos" in job.err
        assert "ticket" in host.run(f"gpuden run {ring.format('list')}", user=user).out
    finally:
        host.sh(ring.format("invalidate"), user=user)


@pytest.mark.root
@pytest.mark.parametrize(
    ("hidden", "name", "way_out"),
    [
        ("bw${NOTHING}rap --dev-bind / / true", "bwrap", "--fence namespaces"),
        ("new${NOTHING}grp adm", "newgrp", "--fence off"),
    ],
)
def test_a_need_that_cannot_be_seen_is_named_when_the_job_fails_for_it(host, hidden, name, way_out):
    job = host.run(["gpuden", "run", "-q", "sh", "-c", hidden])
    last = job.err.splitlines()[-1]
    assert job.returncode == 1 and "the fence (Landlock)" in last and name in last and way_out in last
    me = Submitter(host, ALICE)
    submitted = me.submit(hidden)
    assert me.wait(submitted) == 1 and way_out in me.job(submitted)["cause"] and way_out in me.gpuden("jobs").out


def test_other_failures_are_not_put_down_to_the_fence(host):
    for script in ("exit 1", "rsync /absent /tmp", "bw${NOTHING}rap --version; true"):
        assert "fence" not in host.run(["gpuden", "run", "sh", "-c", script]).err
