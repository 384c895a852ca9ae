"""Starts a pretend host, and runs programs on it as one of its users."""

import contextlib
import functools
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from . import nvidia
from .cards import describe, place
from .others import describe_others
from .process import Process, wait_until

ROOT = 0
USERS = range(2001, 2009)  # named user1 to user8
ALICE, BOB, CAROL = USERS[:3]
IS_ROOT = os.geteuid() == 0
UNSHARE = ["unshare", "--mount", "--net", "--uts"] + ([] if IS_ROOT else ["--map-root-user"])
STANDINS = ("which-gpus", "refuse", "libcuda.so.1", "libtripwire.so")
SCRIPTS = ("other-gpus", "old-profiler", "opencl-sum")
# The leak check needs ptrace and spare descriptors, which several tests take away.
# Guarding globals and remembering who allocated would take half of each start. The unit tests do both.
SANITIZERS = {"ASAN_OPTIONS": "detect_leaks=0:handle_segv=0:handle_abort=0:report_globals=0:malloc_context_size=0"}


@functools.cache
def namespaces_work():
    return subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "x", "/mnt"], capture_output=True).returncode == 0


class Host:
    """This machine as it is, for tests that need no GPU."""

    def __init__(self, build):
        self.environment = {"PATH": f"{build}:/usr/bin:/bin"} | SANITIZERS
        self.processes = []
        self.state = tempfile.TemporaryDirectory()

    def enter(self, user):
        return []

    def path(self, path):
        return Path(path)

    def state_folder(self, user):
        return self.state.name

    def start(self, command, user=ALICE, env=None, **options):
        argv = shlex.split(command) if isinstance(command, str) else command
        env = self.environment | {"XDG_STATE_HOME": self.state_folder(user)} | (env or {})
        process = Process([*self.enter(user), *map(str, argv)], env=env, **options)
        self.processes.append(process)
        return process

    def run(self, command, given="", **options):
        return self.start(command, **options).finish(given)

    def sh(self, script, **options):
        return self.run(["sh", "-c", script], **options)

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.__exit__(None, None, None)
        self.state.cleanup()


