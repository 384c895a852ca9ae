"""The guard, in one virtual machine. The tests run in this order, from its installation to its removal."""

import json
from pathlib import Path

import pytest
from machine import Machine
from pretend import ALICE, BOB, ROOT

pytestmark = [pytest.mark.root, pytest.mark.xdist_group("vm")]
ALL, DESKTOPS = [0, 1, 2, 3, 4], [3]
TRACES = "find /etc/systemd /etc/pam.d /sys/fs/bpf /run/gpuden /var/lib/gpuden -xdev 2>&1 | sort"
TRACES += "; systemctl list-unit-files 'gpuden*' | grep gpuden | grep -v gpuden-restore || true"
HOG = "python3 -c 'b = b\"x\" * (300 << 20)'"


@pytest.fixture(scope="module")
def vm(request):
    machine = Machine(Path(request.config.getoption("--build")).resolve())
    yield machine
    print(machine.sh("journalctl --no-pager -u gpuden-guard -u gpuden-lookout | tail -n 60", ROOT).out)
    machine.close()


@pytest.fixture
def settle(vm):
    """Gives the site these settings, and waits for the guard's rules to have `sign`."""

    def change(text, sign):
        vm.put({"/etc/gpuden.d/site.toml": text})
        vm.until(f"grep -q '{sign}' /run/gpuden/rules")
        vm.do("gpuden run -g 0 true")

    yield change
    vm.admin("rm -f /etc/gpuden.d/site.toml; systemctl restart gpuden-lookout")
    vm.do("gpuden run -g 0 true")


@pytest.fixture(autouse=True)
def clear_away(vm):
    """So that one failure does not hold GPUs for the next tests."""
    yield
    vm.sh("pkill -9 -U 2001,2002 -f '^(lease:|submit:|gpuden )|/usr/local/bin'", ROOT)


def look_again(process):
    process.stdin.write(b"\n")
    return process.started()


def test_without_the_guard_mem_uses_the_users_systemd(vm):
    assert vm.opens() == ALL and "is off" in vm.do("gpuden guard")
    killed = vm.sh(f"gpuden run --mem 100M {HOG}")
    assert "killed for lack of host memory, under a limit of 100M" in killed.err
    unlimited = vm.sh(f"env -u XDG_RUNTIME_DIR -u DBUS_SESSION_BUS_ADDRESS gpuden run --mem 100M {HOG}")
    assert unlimited.returncode == 0 and "--mem is not applied" in unlimited.err


def test_it_is_installed_only_where_it_is_safe(vm):
    vm.before = vm.admin(TRACES)
    assert "only root" in vm.sh("gpuden guard install").err
    vm.put({"/etc/slurm/cgroup.conf": "ConstrainDevices=yes\n"})
    assert "Slurm confines" in vm.sh("gpuden guard install; rm -r /etc/slurm", ROOT).err
    assert "others than root" in vm.sh("cp /usr/bin/gpuden /tmp; /tmp/gpuden guard install", ROOT).err
    assert (
        "needs cgroup v2"
        in vm.sh("unshare -m sh -c 'mount -t tmpfs v1 /sys/fs/cgroup; gpuden guard install'", ROOT).err
    )
    assert vm.admin(TRACES) == vm.before
    assert "GPU 3: open to all" in vm.admin("gpuden guard install")


def test_outside_a_job_a_user_has_only_the_desktops_gpu(vm):
    assert vm.opens() == vm.opens("systemd-run --user --quiet --pipe", BOB) == DESKTOPS
    assert vm.opens("unshare --map-root-user") == vm.opens("systemd-run --quiet --pipe --uid=user1", ROOT) == DESKTOPS
    for service in ("", "systemd-run --quiet --pipe --uid=daemon", "systemd-run --quiet --pipe -p DynamicUser=yes"):
        assert vm.opens(service, ROOT) == ALL
    vm.put({"/etc/cron.d/try": "@reboot user1 /usr/local/bin/opens >/tmp/part && mv /tmp/part /tmp/cron\n"})
    vm.admin("rm -f /run/crond.reboot; systemctl restart cron")
    vm.until("test -e /tmp/cron")
    assert json.loads(vm.do("cat /tmp/cron")) == DESKTOPS


def test_an_excluded_gpu_is_open(vm, settle):
    settle("exclude = [1]", "gpu 1 .* open")
    assert vm.opens() == [1, 3] and vm.opens("gpuden run -G 0") == [0]


