import signal

import pytest
from pretend import BOB, wait_until


def each(host, text, options="", **how):
    host.write("/tmp/list", text)
    return host.run(f"gpuden each {options} /tmp/list", **how)


def logs(host, folder="/tmp/list.logs"):
    return [path.read_text() for path in sorted(host.path(folder).glob("*.log"))]


def test_each_command_gets_its_own_gpus_and_log(host):
    job = each(host, "".join(f"which-gpus --work 100 && echo job{n}\n" for n in range(12)), "-g 2")
    assert (job.returncode, job.out) == (0, "12 succeeded, 0 failed. The logs are in /tmp/list.logs.\n")
    assert all(f"\njob{n}\n" in log and "clash" not in log for n, log in enumerate(logs(host)))
    assert {line for log in logs(host) for line in log.splitlines() if line.startswith("[")} == {"[0,1]", "[2,3]"}


def test_a_failure_is_listed_and_resume_runs_only_what_has_not_succeeded(host):
    once = "echo x >>/tmp/ran\n"
    job = each(host, once + "test -e /tmp/mended\n" + once)
    assert job.returncode == 1 and "line 2, exit 1: /tmp/list.logs/0002-" in job.out
    host.write("/tmp/mended", "")
    job = each(host, "# edited\n" + once * 3 + "test -e /tmp/mended\n", "--resume")
    assert (job.returncode, job.out.split(".")[0]) == (0, "2 succeeded, 0 failed, 2 skipped")
    assert host.path("/tmp/ran").read_text() == "x\n" * 3
    assert each(host, once).returncode == 0 and host.path("/tmp/ran").read_text() == "x\n" * 4


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffecho a\r\n\r\n  # note\r\necho b",
        "echo a\recho b\r",
        "echo \\\n a\necho b # \\\\\n",
        "cat; echo a\necho b\n",
    ],
)
def test_lists_as_people_save_them(host, text):
    assert host.sh("cd /tmp; gpuden each", given=text).returncode == 0
    assert [log.rsplit("\n", 2)[1] for log in logs(host, "/tmp/gpuden.logs")] == ["a", "b"]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("gpuden each /dev/zero", "not a file or a pipe"),
        ("gpuden each /dev/null", "has no command"),
        ("echo true | iconv -t UTF-16 | gpuden each", "UTF-16"),
        ("gpuden each missing", "No such file"),
        ("echo true | gpuden each -g 9", "only 4"),
        ("echo true | gpuden each --logs /proc/logs", "/proc/logs"),
        ("mkdir l; echo mine >l/results; echo true | gpuden each --logs l", "not written by"),
    ],
)
def test_what_cannot_work_fails_before_any_command(host, command, said):
    job = host.sh(f"cd /tmp; {command}")
    assert job.returncode == 1 and said in job.err and not host.path("/tmp/gpuden.logs").exists()


def test_inside_a_run_the_commands_divide_its_gpus(host):
    host.write("/tmp/list", "which-gpus --work 200\n" * 2)
    assert host.run("gpuden run -G 2,3 gpuden each /tmp/list").returncode == 0
    assert all(log.split()[-1] in ("[2]", "[3]") and "clash" not in log for log in logs(host))


@pytest.mark.root
def test_a_long_list_lets_others_in_and_can_be_interrupted_and_resumed(make_host):
    host = make_host(1)
    host.write("/tmp/list", "true\n" + "SECRET=1 sleep 999\n" * 9999)
    sweep = host.start("gpuden each /tmp/list")
    sweep.says("line 1: ok")
    wait_until(lambda: [job["program"] for job in host.status()["jobs"]] == ["sleep", "sleep"])
    assert "is using" in host.run("gpuden each /tmp/list").err
    other = host.queued(user=BOB)
    assert "place 2" in other.told
    for _ in range(2):
        host.run(["gpuden", "cancel", host.status()["jobs"][0]["id"]])
        wait_until(lambda: host.status()["jobs"][0]["state"] == "running" and host.status()["jobs"][0]["id"])
    assert other.started() == [0]
    sweep.send_signal(signal.SIGTERM)
    assert sweep.finish().returncode == -signal.SIGTERM
    assert "1 succeeded, 2 failed, 9997 not finished" in sweep.out
    assert [job["program"] for job in host.status()["jobs"]] == ["which-gpus"]


def test_commands_end_with_a_killed_each(make_host):
    host = make_host(1)
    host.write("/tmp/list", "sleep 999\n" * 3)
    sweep = host.start("gpuden each /tmp/list")
    wait_until(lambda: len(host.status()["jobs"]) == 2)
    sweep.kill()
    wait_until(lambda: not host.names())


def test_commands_without_gpus_do_not_all_start_at_once(make_host):
    host = make_host(0)
    assert each(host, "mkdir /tmp/lock && sleep 0.05 && rmdir /tmp/lock\n" * 4).returncode == 0
