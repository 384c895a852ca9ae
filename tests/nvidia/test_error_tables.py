"""Holds the tables of vendors' errors to the vendors' own headers and libraries. No header lists the Xids."""

import ctypes
import re
from pathlib import Path

import pytest
from pretend import nvidia

CHECKOUT = Path(__file__).parents[2]
TOOLKIT = Path("/usr/local/cuda")
NVML = next(CHECKOUT.glob("build/programs/lib/*/site-packages/pynvml.py"), None)
DEFINITIONS = {
    "cuda": [TOOLKIT / "include/driver_types.h"],
    "cuda-driver": [TOOLKIT / "include/cuda.h"],
    "nvml": [NVML],
    "cublas": [TOOLKIT / "include/cublas_api.h"],
    "cudnn": [TOOLKIT / "include/cudnn_graph.h"],
    "nccl": [TOOLKIT / "include/nccl.h"],
    "cupti": [TOOLKIT / "include/cupti_result.h"],
    "nvenc": [Path("/usr/include/ffnvcodec/nvEncodeAPI.h")],
    "hip": [Path("/usr/include/hip/hip_runtime_api.h")],
    "hsa": [Path("/usr/include/hsa/hsa.h"), Path("/usr/include/hsa/hsa_ext_amd.h")],
    "opencl": [Path("/usr/include/CL/cl.h"), Path("/usr/include/CL/cl_ext.h")],
    "level-zero": [Path("/usr/include/level_zero/ze_api.h")],
}
DESCRIBERS = {
    "cuda": (TOOLKIT / "lib64/libcudart.so", "cudaGetErrorString"),
    "nccl": (TOOLKIT / "lib64/libnccl.so", "ncclGetErrorString"),
    "nvml": (nvidia.UNPACKED / "trixie/usr/lib/libnvidia-ml.so.1", "nvmlErrorString"),
}


def read_tables():
    """For each API, its rows as (number, name, the vendor's text or None)."""
    tables = {}
    for line in (CHECKOUT / "src/diagnose/vendor_errors.cpp").read_text().splitlines():
        if heading := re.fullmatch(r"\[(.+)\]", line):
            rows = tables[heading[1]] = []
        elif row := re.match(r'(-?\d\w*) +(\S+) +\S+ +\S+ +(?:~?"(.*)")?', line):
            rows.append((int(row[1], 0), row[2], row[3]))
    return tables


def read_numbers(paths):
    text = "".join(path.read_text(errors="replace") for path in paths)
    if listed := re.search(r"enum _NVENCSTATUS(.*?)}", text, re.S):  # it counts from 0
        return {name: number for number, name in enumerate(re.findall(r"(?m)^\s*(NV_ENC_\w+)", listed[1]))}
    return {name: int(number, 0) for name, number in re.findall(r"(\w+)[ =]+(-?(?:0x\w+|[1-9]\d*))\b", text)[::-1]}


TABLES = read_tables()


def test_every_table_is_checked():
    assert set(TABLES) == {*DEFINITIONS, "xid"} and all(TABLES.values())


@pytest.mark.parametrize("api", DEFINITIONS)
def test_names_and_numbers_are_the_headers(api):
    if not all(path and path.exists() for path in DEFINITIONS[api]):
        pytest.skip(f"needs {DEFINITIONS[api]}")
    numbers = read_numbers(DEFINITIONS[api])
    ours = {name: number for number, name, _ in TABLES[api] if name != "-"}
    assert ours == {name: numbers.get(name) for name in ours}


@pytest.mark.parametrize("api", DESCRIBERS)
def test_quoted_texts_are_the_libraries(api):
    library, function = DESCRIBERS[api]
    if not library.exists():
        pytest.skip(f"needs {library}")
    describe = getattr(ctypes.CDLL(library), function)
    describe.restype = ctypes.c_char_p
    texts = [(text, describe(number).decode()) for number, _, text in TABLES[api] if text]
    assert texts and [(ours, theirs) for ours, theirs in texts if ours not in theirs] == []