def test_a_locked_out_user_sees_everything_and_is_told_what_to_do(vm):
    job = vm.running("-G 1", BOB)
    vm.admin("echo -n 77 >/mnt/cards/1/load")
    for prefix in ("", "gpuden run -g 0"):
        gpus = json.loads(vm.do(f"{prefix} gpuden status --json"))["gpus"]
        assert [gpu["state"] for gpu in gpus] == ["free", "leased", "free", "free", "free"] and gpus[1][
            "load_percent"
        ] == 77
    job.finish()
    assert "use `gpuden run`" in vm.sh("gpuden doctor").out
    explained = vm.sh("echo 'RuntimeError: No CUDA GPUs are available' | gpuden explain --json").json
    assert explained["findings"][0]["id"] == "locked-out-by-guard"
    assert "locked-out-by-guard" not in vm.sh("gpuden run gpuden doctor --json").out


def test_a_job_opens_exactly_its_lease(vm):
    for options, gpus in (("-G 0,2", [0, 2]), ("-G 4", [4]), ("-g 0", []), ("-G 1 --fence off", [1])):
        assert vm.opens(f"gpuden run {options}") == gpus
    assert vm.opens("gpuden run -G 1", ROOT) == [1]
    assert vm.do("gpuden run -G 1,2 sh -c 'which-gpus; gpuden run -G 2 which-gpus'") == "[1,2]\n[2]\n"
    sharers = [vm.running("-G 0 --share 1G", user) for user in (ALICE, BOB)]
    sharers[0].finish()
    assert vm.opens("gpuden run -G 0 --share 1G") == look_again(sharers[1]) == [0]
    sharers[1].finish()


def test_setuid_programs_and_rootless_containers_work_inside(vm):
    vm.put({"/etc/sudoers.d/user1": "user1 ALL=NOPASSWD: /usr/bin/id\n"})
    assert vm.do("gpuden run sudo id -u") == "0\n"
    vm.do("mkdir -p box/bin; cp /bin/busybox box/bin/sh")
    # The kernel lets a container mount these only if the host has them somewhere with nothing pretended.
    vm.admin("mkdir /run/proc /run/sys; mount -t proc proc /run/proc; mount -t sysfs sysfs /run/sys")
    devices = "--device /dev/nvidia1 --device /dev/nvidia2"
    podman = "env DBUS_SESSION_BUS_ADDRESS=none podman --cgroup-manager cgroupfs run --rm --network none"
    inside = "/bin/sh -c '(: </dev/nvidia1) && echo own; (: </dev/nvidia2) || echo closed'"
    assert vm.do(f"gpuden run -G 0 {podman} {devices} --rootfs ~/box {inside}") == "own\nclosed\n"


def test_a_reservation_opens_its_gpus_to_its_owners_notebook(vm):
    vm.do("gpuden reserve -G 1 -t 1h")
    notebook = vm.start("opens --hold")
    assert notebook.started() == [1, 3] and vm.opens(user=BOB) == DESKTOPS
    assert vm.do('eval "$(gpuden env)"; which-gpus; gpuden run opens') == "[1]\n[1]\n"
    vm.do("gpuden release; gpuden run -g 0 true")
    assert look_again(notebook) == DESKTOPS, "it lives on"
    assert vm.opens("gpuden run -G 1", BOB) == [1]
    assert notebook.wait() != 0, "until the GPU is another's"
    assert vm.do("python3 -c \"import gpuden, os; gpuden.lease(ids=2); os.system('which-gpus')\"") == "[2]\n"


def test_a_job_is_killed_at_its_memory_limit_and_its_neighbour_lives(vm, settle):
    neighbour = vm.running(user=BOB)
    assert "killed for lack of host memory, under a limit of 100M" in vm.sh(f"gpuden run --mem 100M {HOG}").err
    settle('mem_per_gpu = "200M"', "gpu")
    assert "under a limit of 200M" in vm.sh(f"gpuden run {HOG}").err
    vm.do(f"gpuden run -g 2 {HOG}; gpuden run --mem 500M {HOG}")
    assert neighbour.finish().returncode == 0


