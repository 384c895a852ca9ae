"""Each way to install runs a job, as an ordinary user, on a host that has no checkout.

By default the packages are made from the build under test. With --slow-builds, also by scripts/build-portable, and
gpuden is built from a git URL.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest
from pretend import ROOT, Card
from test_terminal_views import Tmux

pytestmark = [pytest.mark.root, pytest.mark.xdist_group("packages")]
CHECKOUT = Path(__file__).parents[2]
HOME = {"HOME": "/var/tmp", "PATH": "/var/tmp/.local/bin:/mnt/bin:/usr/bin:/bin"}


def pytest_generate_tests(metafunc):
    slow = metafunc.config.getoption("--slow-builds")
    if "packages" in metafunc.fixturenames:
        metafunc.parametrize("packages", ["tested", "portable"] if slow else ["tested"], indirect=True, scope="module")
    if "source" in metafunc.fixturenames:
        metafunc.parametrize("source", ["build folder", "git url"] if slow else ["build folder"])


def package(build, output, *glibc):
    return subprocess.run([CHECKOUT / "packaging/package.py", build, output, *glibc], capture_output=True, text=True)


@pytest.fixture(scope="module")
def packages(request, tmp_path_factory):
    if request.param == "portable":
        subprocess.run([CHECKOUT / "scripts/build-portable"], check=True)
        assert list(CHECKOUT.glob("build/dist/*manylinux2014*.whl"))
        return CHECKOUT / "build/dist"
    output = tmp_path_factory.mktemp("packages") / "dist"
    made = package(request.config.getoption("--build"), output)
    assert made.returncode == 0, made.stderr
    return output


def without_gpuden(make_host, borrowed):
    host = make_host([Card(), Card()], borrowed=borrowed)
    host.path("/mnt/bin/gpuden").unlink()
    return host


@pytest.fixture
def host(make_host, packages):
    return without_gpuden(make_host, packages)


def runs_a_job(host, program="gpuden"):
    return host.sh(f"cd /; {program} run -G 1 --fence require which-gpus", env=HOME).gpus == [1]


def test_the_tarball(host):
    host.sh("mkdir ~/.local && tar -xf /mnt/borrowed/*.tar.gz --strip-components=1 -C ~/.local", env=HOME)
    assert runs_a_job(host)


def check_pip_install(host):
    installed = host.sh("python3 -m venv ~/venv && ~/venv/bin/pip install --no-index /mnt/borrowed/*.whl", env=HOME)
    assert installed.returncode == 0, installed.err
    assert runs_a_job(host, "~/venv/bin/gpuden")
    leasing = "import gpuden, os; gpuden.lease(ids=1); os.system('which-gpus')"
    assert host.run(["/var/tmp/venv/bin/python", "-c", leasing], env=HOME).gpus == [1]
    assert list(host.path("/var/tmp/venv").glob("lib/*/site-packages/gpuden/py.typed"))
    assert host.path("/var/tmp/venv/share/man/man1/gpuden.1").exists()


def test_the_wheel(host):
    check_pip_install(host)


def test_uv_takes_the_wheel(host):
    host.write("/mnt/bin/uv", (CHECKOUT / "build/programs/bin/uv").read_bytes(), 0o755)
    installed = host.sh("cd; uv tool install --offline /mnt/borrowed/*.whl", env=HOME)
    assert installed.returncode == 0 and runs_a_job(host), installed.err


@pytest.mark.slow_build
def test_pip_builds_from_a_git_url(make_host, tmp_path):
    """A pretend host has no network, so pip gets its back end and builds outside it."""
    pip = [CHECKOUT / "build/programs/bin/pip", "wheel", "--quiet", "--wheel-dir", tmp_path / "lent"]
    subprocess.run([*pip, f"git+file://{CHECKOUT}"], check=True)
    check_pip_install(without_gpuden(make_host, tmp_path / "lent"))


def test_the_deb_turns_nothing_on(host):
    host.write("/mnt/root/etc/apparmor.d/abi/4.0", "")
    host.write("/mnt/root/var/lib/dpkg/status", "")
    dpkg = "PATH=$PATH:/sbin dpkg --root=/mnt/root --force-depends --force-script-chrootless"
    installed = host.sh(f"{dpkg} -i /mnt/borrowed/*.deb", user=ROOT)
    assert installed.returncode == 0, installed.err
    assert runs_a_job(host, "/mnt/root/usr/bin/gpuden")
    assert (
        host.path("/mnt/root/usr/libexec/gpuden/gpuden-guard").exists()
        and not host.path("/mnt/root/etc/systemd").exists()
    )
    profile = host.path("/mnt/root/etc/apparmor.d/gpuden")
    assert not profile.is_symlink() and "userns," in host.path("/mnt/root/usr/share/gpuden/apparmor").read_text()

    # From 0.3 on, only an admin can have linked the profile.
    for upgraded_from, stays in (("0.2.0", False), ("0.3.0", True)):
        profile.symlink_to("/usr/share/gpuden/apparmor")
        host.sh(f"DPKG_ROOT=/mnt/root /mnt/root/var/lib/dpkg/info/gpuden.postinst configure {upgraded_from}", user=ROOT)
        assert profile.is_symlink() == stays
    assert host.sh(f"{dpkg} -r gpuden", user=ROOT).returncode == 0 and not profile.is_symlink()


def test_lintian_has_no_complaint(packages):
    command = ["lintian", "--allow-root", "--fail-on", "error,warning", *packages.glob("*.deb")]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_a_binary_that_needs_a_newer_glibc_is_refused(build, tmp_path):
    assert "newer than 2.5" in package(build, tmp_path, "2.5").stderr


def test_from_source_into_the_home_folder(make_host, build, tmp_path, source):
    if source == "git url":
        subprocess.run(["git", "clone", "--quiet", "--bare", CHECKOUT, tmp_path / "lent/gpuden.git"], check=True)
        script = "git clone file:///var/tmp/gpuden.git ~/src && cd ~/src && scripts/build"
        script = f"cp -r /mnt/borrowed/gpuden.git ~ && {script} && cmake --install build/release --prefix ~/.local"
    else:
        subprocess.run(["cmake", "--install", build, "--prefix", tmp_path / "lent/prefix"], check=True)
        script = "cp -r /mnt/borrowed/prefix ~/.local"
    host = without_gpuden(make_host, tmp_path / "lent")
    building = host.start(["sh", "-c", f"{script} && rm -rf ~/src"], env=HOME)
    output = building.communicate()
    assert building.returncode == 0, output
    assert runs_a_job(host)


def test_the_sample_settings_are_valid_once_uncommented(make_host):
    host = make_host(2)
    host.write("/etc/gpuden.toml", re.sub(r"(?m)^#(?! )", "", (CHECKOUT / "packaging/gpuden.toml").read_text()))
    assert host.gpus() == [1]


def test_the_help_has_every_command_with_an_example(build):
    listed = re.findall(r"(?m)^  (\w+) ", subprocess.check_output([build / "gpuden", "--help"], text=True))
    assert sorted(listed) == sorted(re.search(r"words='(.*)'", (build / "gpuden.bash").read_text())[1].split())
    for command in listed:
        text = subprocess.check_output([build / "gpuden", command, "--help"], text=True)
        example = re.search(rf"Example: .*gpuden {command}(.*)", text)[1].partition(" -- ")[0]
        assert all(re.search(rf"(?m)^ .*{option}\b", text) for option in re.findall(r"(?<= )--?[a-zA-Z]+", example))


def test_the_man_page_has_every_command_and_option(build):
    shown = subprocess.run(
        ["man", "--warnings", "-l", build / "gpuden.1"],
        capture_output=True,
        text=True,
        env=os.environ | {"LC_ALL": "C"},
    )
    assert shown.stderr == ""
    for command in re.findall(r"(?m)^  (\w+) ", subprocess.check_output([build / "gpuden", "--help"], text=True)):
        options = re.findall(r"--[a-z-]+", subprocess.check_output([build / "gpuden", command, "--help"], text=True))
        assert all(word in shown.stdout for word in [command, *options] if word != "--help")


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        ("bash --norc", "source /mnt/borrowed/gpuden.bash"),
        ("zsh -f", "fpath=(/mnt/borrowed $fpath); autoload compinit; compinit -u -D"),
        ("fish --no-config", "source /mnt/borrowed/gpuden.fish; set fish_autosuggestion_enabled 0"),
    ],
)
def test_completions(make_host, build, shell, setup):
    host = make_host(1, borrowed=build)
    job = host.run("gpuden reserve -t 1h").out.strip()
    tmux = Tmux(host, 120)
    tmux.type(f"HOME=/var/tmp exec {shell}")
    tmux.type(f"{setup}; echo set-'u'p")
    tmux.wait_for("set-up")
    tmux.call("send-keys", "gpuden ru", "Tab", "--fe", "Tab", "req", "Tab", "--priv", "Tab")
    tmux.wait_for("gpuden run --fence require --private-tmp")
    tmux.call("send-keys", "C-u", "gpuden ext", "Tab", "Tab")
    tmux.wait_for(f"gpuden extend {job}")
