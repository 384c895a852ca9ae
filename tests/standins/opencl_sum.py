#!/usr/bin/python3 -IS
"""An OpenCL program that knows nothing of gpuden. It checks its result, and prints what the work took."""

import ctypes
import json
import os
import sys
import time
from ctypes import byref, c_size_t, c_uint, c_uint64, c_void_p

ITEMS, STEPS, ALL_TYPES, COMPUTE_UNITS = 1 << 14, 40000, 0xFFFFFFFF, 0x1002
SOURCE = b"""kernel void walk(global uint* out) {
    uint x = get_global_id(0);
    for (int i = 0; i < %d; ++i) x = (x ^ (x >> 7)) * 1664525u + 1013904223u;
    out[get_global_id(0)] = x;
}""" % (STEPS,)
cl = ctypes.CDLL("libOpenCL.so.1")


def call(name, *arguments):
    if status := getattr(cl, name)(*arguments):
        sys.exit(f"{name} failed: {status}")


def make(name, *arguments):
    getattr(cl, name).restype = c_void_p
    return c_void_p(getattr(cl, name)(*arguments, None) or sys.exit(f"{name} failed"))


def expected(x):
    for _ in range(STEPS):
        x = ((x ^ (x >> 7)) * 1664525 + 1013904223) & 0xFFFFFFFF
    return x


platform, device, units, result = c_void_p(), c_void_p(), c_uint(), (c_uint * ITEMS)()
size = c_size_t(ctypes.sizeof(result))
call("clGetPlatformIDs", 1, byref(platform), None)
call("clGetDeviceIDs", platform, c_uint64(ALL_TYPES), 1, byref(device), None)
call("clGetDeviceInfo", device, COMPUTE_UNITS, c_size_t(4), byref(units), None)
context = make("clCreateContext", None, 1, byref(device), None, None)
queue = make("clCreateCommandQueue", context, device, c_uint64(0))
program = make("clCreateProgramWithSource", context, 1, byref(ctypes.c_char_p(SOURCE)), None)
call("clBuildProgram", program, 0, None, None, None, None)
kernel = make("clCreateKernel", program, b"walk")
buffer = make("clCreateBuffer", context, c_uint64(1), size, None)
call("clSetKernelArg", kernel, 0, c_size_t(ctypes.sizeof(buffer)), byref(buffer))
for _ in range(2):  # the first round compiles
    wall, cpu = time.perf_counter(), time.process_time()
    call("clEnqueueNDRangeKernel", queue, kernel, 1, None, byref(c_size_t(ITEMS)), byref(c_size_t(64)), 0, None, None)
    call("clEnqueueReadBuffer", queue, buffer, 1, c_size_t(0), size, result, 0, None, None)
    cores = (time.process_time() - cpu) / (time.perf_counter() - wall)
if any(result[item] != expected(item) for item in (0, 77, ITEMS - 1)):
    sys.exit("wrong result")
threads = os.listdir("/proc/self/task")
cpus = set().union(*(os.sched_getaffinity(int(thread)) for thread in threads))
print(json.dumps({"units": units.value, "workers": len(threads) - 1, "cpus": len(cpus), "cores": round(cores, 2)}))