def test_jobs_outlive_the_logout(vm):
    wait = "sh -c 'until [ -e /tmp/go ]; do sleep 0.2; done'"
    script = f"""nohup sleep 987 >&- 2>&- &
        gpuden submit --name first -G 0 {wait}; gpuden submit --name second -G 0 true; gpuden reserve -G 1 -t 1h
        nohup gpuden run -G 2 {wait} >/dev/null 2>&1 &
        nohup gpuden run -G 0 touch /tmp/waited >/dev/null 2>&1 &
        cd /sys/fs/cgroup/user.slice/user-2001.slice
        until [ $(pgrep -c -f ^lease:) = 3 -a $(ls -d *wait* | wc -l) = 4 ]; do sleep 0.2; done"""
    assert vm.sh(script, own_login=True).returncode == 0
    vm.until("! pgrep -xf 'sleep 987'")
    assert len(json.loads(vm.do("gpuden status --json"))["jobs"]) == 5
    vm.do("touch /tmp/go; gpuden wait first second; gpuden release")
    vm.until("test -e /tmp/waited")


@pytest.fixture
def newcomer(vm):
    """A person with a uid that systemd would give to a dynamic user, who is logged in only for each command."""
    vm.admin("id user60000 || useradd --create-home --shell /bin/bash --uid 62000 user60000")
    return 62000


def test_a_logout_leaves_a_job_its_shared_memory_and_the_last_job_ends_the_session(vm, newcomer):
    work = "echo kept >/dev/shm/mine; until [ -e /tmp/on ]; do sleep 0.2; done; cp /dev/shm/mine $XDG_RUNTIME_DIR/bus.x"
    script = f"""nohup gpuden run sh -c '{work}; cp $XDG_RUNTIME_DIR/bus.x /tmp/seen' >/dev/null 2>&1 &
        until [ -e /dev/shm/mine ]; do sleep 0.2; done"""
    # Without its usual ten seconds, logind clears up as it closes the last session.
    vm.put({"/etc/systemd/logind.conf.d/prompt.conf": "[Login]\nUserStopDelaySec=0\n"})
    vm.admin("systemctl kill -s HUP systemd-logind; rm -r /etc/systemd/logind.conf.d")
    assert vm.sh(script, newcomer, own_login=True).returncode == 0
    vm.until("! loginctl --lines=0 user-status 62000 | grep sshd")
    vm.admin("touch /tmp/on")
    vm.until("! loginctl user-status 62000")
    assert vm.admin("cat /tmp/seen; test ! -e /dev/shm/mine") == "kept\n"


def test_the_admins_limits_on_a_user_bind_their_jobs(vm, newcomer):
    vm.admin("systemctl set-property --runtime user-62000.slice MemoryMax=150M")
    assert "killed for lack of host memory" in vm.sh(f"gpuden run -g 0 {HOG}", newcomer, own_login=True).err
    vm.admin("systemctl set-property --runtime user-62000.slice MemoryMax=infinity")
    assert vm.sh("gpuden submit sleep 654; gpuden reserve -t 1h", newcomer, own_login=True).returncode == 0
    vm.until("pgrep -xf 'sleep 654'")
    vm.admin("loginctl terminate-user 62000")
    vm.until("! pgrep -U 62000")


def test_a_person_among_the_dynamic_users_is_guarded(vm, newcomer):
    assert vm.sh("opens", newcomer, own_login=True).json == DESKTOPS
    vm.admin("systemctl restart gpuden-lookout")
    vm.until("grep -q 'person 62000' /run/gpuden/rules")
    assert vm.sh("gpuden run -G 1 opens", newcomer, own_login=True).json == [1]
    assert vm.opens("systemd-run --quiet --pipe --uid=62000", ROOT) == DESKTOPS


def test_a_service_that_root_has_given_a_gpu_outlives_its_users_job(vm):
    service = vm.start("systemd-run --quiet --pipe --uid=user1 -p DeviceAllow=/dev/nvidia1 opens --hold", ROOT)
    assert service.started() == [0]
    vm.do("gpuden run -G 0 true; gpuden run -g 0 true")
    assert look_again(service) == [0] and service.finish().returncode == 0


