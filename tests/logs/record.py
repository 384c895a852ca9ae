"""Makes real programs fail on pretend hosts, over NVIDIA's own libraries, and prints what they say as recorded.jsonl.

    PYTHONPATH=tests python3 tests/logs/record.py FOLDER [PROGRAM...]

FOLDER holds the virtual environments that PYTHONS names, each made on /usr/bin/python3.
The other programs are Debian's.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

from pretend import ROOT, Card, PretendHost

TORCH = "import torch; torch.ones(1, device='cuda')"
ONNX = """from onnx import helper as h; import onnxruntime
value = lambda name: [h.make_tensor_value_info(name, 1, [1])]
graph = h.make_graph([h.make_node('Relu', ['x'], ['y'])], 'g', value('x'), value('y'))
model = h.make_model(graph, ir_version=9, opset_imports=[h.make_opsetid('', 18)])
onnxruntime.InferenceSession(model.SerializeToString(), providers=['CUDAExecutionProvider'])"""
OPENMM = """import openmm as m; system = m.System(); system.addParticle(1)
m.Context(system, m.VerletIntegrator(1), m.Platform.getPlatformByName('CUDA'))"""
STORE = "import torch.distributed as d; a, b = (d.TCPStore('127.0.0.1', 29500, 1, True) for _ in 'ab')"
LOADER = """import resource, torch; resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
list(torch.utils.data.DataLoader(torch.zeros(200, 99999), num_workers=1, timeout=20))"""
EXTENSION = "from torch.utils.cpp_extension import load_inline; load_inline('x', '', '//')"
GROMACS = """cd /tmp; touch run.mdp
printf '#include "oplsaa.ff/forcefield.itp"\\n#include "oplsaa.ff/spc.itp"\\n[ system ]\\nx\\n[ molecules ]\\n' \
  >topol.top
