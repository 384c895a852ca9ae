"""The first process of fresh namespaces: builds the host described on stdin, and keeps it until stdin ends.

Every mount of the real machine is made read-only first. What tests write goes to memory, and ends with the host.
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import stat
import struct
import sys
from pathlib import Path

BIND, RECURSIVE = 4096, 16384
OPEN_TREE, MOVE_MOUNT, MOUNT_SETATTR = 428, 429, 442
AT_FDCWD, AT_RECURSIVE, TREE_CLONE, FROM_DESCRIPTOR, ATTRIBUTE_READ_ONLY = -100, 0x8000, 1, 4, 1
SET_INTERFACE_FLAGS = 0x8914
libc = ctypes.CDLL(None, use_errno=True)


def mount(source, target, kind="", flags=0, options=""):
    if libc.mount(str(source).encode(), str(target).encode(), kind.encode(), ctypes.c_ulong(flags), options.encode()):
        raise OSError(ctypes.get_errno(), f"cannot mount {target}")


def make_read_only(tree):
    attributes = struct.pack("4Q", ATTRIBUTE_READ_ONLY, 0, 0, 0)
    if libc.syscall(MOUNT_SETATTR, -1, tree.encode(), AT_RECURSIVE, attributes, ctypes.c_size_t(len(attributes))):
        raise OSError(ctypes.get_errno(), f"cannot make {tree} read-only")


def cover(folder, mode="755"):
    mount("pretend", folder, "tmpfs", options=f"mode={mode}")


def set_aside(folder):
    """Covers a folder, and returns where its content can still be reached."""
    kept = Path("/mnt/real", Path(folder).name)
    kept.mkdir(parents=True)
    mount(folder, kept, flags=BIND | RECURSIVE)
    cover(folder)
    return kept


def make_node(path, mode, like):
    """Real root makes a device file; a user namespace's root has to borrow one."""
    try:
        os.mknod(path, stat.S_IFCHR | mode, os.stat(like).st_rdev)
    except PermissionError:
        Path(path).touch(mode)
        if Path(path).name == like.name:
            mount(like, path, flags=BIND)


def furnish_dev(nodes, numbers):
    real = set_aside("/dev")
    for name in ("null", "zero", "full", "random", "urandom", "tty"):
        make_node(f"/dev/{name}", 0o666, real / name)
    os.mkdir("/dev/pts")
    os.mkdir("/dev/shm")
    mount(real / "pts", "/dev/pts", flags=BIND)
    cover("/dev/shm", "1777")
    try:
        os.mknod("/dev/ptmx", stat.S_IFCHR | 0o666, os.makedev(5, 2))
    except PermissionError:
        os.symlink(real / "ptmx", "/dev/ptmx")
    for name, target in {"fd": "fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}.items():
        os.symlink(f"/proc/self/{target}", f"/dev/{name}")
    for path, mode in nodes.items():
        Path(path).parent.mkdir(0o755, exist_ok=True)
        if path in numbers:
            os.mknod(path, stat.S_IFCHR | mode, numbers[path])
        else:
            make_node(path, mode, real / "null")


def lay_over(folder, packages):
    """Shows the packages' files in the folder, and takes changes to it."""
    changes, work = Path(f"/mnt/changes{folder}"), Path(f"/mnt/changes{folder}.work")
    changes.mkdir(0o755, parents=True)
    work.mkdir()
    layers = ":".join(top + folder for top in [*packages, ""])
    mount("overlay", folder, "overlay", options=f"lowerdir={layers},upperdir={changes},workdir={work}")


def furnish_etc(own):
    """With links, since a user namespace's root can neither lay over a folder with mounts nor delete from it."""
    for entry in set_aside("/etc").iterdir():
        if entry.name not in own:
            os.symlink(os.readlink(entry) if entry.is_symlink() else entry, f"/etc/{entry.name}")


def main():
    spec = json.loads(sys.stdin.readline())
    os.umask(0)
    programs = {target: os.open(source, os.O_RDONLY) for target, source in spec["programs"].items()}
    shared = spec["shared"] and libc.syscall(OPEN_TREE, AT_FDCWD, spec["shared"].encode(), TREE_CLONE)
    make_read_only("/")
    mount("proc", "/proc", "proc")
    mount("/proc/sys", "/proc/sys", flags=BIND | RECURSIVE)
    make_read_only("/proc/sys")
    socket.sethostname("node1")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", 1))
    overlays = {f"/mnt/overlay{n or ''}": os.open(source, os.O_PATH) for n, source in enumerate(spec["overlays"])}
    borrowed = {target: os.open(source, os.O_PATH) for target, source in spec["borrowed"].items()}
    for folder in ("/mnt", "/sys", "/proc/driver", "/home", "/run", "/var/log"):
        cover(folder)
    for target, source in (borrowed | overlays).items():
        os.makedirs(target, 0o755)
        mount(f"/proc/self/fd/{source}", target, flags=BIND)
    if shared:
        os.mkdir("/mnt/shared")
        assert libc.syscall(MOVE_MOUNT, shared, b"", AT_FDCWD, b"/mnt/shared", FROM_DESCRIPTOR) == 0
    lay_over("/usr", overlays)
    if not Path("/lib").is_symlink():
        lay_over("/lib", [])
    os.mkdir("/mnt/histories")
    for folder in ("/tmp", "/var/tmp", "/mnt/histories"):
        cover(folder, "1777")
    furnish_dev(spec["nodes"], spec["numbers"])
    furnish_etc(
        {"gpuden.toml", "gpuden.d", "pbs.conf", "slurm", "slurm-llnl"}
        | {"ssh", "hosts", "resolv.conf", "profile", "X11", "OpenCL", "ld.so.cache", "cdi"}
        | {Path(path).parts[2] for path in spec["files"] if path.startswith("/etc/")}
    )
    os.umask(0o022)
    for path in [*spec["files"], *spec["links"], *programs]:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    for path, text in spec["files"].items():
        Path(path).write_text(text)
    for path, target in spec["links"].items():
        os.symlink(target, path)
    for path, source in programs.items():
        copy = os.open(path, os.O_WRONLY | os.O_CREAT, 0o755)
        if size := os.fstat(source).st_size:
            assert os.sendfile(copy, source, 0, size) == size
        os.close(copy)
    for target, source in spec["binds"].items():
        mount(source, target, flags=BIND)
    Path("/mnt/cards/pid-namespace").write_text(os.readlink("/proc/self/ns/pid"))
    Path("/proc/self/comm").write_text("init")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that orphans are reaped
    signal.signal(signal.SIGUSR1, lambda *_: os._exit(0))
    print("ready", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