def test_video_work_is_told_of_the_guard_and_the_site_can_let_it_through(vm, settle):
    video = "gpuden run -G 1 sh -c 'echo h264_nvenc >&2; opens; which-gpus'"
    closed = vm.sh(video)
    assert closed.out == "[1]\n[1]\n" and "add you to video_users" in closed.err
    vm.put({"/usr/lib/libnvidia-encode.so.1": ""})
    assert "the fence (the guard)" in vm.sh("gpuden run sh -c 'cat /usr/lib/libnvidia-encode.so.1; exit 1'").err
    assert "not among the site's video_users" in vm.do("forge 'ask(OPEN_JOB, lease(0))'")

    settle('video_users = ["user1"]', "video_user 2001")
    assert vm.do(video) == f"{ALL}\n[1]\n" and vm.opens("gpuden run -G 1") == [1]
    job = vm.running("-G 1 --fence off")
    assert vm.opens("gpuden run -G 0 --fence off", BOB) == [0] and vm.opens("gpuden run -g 0", BOB) == []
    assert look_again(job) == ALL and job.finish().returncode == 0


def test_a_driver_that_is_unloaded_is_left_alone_and_its_gpus_stay_closed(vm, settle):
    vm.admin("mv /proc/driver/nvidia /proc/driver/away")
    try:
        settle("max_gpus_per_user = 3", "gpus_per_user 3")
        vm.admin("echo -n >/mnt/cards/started; systemctl restart gpuden-lookout")
        vm.do("gpuden status")
        assert vm.admin("cat /mnt/cards/started") == "" and vm.opens() == DESKTOPS
    finally:
        vm.admin("mv /proc/driver/away /proc/driver/nvidia")


def test_nothing_of_an_ended_job_stays_on_the_gpu(vm):
    """One process leaves the job's cgroup with the GPU open, and the keeper that would end it is killed."""
    escape = "exec 9</dev/nvidia1; systemd-run --user --quiet --scope opens --stay"
    job = vm.start(f"gpuden run -G 0 bash -c 'for fd in {{300..320}}; do eval \"exec $fd>&-\"; done; {escape}'")
    assert job.started() == DESKTOPS, "in its new cgroup it opens nothing more"
    vm.do("pkill -9 -f '^(lease:|gpuden run)'")
    vm.until("! pgrep -x opens")


def test_a_made_up_request_gets_no_colleagues_gpu(vm):
    early = vm.start(
        "forge 'l = lease(1); v = visit(1); a = l.accept()[0]; l.close(); print(); input(); ask(JOB, a)' opens"
    )
    early.line()
    job = vm.running("-G 1", BOB)
    assert early.finish("\n").out == "that is no lease of this host\n[3]\n"
    for request, reason in {
        "ask(JOB)": "has no lease",
        "ask(JOB, visit(1))": "no lease of this host",
        "ask(OPENING, lease(1, socket.SOCK_SEQPACKET))": "no lease of this host",
        "ask(JOB, lease_elsewhere(1), shares=1)": "no lease of this host",
        "ask(JOB, lease(9))": "does not know that GPU",
        "ask(SHELTER, pid=1)": "not the caller's",
        "ask(7)": "does not know this request",
        'ask(JOB, message=b"x" * 99)': "no request",
        "KEPT += [connect() for _ in range(8)]; ask(SHELTER)": "y",
    }.items():
        answer, opened = vm.do(f"forge '{request}' opens").splitlines()
        assert reason in answer and opened == "[3]", request
    assert "inside a job" in vm.do("gpuden run -G 0 forge 'ask(SHELTER)'")
    moved = vm.sh(
        "for procs in /sys/fs/cgroup/{,user.slice/*/gpuden-job*/}cgroup.procs; do echo $$ >$procs; done; opens"
    )
    assert moved.json == DESKTOPS and "Permission denied" in moved.err
    assert look_again(job) == [1]
    job.finish()


def test_the_sites_limits_hold_against_a_changed_client(vm, settle):
    settle("max_gpus_per_user = 1", "gpus_per_user")
    assert "each user may have 1 GPU" in vm.do("forge 'ask(JOB, lease(0), lease(1))'")
    kept = 'a = lease(0); ask(OPENING, a); f = open("/dev/nvidia1"); a.close(); ask(OPENING, lease(1))'
    assert "each user may have 1 GPU" in vm.do(f"forge '{kept}'")
    vm.do("for gpu in 0 1 2; do gpuden run -G $gpu true; done")
    settle('max_time = "2s"', "longest_job")
    before = vm.admin("wc -l </var/log/gpuden/history.jsonl")
    job = vm.start("trap '' TERM; forge 'ask(JOB, lease(0))' opens --stay")
    opening = vm.start("forge 'ask(OPENING, lease(1))' opens --stay", BOB)
    assert job.finish().out == "y\n[0]\n" and opening.finish().out == "y\n[1, 3]\n"
    vm.do("gpuden run -g 0 true")
    lines = [
        json.loads(line) for line in vm.do(f"tail -n +{int(before) + 1} /var/log/gpuden/history.jsonl").splitlines()
    ]
    assert sorted((line["uid"], line["gpus"]) for line in lines if line["ran"] >= 7) == [(ALICE, [0]), (BOB, [1])]
    assert vm.sh("echo >>/var/log/gpuden/history.jsonl").returncode != 0
    assert json.loads(vm.do("gpuden report --json /var/log/gpuden/history.jsonl"))["skipped_lines"] == 0


