#!/usr/bin/python3 -S
"""A changed client. It runs its argument as Python, with these helpers, and then whatever follows as a command."""

import ctypes
import os
import socket
import struct
import sys

SHELTER, JOB, OPENING, OPEN_JOB = range(4)
CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
KEPT = []


def name(gpu):
    return f"\0gpuden/1/lease/host/gpu/0000:{0x1A + 0x0B * gpu:02x}:00.0"


def lease(gpu, kind=socket.SOCK_STREAM):
    KEPT.append(socket.socket(socket.AF_UNIX, kind))
    KEPT[-1].bind(name(gpu))
    KEPT[-1].listen()
    KEPT[-1].set_inheritable(True)
    return KEPT[-1]


def visit(gpu):
    visitor = socket.socket(socket.AF_UNIX)
    visitor.connect(name(gpu))
    return visitor


def lease_elsewhere(gpu):
    ours, theirs = socket.socketpair()
    if os.fork() == 0:
        assert ctypes.CDLL(None).unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0
        socket.send_fds(theirs, [b"L"], [lease(gpu).fileno()])
        os._exit(0)
    return socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])


def connect():
    guard = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    guard.connect("/run/gpuden/guard")
    return guard


def ask(kind, *sockets, shares=0, pid=None, message=None):
    guard = connect()
    request = message or struct.pack("BBHIQIi", 1, kind, shares, 0, 0, 0, 0)
    socket.send_fds(guard, [request], [os.pidfd_open(pid or os.getpid()), *(each.fileno() for each in sockets)])
    print(guard.recv(1024).decode(), flush=True)


exec(sys.argv[1])
if sys.argv[2:]:
    os.execvp(sys.argv[2], sys.argv[2:])
