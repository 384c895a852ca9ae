"""Logouts and reboots, with a real logind and no guard. The tests share one machine, and run in this order."""

import json
from pathlib import Path

import pytest
from machine import Machine
from pretend import ALICE, BOB, ROOT

pytestmark = [pytest.mark.root, pytest.mark.xdist_group("vm-reboot")]
WORK = "sh -c 'echo {} $(id -un) $GPUDEN_RESTARTS >>/var/tmp/ran; until [ -e /var/tmp/go ]; do sleep 0.2; done'"


@pytest.fixture(scope="module")
def vm(request):
    machine = Machine(Path(request.config.getoption("--build")).resolve())
    machine.put({"/etc/gpuden.toml": 'order = "arrival"\n'})
    yield machine
    print(machine.sh("journalctl --no-pager -u gpuden-restore | tail -n 40", ROOT).out)
    machine.close()


@pytest.fixture(autouse=True)
def fresh_record(vm):
    vm.admin("rm -f /var/tmp/go; install -m 666 /dev/null /var/tmp/ran")


def submit(vm, name, user, options=""):
    done = vm.sh(f"gpuden submit -G 0 --name {name} {options} {WORK.format(name)}", user, own_login=True)
    assert done.returncode == 0, done.err
    return done


def ran(vm, count):
    vm.until(f"[ $(wc -l </var/tmp/ran) -ge {count} ]")
    return vm.admin("cat /var/tmp/ran").splitlines()


def await_logout(vm, user):
    vm.until(f"! loginctl show-user {user} -p Sessions --value | grep .")


def test_where_logind_kills_and_nobody_may_linger_nothing_is_accepted(vm):
    vm.admin("systemctl mask --runtime --now polkit")
    for words in ("submit true", "reserve -t 1h", "reserve -t 1h --at +2h"):
        refused = vm.sh(f"gpuden {words}", BOB, own_login=True)
        assert refused.returncode != 0 and refused.out == "" and "loginctl enable-linger user2" in refused.err
    vm.admin("systemctl unmask --runtime polkit")


def test_otherwise_the_user_is_made_to_linger_and_all_outlives_the_logout(vm):
    detach = f"gpuden submit {WORK.format('a')}; gpuden reserve -t 1h; gpuden reserve -t 1h --at +2h"
    done = vm.sh(detach, BOB, own_login=True)
    assert done.err.count("you now linger") == 1
    await_logout(vm, BOB)
    status = json.loads(vm.admin("gpuden status --json"))
    assert len(status["jobs"] + status["bookings"]) == 3
    vm.admin(f"gpuden cancel {' '.join(done.out.split())}")


def test_the_unit_restores_all_users_in_their_order_as_themselves(vm):
    submit(vm, "lost", ALICE, "--on-end 'touch ~/told'")
    ran(vm, 1)
    for name, user in (("b1", BOB), ("a1", ALICE), ("b2", BOB)):
        submit(vm, name, user)
    submit(vm, "a2", ALICE, "--after a1")
    booking = vm.sh("gpuden reserve -G 1 -t 1h --at +3h", BOB, own_login=True).out.strip()
    vm.reboot()
    vm.admin("touch /var/tmp/go")
    assert ran(vm, 5)[1:] == ["b1 user2 0", "a1 user1 0", "b2 user2 0", "a2 user1 0"]
    status = json.loads(vm.admin("gpuden status --json; test ! -e /run/gpuden-restore -a -e ~user1/told"))
    assert [(each["id"], each["user"]) for each in status["bookings"]] == [(booking, "user2")]
    assert json.loads(vm.do("gpuden jobs --json lost"))["jobs"][0]["state"] == "lost"


def test_a_power_cut_starts_no_job_twice_unless_it_is_resumable(vm):
    submit(vm, "plain", ALICE, "-G 2")
    submit(vm, "resumable", ALICE, "--resumable")
    ran(vm, 2)
    vm.admin("sync /var/tmp/ran")
    vm.reboot("echo b >/proc/sysrq-trigger")
    assert ran(vm, 3)[2:] == ["resumable user1 1"]
    assert vm.do("touch /var/tmp/go; gpuden wait resumable; ! gpuden wait plain; wc -l </var/tmp/ran") == "3\n"


def test_without_the_unit_the_own_systemd_of_a_user_who_lingers_restores(vm):
    vm.admin("systemctl mask gpuden-restore")
    assert "will restore" in submit(vm, "own", BOB, "--resumable").err
    ran(vm, 1)
    vm.reboot()
    assert ran(vm, 2)[1] == "own user2 1"
    vm.do("touch /var/tmp/go; gpuden wait own", BOB)


def test_with_neither_the_owners_next_command_restores_and_a_logout_leaves_shared_memory(vm):
    vm.admin("loginctl disable-linger user1 user2")
    vm.put({"/etc/systemd/logind.conf.d/mild.conf": "[Login]\nKillUserProcesses=no\nUserStopDelaySec=0\n"})
    vm.admin("systemctl restart systemd-logind")
    assert "linger" not in submit(vm, "late", ALICE, "--resumable").err
    ran(vm, 1)
    vm.reboot()
    assert json.loads(vm.admin("gpuden status --json"))["jobs"] == []
    assert "restored 1 job" in vm.sh("echo kept >/dev/shm/mine; gpuden jobs", ALICE, own_login=True).err
    assert ran(vm, 2)[1] == "late user1 1"
    vm.until("loginctl show-user user1 -p State --value | grep closing")
    assert vm.admin("cat /dev/shm/mine; touch /var/tmp/go") == "kept\n"
    vm.until("! test -e /dev/shm/mine")


def test_outside_a_session_its_shared_memory_makes_a_job_linger(vm):
    said = vm.admin("systemd-run --quiet --pipe --uid=user1 gpuden submit -g 0 true 2>&1")
    assert "would empty its /dev/shm" in said and vm.admin("ls /var/lib/systemd/linger") == "user1\n"