class PretendHost(Host):
    """nvml: "works", "absent", "hangs", "crashes" or "mismatched". driver: the one that holds the cards, if any.

    overlay: a folder of unpacked packages, whose usr is laid over /usr.
    cpus: how many, or None for this machine's real topology.
    others: AMD's and Intel's GPUs. borrowed: a folder of this machine, to appear as /mnt/borrowed.
    real: one of nvidia.RELEASES, for NVIDIA's own libraries in place of the stand-ins.
    """

    def __init__(
        self, build, cards, nvml="works", driver="nvidia", cpus=64, overlay="", others=(), borrowed="", real=""
    ):
        super().__init__(build)
        self.cards = cards
        self.environment |= {"PATH": "/mnt/bin:/usr/bin:/bin:/usr/sbin", "LD_LIBRARY_PATH": "/mnt/bin", "HOME": "/home"}
        place(cards)
        files, links, nodes = describe(cards, driver)
        other_files, other_nodes = describe_others(others)
        nodes |= other_nodes
        files |= other_files | {
            "/mnt/cards/nvml": nvml,
            "/mnt/cards/asked": "",
            "/mnt/cards/started": "",
            "/mnt/cards/contexts": "",
            "/etc/group": Path("/etc/group").read_text() + "".join(f"user{uid - 2000}:x:{uid}:\n" for uid in USERS),
            "/etc/passwd": Path("/etc/passwd").read_text()
            + "".join(f"user{uid - 2000}:x:{uid}:{uid}::/home:/bin/sh\n" for uid in USERS),
        }
        programs = {f"/mnt/bin/{name}": f"{build}/standins/{name}" for name in STANDINS}
        for name in SCRIPTS:
            programs[f"/mnt/bin/{name}"] = str(Path(__file__).parents[1] / f"standins/{name.replace('-', '_')}.py")
        # An empty file also keeps a real NVML from being found.
        nvml_source = "/dev/null" if nvml == "absent" else f"{build}/standins/libnvidia-ml.so.1"
        programs |= {"/mnt/bin/gpuden": f"{build}/gpuden", "/mnt/bin/libnvidia-ml.so.1": nvml_source}
        spec = {"files": files, "links": links, "nodes": nodes, "programs": programs}
        spec |= {"overlays": [str(overlay)] if overlay else [], "numbers": {}, "binds": {}}
        spec |= {"borrowed": {"/mnt/borrowed": str(borrowed)} if borrowed else {}}
        if real:
            assert cpus is not None, "the libraries' files would go into this machine's own /sys"
            del programs["/mnt/bin/libcuda.so.1"], programs["/mnt/bin/libnvidia-ml.so.1"]
            programs["/mnt/bin/libkernel.so"] = f"{build}/standins/libkernel.so"
            files |= nvidia.driver_files(real)
            spec["overlays"].append(str(nvidia.UNPACKED / real))
            spec["numbers"] = {path: nvidia.device_number(path) for path in nodes if path.startswith("/dev/nvidia")}
            spec["binds"] = {"/proc/devices": "/mnt/devices"}
        if cpus is None:
            spec["borrowed"]["/sys/devices/system"] = "/sys/devices/system"
        else:
            files["/sys/devices/system/cpu/online"] = f"0-{cpus - 1}\n"

        self.holder = Process([*UNSHARE, sys.executable, "-IS", Path(__file__).with_name("furnish.py")], stderr=None)
        self.holder.stdin.write(json.dumps(spec).encode() + b"\n")
        assert self.holder.line() == "ready"
        for name in ("asked", "started", "contexts"):
            self.path(f"/mnt/cards/{name}").chmod(0o666)

    def enter(self, user):
        argv = ["nsenter", f"--target={self.holder.pid}", "--mount", "--net", "--uts"]
        if not IS_ROOT:  # then all its users are one to the kernel
            argv += ["--user", "--preserve-credentials"]
            return argv + (["unshare", f"--map-user={user}", f"--map-group={user}"] if user != ROOT else [])
        return argv + (["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"] if user != ROOT else [])

    def path(self, path):
        return Path(f"/proc/{self.holder.pid}/root{path}")

    def state_folder(self, user):
        return f"/mnt/histories/{user}"

    def write(self, path, content, mode=0o644):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        assert not self.path(path).is_symlink(), "that would be the real machine's file"
        self.path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
        self.path(path).chmod(mode)

    def install_released(self, binary):
        self.released = "/mnt/released/gpuden"
        self.write(self.released, binary.read_bytes(), 0o755)

    def change(self, index, **facts):
        """Changes what the stand-in libraries say about a card."""
        for name, value in facts.items():
            self.write(f"/mnt/cards/{index}/{name}", str(value))

    def hook(self, scheduler):
        """Has gpuden write its hook, and returns the path."""
        if not (found := list(self.path("/mnt").glob(f"gpuden-{scheduler}-hook*"))):
            assert self.sh(f"cd /mnt && gpuden site hook {scheduler}", user=ROOT).returncode == 0
            return self.hook(scheduler)
        return f"/mnt/{found[0].name}"

    def hold(self, options="", **how):
        """Starts a job that keeps its GPUs until finish()."""
        return self.start(f"gpuden run {options} -- which-gpus --hold", **how)

    def running(self, options="", **how):
        job = self.hold(options, **how)
        job.got = job.started()
        return job

    def queued(self, options="", **how):
        job = self.hold(options, **how)
        job.told = job.says("waiting for")
        return job

    def gpus(self, options="", **how):
        return self.run(f"gpuden run {options} -- which-gpus", **how).gpus

    def status(self, **how):
        return self.run("gpuden status --json", **how).json

    def states(self, **how):
        return [gpu["state"] for gpu in self.status(**how)["gpus"]]

    def names(self):
        """Every socket name of the ledger, without asking gpuden."""
        lines = Path(f"/proc/{self.holder.pid}/net/unix").read_text(errors="replace").splitlines()
        return {line.partition("@")[2] for line in lines if "@gpuden/" in line}

    def residents(self):
        """The processes in this host's network namespace, all of which descend from ones that we started."""
        ours = os.readlink(f"/proc/{self.holder.pid}/ns/net")
        assert ours != os.readlink("/proc/self/ns/net")
        found = []
        for link in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(link / "ns/net") == ours and int(link.name) != self.holder.pid:
                    found.append(int(link.name))
        return found

    def close(self):
        def all_ended():
            residents = self.residents()
            for pid in residents:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not residents

        wait_until(all_ended)
        super().close()
        self.holder.finish()