(gmx solvate -cs -box 3 -p -o conf.gro && gmx grompp -f run.mdp) >/dev/null 2>&1; gmx -quiet mdrun -nb gpu"""

# Each is an environment and a script.
PYTHONS = {
    "torch": ("torch12", TORCH),
    "torch-cuda13": ("torch", TORCH),
    "torch-store": ("torch", STORE),
    "torch-loader": ("torch", LOADER),
    "torch-extension": ("torch12", EXTENSION),
    "torch-shapes": ("torch", "import torch; torch.ones(2, 3) @ torch.ones(2, 3)"),
    "triton": ("torch", "from triton.backends.nvidia.driver import CudaUtils; CudaUtils()"),
    "deepspeed": ("torch", "from deepspeed.ops.op_builder.builder import installed_cuda_version as v; v()"),
    "jax": ("jax", "import jax; jax.devices('gpu')"),
    "jax-cpu": ("jaxcpu", "import jax; jax.devices('gpu')"),
    "tensorflow": ("tf", "import tensorflow as tf; assert tf.config.list_physical_devices('GPU')"),
    "cupy": ("misc", "import cupy; cupy.ones(1)"),
    "numba": ("misc", "from numba import cuda; cuda.select_device(0)"),
    "pynvml": ("misc", "import pynvml; pynvml.nvmlInit()"),
    "onnxruntime": ("misc", ONNX),
    "openmm": ("misc", OPENMM),
    "ray": ("misc", "import ray; ray.init(num_cpus=1)"),
    "pyopencl": ("misc", "import pyopencl; pyopencl.create_some_context()"),
    "huggingface": ("misc", "import huggingface_hub as hub; hub.hf_hub_download('gpt2', 'config.json')"),
}
OTHERS = {
    "ffmpeg": "ffmpeg -hide_banner -v warning -f lavfi -i nullsrc -t 1 -c:v h264_nvenc -f null -",
    "ffmpeg-cuda": "ffmpeg -hide_banner -v warning -init_hw_device cuda:0 -f lavfi -i nullsrc -t 1 -f null -",
    "gromacs": ["sh", "-c", GROMACS],
    "lammps": "lmp -sf gpu -pk gpu 1",
    "lammps-kokkos": "lmp -k on g 1",
    "hashcat": "env XDG_DATA_HOME=/tmp XDG_CACHE_HOME=/tmp hashcat -I",
    "blender": "blender -b -E CYCLES -f 1 -- --cycles-device CUDA",
    "llama.cpp": "/mnt/borrowed/conda/bin/llama-cli -ngl 9 -m /dev/null",
}

ON_CUDA = "torch jax tensorflow cupy numba openmm ffmpeg-cuda"
WITHOUT_LIBCUDA = {"real": "", "nvml": "absent"}
# The fault, the programs, the host's options, what root does to it, and the job's variables.
SCENES = [
    ("no-device-visible", ON_CUDA + " blender", {}, "", {"CUDA_VISIBLE_DEVICES": ""}),
    ("libcuda-missing", ON_CUDA + " ffmpeg triton pynvml", WITHOUT_LIBCUDA, "hide", {}),
    ("stub-libcuda", "torch jax tensorflow cupy numba", {}, "stub", {"LD_LIBRARY_PATH": "/mnt/stubs"}),
    ("driver-library-mismatch", ON_CUDA, {}, "echo 545.1.01 >/mnt/cards/driver", {}),
    ("driver-too-old", "torch-cuda13", {}, "", {}),
    ("cuda-library-missing", "onnxruntime", {}, "toolkit", {}),
    ("cpu-only-build", "jax-cpu gromacs lammps lammps-kokkos llama.cpp", {}, "ip link set lo up", {}),
    ("jit-toolchain", "triton deepspeed torch-extension", {}, "toolkit", {"PATH": "/mnt/bin"}),
    ("opencl-no-platform", "pyopencl hashcat", WITHOUT_LIBCUDA, "hide", {"OCL_ICD_VENDORS": "/mnt/cards"}),
    ("port-in-use", "torch-store", {}, "ip link set lo up", {}),
    ("ulimit-too-low", "torch-loader", {}, "", {}),
    ("shm-too-small", "torch-loader", {}, "mount -t tmpfs -o size=64k small /dev/shm", {}),
    ("no-internet", "huggingface", {}, "", {}),
    ("home-not-writable", "torch-extension triton", {}, "", {"HOME": "/"}),
    ("shared-tmp-ownership", "ray", {}, "ip link set lo up; mkdir -m 700 /tmp/ray", {}),
    (None, "torch-shapes", {}, "", {}),
]
STEPS = {
    "hide": "umount /mnt/bin/libcuda.so.1; rm /mnt/bin/libcuda.so.1",
    "stub": "mkdir /mnt/stubs; cp /usr/local/cuda/lib64/stubs/libcuda.so /mnt/stubs/libcuda.so.1",
    "toolkit": "mount -t tmpfs none /usr/local",
}


def command_for(program):
    if program in OTHERS:
        return OTHERS[program]
    environment, script = PYTHONS[program]
    return [f"/mnt/borrowed/{environment}/bin/python", "-c", script]


def without_frames(output):
    """A traceback's frames quote the program's source, and say nothing of the fault."""
    return re.sub(r'^  File ".*\n(    .*\n)*', "", output, flags=re.MULTILINE)[-3000:]


def record(folder, fault, program, options, step, variables):
    build = Path(__file__).parents[2] / "build/release"
    host = PretendHost(build, [Card(), Card()], **({"real": "trixie", "borrowed": folder, "cpus": 2} | options))
    try:
        host.sh(f"{STEPS.get(step, step) or ':'}; ldconfig -X", user=ROOT)
        command = command_for(program)
        if "PATH" in variables:
            command, variables = ["env", f"PATH={variables['PATH']}", *command], {}
        job = host.start(command, env={"HOME": "/tmp"} | variables, stderr=subprocess.STDOUT, cwd="/")
        output = job.communicate(timeout=120)[0].decode(errors="replace")
    finally:
        host.close()
    print(json.dumps({"fault": fault, "program": program, "log": without_frames(output)}), flush=True)


if __name__ == "__main__":
    for fault, programs, *scene in SCENES:
        for program in programs.split():
            if program in sys.argv[2:] or len(sys.argv) == 2:
                record(sys.argv[1], fault, program, *scene)