def test_a_users_own_limit_holds(vm, settle):
    settle("max_gpus_per_user = 1\n[user.user1]\nmax_gpus = 2", "limits_of")
    assert vm.opens("gpuden run -G 0,1") == [0, 1]


def test_a_visit_opens_the_gpus_of_ones_own_job(vm):
    job = vm.do("gpuden submit -G 1 sleep 999").strip()
    vm.until(f"gpuden jobs {job} | grep -q running && pgrep -xf 'sleep 999'", ALICE)
    assert vm.opens(f"gpuden run --in {job}") == [1]
    assert "another user's" in vm.sh(f"gpuden run --in {job} true", BOB).err
    vm.do(f"gpuden cancel {job}")


def test_the_driver_is_told_a_sharers_size_before_it_starts(vm):
    told, own = vm.do(
        "gpuden run --share 2G sh -c 'tail -n 1 /run/gpuden/capped; tail -n 1 /proc/self/cgroup'"
    ).splitlines()
    assert told == f"/sys/fs/cgroup{own.removeprefix('0::')} {2 << 30} {2 << 30}"


def test_jobs_go_on_through_a_reload_a_killed_guard_and_an_upgrade(vm):
    job = vm.running("-G 1 --mem 200M")
    vm.do("gpuden reserve -G 2 -t 1h", BOB)
    for event in (
        "systemctl daemon-reload; systemctl daemon-reexec",
        "systemctl kill -s KILL gpuden-guard",
        "dpkg -i gpuden.deb",
    ):
        vm.admin(event)
        assert (look_again(job), vm.opens(), vm.opens(user=BOB), vm.opens("gpuden run -G 0")) == (
            [1],
            DESKTOPS,
            [2, 3],
            [0],
        )
    vm.admin("systemctl stop gpuden-guard.socket gpuden-guard")
    refused = vm.sh("gpuden run -G 0 true")
    assert refused.returncode == 125 and "guard is down" in refused.err
    assert look_again(job) == [1] and vm.opens() == DESKTOPS
    assert job.finish().returncode == 0
    vm.do("gpuden release", BOB)
    vm.admin("systemctl start gpuden-guard")
    assert vm.opens(user=BOB) == DESKTOPS


def test_it_holds_after_a_reboot_with_a_slip_in_the_settings(vm, settle):
    settle("max_gpus_per_user = 2", "gpus_per_user 2")
    vm.do("gpuden submit -G 2 sleep 999", BOB)
    vm.put({"/etc/gpuden.d/site.toml": "max_gpus_per_user = two"})
    vm.reboot()
    assert "gpus_per_user 2" in vm.do("cat /run/gpuden/rules")
    vm.until("test -e /tmp/cron")
    assert json.loads(vm.do("cat /tmp/cron")) == vm.opens() == DESKTOPS
    last = json.loads(vm.do("tail -n 1 /var/log/gpuden/history.jsonl"))
    assert (last["uid"], last["gpus"]) == (BOB, [2])
    vm.admin("rm /etc/gpuden.d/site.toml")
    assert vm.opens("gpuden run -G 2") == [2]


def test_uninstalling_leaves_the_host_as_it_was(vm):
    job = vm.running("-G 1")
    assert "is off" in vm.admin("gpuden guard uninstall")
    assert vm.opens() == vm.opens("systemd-run --quiet --pipe --uid=user1", ROOT) == ALL
    assert job.finish().returncode == 0 and vm.do("gpuden run -G 2 which-gpus") == "[2]\n"
    assert vm.admin(TRACES) == vm.before
    vm.admin("gpuden guard install; dpkg -r gpuden")
    assert vm.opens() == ALL and vm.admin(TRACES) == vm.before
