import os
import signal
from pathlib import Path

import pytest
from pretend import Card, Host, PretendHost, namespaces_work


def pytest_addoption(parser):
    parser.addoption("--build", default=Path(__file__).parents[1] / "build/release", help="the build folder to test")
    parser.addoption("--race-jobs", type=int, default=240, help="how many jobs the race test runs")
    parser.addoption("--nsys", help="a folder that holds a real nsys, to test beside the stand-in")
    parser.addoption("--python2", help="a folder that holds bin/python2.7, to run the PBS hook under as well")
    parser.addoption("--wheels", help="a folder of virtual environments with PyTorch, JAX or TensorFlow")
    parser.addoption("--pictures", help="a folder for screenshots of the web pages")
    parser.addoption(
        "--vm", action="store_true", help="also test the guard and reboots, in the machine of scripts/build-vm"
    )
    parser.addoption("--slow-builds", action="store_true", help="also build the portable binary, and from a git URL")
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which --no-skips forbids: {report.longrepr[2]}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow-builds"):
        items[:] = [item for item in items if not item.get_closest_marker("slow_build")]


def pytest_ignore_collect(collection_path, config):
    needed = {"test_wheels.py": "--wheels", "vm": "--vm"}.get(collection_path.name)
    return True if needed and not config.getoption(needed) else None


def pytest_configure():
    """Under `nohup ... &` these start out ignored, which every program that the tests start would inherit."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root, for several real uids")
    if item.get_closest_marker("two_cpus") and len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")


@pytest.fixture
def build(request, monkeypatch):
    folder = Path(request.config.getoption("--build")).resolve()
    if folder.name == "sanitize":
        # It reads a huge list thirty times slower, which is no hang.
        monkeypatch.setattr("pretend.process.PATIENCE", 400)
    return folder


@pytest.fixture
def make_host(build):
    """make_host(4) or make_host([Card(...), ...]), with PretendHost's options."""
    if not namespaces_work():
        pytest.skip("needs namespaces, for a pretend host")
    hosts = []

    def make(cards, **options):
        hosts.append(PretendHost(build, [Card() for _ in range(cards)] if isinstance(cards, int) else cards, **options))
        return hosts[-1]

    yield make
    for made in hosts:
        made.close()


@pytest.fixture
def host(make_host):
    """Four GPUs, whose PCI order, minor numbers and fastest-first order all differ."""
    titan = {"model": "NVIDIA TITAN V", "memory_mib": 12288}
    return make_host([Card(**titan), Card(**titan), Card(speed=2), Card(speed=2)])


@pytest.fixture
def anywhere(request, build):
    """For tests that use -g 0: a pretend host if one can be had, else this machine."""
    if namespaces_work():
        yield request.getfixturevalue("host")
    else:
        machine = Host(build)
        yield machine
        machine.close()


@pytest.fixture
def race_jobs(request, monkeypatch):
    """In a race, the heaviest user's job is rightly passed by hundreds of others. That is slow, and no hang."""
    monkeypatch.setattr("pretend.process.PATIENCE", 400)
    return request.config.getoption("--race-jobs")
