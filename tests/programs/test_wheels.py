"""doctor --python on real wheels, beside what each framework says and loads once it is imported.

--wheels names a folder of virtual environments, each with a CUDA or CPU build of PyTorch, JAX or TensorFlow.
"""

import json
import subprocess
from pathlib import Path

import pytest

IMPORTED = {
    "torch": "import torch; version, is_cuda = torch.__version__, bool(torch.version.cuda)",
    "jaxlib": "import jaxlib.version, importlib.util as u; version = jaxlib.version.__version__; "
    "is_cuda = bool(u.find_spec('jax_plugins'))",
    "tensorflow": "import tensorflow as tf; version, is_cuda = tf.__version__, tf.test.is_built_with_cuda()",
}
REPORT = "import json; print(json.dumps([version, is_cuda, open('/proc/self/maps').read().split()]))"


def pytest_generate_tests(metafunc):
    pythons = sorted(Path(metafunc.config.getoption("--wheels")).glob("*/bin/python"))
    metafunc.parametrize("python", pythons, ids=lambda path: path.parts[-3])


def examine(build, python, env):
    output = subprocess.run([build / "gpuden", "doctor", "--json", "--python", python], env=env, capture_output=True)
    return json.loads(output.stdout)["python"]["frameworks"]


@pytest.mark.parametrize("library_path", ["", "/usr/local/cuda/lib64"])
def test_it_says_what_importing_shows(build, python, library_path):
    env = {"PATH": "/usr/bin:/bin", "LD_LIBRARY_PATH": library_path}
    frameworks = examine(build, python, env)
    assert frameworks
    for found in frameworks:
        code = f"{IMPORTED[found['package']]}; {REPORT}"
        version, is_cuda, mapped = json.loads(subprocess.check_output([python, "-c", code], env=env))
        assert version.startswith(found["version"]) and is_cuda == (found["platform"] == "cuda")
        if found["package"] == "torch":  # the others load the toolkit only once they find a GPU
            picked = {str(Path(library["path"]).resolve()) for library in found["libraries"]}
            assert bool(picked) == is_cuda and picked <= set(mapped)
