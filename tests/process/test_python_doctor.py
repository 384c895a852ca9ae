"""doctor --python on environments that are laid out as the wheels are. tests/programs has the wheels themselves."""

import json

import pytest
from pretend import ROOT, Card
from test_doctor import driver

SITE = "/mnt/env/lib/python/site"
TRAP = "raise SystemExit('imported')"


def package(name, version, requires=(), **files):
    metadata = f"Name: {name}\nVersion: {version}\n" + "".join(f"Requires-Dist: {each}\n" for each in requires)
    return {f"{name}-{version}.dist-info/METADATA": metadata, f"{name}/__init__.py": TRAP} | files


def torch(cuda=None, hip=None, code=""):
    facts = f"__version__ = '2.6.0'\ncuda: Optional[str] = {cuda!r}\nhip: Optional[str] = {hip!r}\n"
    return package("torch", "2.6.0") | {"torch/version.py": facts, "torch/lib/libtorch_python.so": f"x\0{code}\0sm_\0"}


def libraries(major, cudnn=9):
    names = (f"libcudart.so.{major}", f"libcublas.so.{major}", f"libcudnn.so.{cudnn}")
    return {f"nvidia/all/lib/{name}": "" for name in names}


def jax(plugin=None, version="0.5.0"):
    files = package("jaxlib", "0.5.0")
    return files | package(f"jax_{plugin}_plugin", version, ["nvidia-cudnn-cu12>=9.1"]) if plugin else files


def tensorflow(is_cuda=True):
    facts = f"build_info = collections.OrderedDict([('cuda_version', '12.5.1'), ('is_cuda_build', {is_cuda})])"
    wanted = ['nvidia-cudnn-cu12==9.3.0.75; extra == "and-cuda"']
    return package("tensorflow", "2.19.0", wanted) | {"tensorflow/python/platform/build_info.py": facts}


def examine(make_host, files, cards=("80",), version="580.82.07", env=None):
    host = make_host([Card(capability=each) for each in cards])
    host.sh(driver(version), user=ROOT)
    for path, text in files.items():
        host.write(f"{SITE}/{path}", text)
    host.write("/mnt/module/libcudnn.so.9", "")
    host.write("/mnt/env/bin/python", '#!/bin/sh\nexec python3 -S "$@"', 0o755)  # without this machine's packages
    result = host.run("gpuden doctor --json --python /mnt/env", env={"PYTHONPATH": SITE} | (env or {}))
    answer = json.loads(result.out)
    titles = ("PyTorch", "JAX", "TensorFlow")
    found = {each["id"]: each for each in answer["findings"] if each["summary"].startswith(titles)}
    assert result.returncode == any(each["severity"] == "error" for each in answer["findings"])
    return found, answer["python"]["frameworks"]


MODERN = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"
OLDER = "sm_50 sm_60 sm_70 sm_80 sm_90"
MODULE = {"LD_LIBRARY_PATH": "/mnt/bin:/mnt/module"}


@pytest.mark.parametrize(
    ("files", "host", "fault", "command"),
    [
        (torch(), {}, "cpu-only-build", "whl/cu130"),
        (torch(), {"version": "535.1.01"}, "cpu-only-build", "whl/cu126"),
        (torch(), {"version": "470.1.01"}, "cpu-only-build", "whl/cu118"),
        (torch(), {"cards": ("61", "120")}, "cpu-only-build", "No build"),
        (package("torch", "2.6.0+cpu"), {}, "cpu-only-build", "--force-reinstall"),
        (torch(hip="6.2.4-a"), {}, "cpu-only-build", "whl/cu130"),
        (torch("13.0", code=MODERN), {"version": "550.1.01"}, "driver-too-old", "whl/cu126"),
        (torch("13.0", code=MODERN), {"cards": ("70",)}, "no-kernel-image", "whl/cu126"),
        (torch("12.4", code=OLDER), {"cards": ("120",), "version": "570.1.01"}, "no-kernel-image", "whl/cu128"),
        (torch("12.4"), {"cards": ("120",)}, "no-kernel-image", "whl/cu130"),
        (torch("12.4") | libraries(12), {"env": MODULE}, "cuda-library-clash", "LD_LIBRARY_PATH"),
        (jax(), {}, "cpu-only-build", "'jax[cuda13]'"),
        (jax("cuda13") | libraries(13), {"version": "550.1.01"}, "driver-too-old", "uninstall -y jax-cuda13-plugin"),
        (jax("cuda12", "0.4.30") | libraries(12), {"cards": ("70",)}, "cuda-library-clash", "'jax[cuda12]'"),
        (tensorflow(False), {}, "cpu-only-build", "'tensorflow[and-cuda]'"),
        (package("tensorflow_cpu", "2.19.0"), {}, "cpu-only-build", "uninstall -y tensorflow-cpu &&"),
        (tensorflow(), {}, "cuda-library-missing", "'tensorflow[and-cuda]'"),
        (tensorflow() | libraries(12), {"env": MODULE}, "cuda-library-clash", "LD_LIBRARY_PATH"),
    ],
)
def test_a_build_that_cannot_work_gets_one_finding_and_the_command(make_host, files, host, fault, command):
    found, _ = examine(make_host, files, **host)
    assert list(found) == [fault] and command in found[fault]["fix"]["user"]


@pytest.mark.parametrize(
    ("files", "host"),
    [
        (torch("12.4", code=OLDER), {"cards": ("89", "61"), "version": "525.1.01"}),
        (torch("12.4", code=OLDER + " compute_90"), {"cards": ("120",)}),
        (torch(), {"cards": ()}),
        (
            jax("cuda12") | libraries(12) | {"jax_plugins/xla_cuda12/__init__.py": "_load_nvidia_libraries"},
            {"env": MODULE},
        ),
        (tensorflow() | libraries(12), {}),
    ],
)
def test_a_build_that_suits_gets_none(make_host, files, host):
    found, frameworks = examine(make_host, files, **host)
    assert found == {} and frameworks[0]["platform"] in ("cuda", "cpu")


def test_ways_to_name_the_interpreter(host):
    host.sh("mkdir -p '/mnt/my env/bin'; ln -s /usr/bin/python3 '/mnt/my env/bin/python'", user=ROOT)
    for option in ("--python", "--python python3", "--python=python3", "--python '/mnt/my env'"):
        assert host.run(f"gpuden doctor {option}").out.startswith("Python 3."), option
        assert "frameworks" in json.loads(host.run(f"gpuden doctor {option} --json").out)["python"]
    for name, reason in (("/mnt/none", "cannot run /mnt/none"), ("true", "is not a Python")):
        refused = host.run(f"gpuden doctor --python {name}")
        assert refused.returncode == 2 and reason in refused.err
