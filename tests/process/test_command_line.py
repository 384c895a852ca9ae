import pytest
from pretend.process import read_until


@pytest.mark.parametrize(
    ("arguments", "code", "hint"),
    [
        ("", 2, "no command"),
        ("stauts", 2, "'status'"),
        ("status --jsno", 2, "--json"),
        ("status now", 2, "'now'"),
        ("run --gpu 1 true", 125, "--gpus"),
        ("run -x true", 125, "'-x'"),
        ("run -g", 125, "--gpus"),
        ("run -g two true", 125, "'two'"),
        ("run -g -1 true", 125, "'-1'"),
        ("run -c 0 true", 125, "'0'"),
        ("run -G '' true", 125, "empty"),
        ("run -G 3-1 true", 125, "'3-1'"),
        ("run -g 0 -G 1 true", 125, "-g 0"),
        ("run --min-mem 24 true", 125, "24G"),
        ("run --time 1:30 true", 125, "1:30:00"),
        ("run --time 0 true", 125, "no time"),
        ("run --fence on true", 125, "require"),
        ("run -n " + "x" * 201, 125, "200"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_usage_names_the_value_or_the_way_out(anywhere, arguments, code, hint):
    result = anywhere.run(f"gpuden {arguments}")
    assert (result.returncode, result.out) == (code, "")
    assert hint in result.err


@pytest.mark.parametrize("options", ["-g 0 -q", "-qg0", "-qg 0", "--gpus=0 --quiet --", "-g 1 -g 0 -q -n ''"])
def test_options_end_where_the_command_begins(anywhere, options):
    job = anywhere.run(f"gpuden run {options} echo -g 2 --help")
    assert (job.out, job.err) == ("-g 2 --help\n", "")


@pytest.mark.parametrize(
    "command",
    [
        "",
        "run",
        "submit",
        "each",
        "hold",
        "drain",
        "report",
        "status",
        "env",
        "doctor",
        "explain",
        "snapshot",
        "site",
        "demo",
    ],
)
def test_help_fits_the_screen(anywhere, command):
    result = anywhere.run(f"gpuden {command} --help")
    assert result.returncode == 0 and "Usage: gpuden" in result.out
    assert max(map(len, result.out.splitlines())) <= 80


def test_the_demo_moves_its_queue(anywhere):
    demo = anywhere.run("gpuden demo")
    assert demo.returncode == 0 and "PRETEND" in demo.out
    events = ["'big model' needs 4 GPUs and waits", "'big model' starts on GPUs 0,1,2,3", "'quick test' starts on"]
    places = [demo.out.index(event) for event in events]
    assert places == sorted(places)


def test_the_demo_touches_no_real_gpu_or_lease(host):
    host.running("-G 0 -n real")
    host.path("/mnt/cards/asked").write_text("")
    demo = host.start("gpuden demo")
    assert "real" not in read_until(demo.stdout.fileno(), "waiting 2").partition("MODEL")[2]
    assert host.path("/mnt/cards/asked").read_text() == ""
    assert [job["note"] for job in host.status()["jobs"]] == ["real"]
    assert host.gpus("-g 3 --no-wait") == [1, 2, 3]
