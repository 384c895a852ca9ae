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
import uuid
from pathlib import Path

from . import nvidia
from .cards import describe, place
from .others import describe_others
from .process import Process, children, descendants, pid_inside, state, wait_until

ROOT = 0
USERS = range(2001, 2009)  # named user1 to user8
ALICE, BOB, CAROL = USERS[:3]
IS_ROOT = os.geteuid() == 0
UNSHARE = ["unshare", "--mount", "--net", "--uts", "--ipc", "--pid", "--kill-child"]
UNSHARE += [] if IS_ROOT else ["--map-root-user"]
STANDINS = ("which-gpus", "refuse", "libcuda.so.1", "libtripwire.so", "libown-machine.so")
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

    def spawn(self, argv, user, **options):
        return Process(argv, **options)

    def inside(self, pid):
        """The pid by which this host's programs know a process. Tests know each by this machine's."""
        return pid

    def outside(self, pid):
        """The other way round, for a pid that a program has printed."""
        return int(pid)

    def path(self, path):
        return Path(path)

    def state_folder(self, user):
        return self.state.name

    def start(self, command, user=ALICE, env=None, **options):
        argv = shlex.split(command) if isinstance(command, str) else command
        env = self.environment | {"XDG_STATE_HOME": self.state_folder(user)} | (env or {})
        process = self.spawn([*map(str, argv)], user, env=env, **options)
        self.processes.append(process)
        return process

    def run(self, command, given="", **options):
        return self.start(command, **options).finish(given)

    def sh(self, script, **options):
        return self.run(["sh", "-c", script], **options)

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.__exit__(None, None, None)
        self.state.cleanup()


class PretendHost(Host):
    """nvml: "works", "absent", "hangs", "crashes" or "mismatched". driver: the one that holds the cards, if any.

    overlay: a folder of unpacked packages, whose usr is laid over /usr.
    cpus: how many, or None for this machine's real topology.
    others: AMD's and Intel's GPUs. borrowed: a folder of this machine, to be read as /mnt/borrowed.
    shared: a test's own temp folder, which the host may write to as /mnt/shared.
    real: one of nvidia.RELEASES, for NVIDIA's own libraries in place of the stand-ins.
    """

    def __init__(
        self,
        build,
        cards,
        nvml="works",
        driver="nvidia",
        cpus=64,
        overlay="",
        others=(),
        borrowed="",
        shared="",
        real="",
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
            "/etc/ld.so.preload": "/mnt/bin/libown-machine.so\n" + ("/mnt/bin/libkernel.so\n" if real else ""),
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
        spec |= {"borrowed": {"/mnt/borrowed": str(borrowed)} if borrowed else {}, "shared": str(shared)}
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
        (self.init,) = children(self.holder.pid)
        for name in ("asked", "started", "contexts"):
            self.path(f"/mnt/cards/{name}").chmod(0o666)

    def spawn(self, argv, user, groups=(), **options):
        entry = ["nsenter", f"--target={self.init}", "--mount", "--net", "--uts", "--ipc"]
        if not IS_ROOT:  # then all its users are one to the kernel
            becoming = ["unshare", f"--map-user={user}", f"--map-group={user}"]
        else:
            becoming = ["setpriv", f"--reuid={user}", f"--regid={user}"]
            becoming.append(f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups")
        return Process([*entry, *(becoming if user != ROOT else []), *argv], beside=self.init, **options)

    def inside(self, pid):
        return pid_inside(pid)

    def outside(self, pid):
        """None for one that has gone."""
        for resident in self.residents():
            with contextlib.suppress(OSError):
                if pid_inside(resident) == int(pid):
                    return resident
        return None

    def path(self, path):
        """Links on the way are followed inside the host. The kernel would follow them to the real machine's files."""
        root = Path(f"/proc/{self.init}/root")
        folder, rest = root, list(Path(path).parts[1:])
        while len(rest) > 1:
            step = folder / rest.pop(0)
            if not step.is_symlink():
                folder = step
                continue
            target = step.readlink()
            if target.is_absolute():
                folder, target = root, target.relative_to("/")
            rest[:0] = target.parts
        return folder.joinpath(*rest)

    def state_folder(self, user):
        return f"/mnt/histories/{user}"

    def write(self, path, content, mode=0o644):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        if self.path(path).is_symlink():
            self.path(path).unlink()
        self.path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
        self.path(path).chmod(mode)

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
        lines = Path(f"/proc/{self.init}/net/unix").read_text(errors="replace").splitlines()
        return {line.partition("@")[2] for line in lines if "@gpuden/" in line}

    def residents(self):
        """The host's processes, all of which descend from ones that we started."""
        found = [process.pid for process in self.processes if process.returncode is None]
        for pid in [self.init, *found]:
            found += descendants(pid)
        return [pid for pid in found if state(pid)]

    def signal_all(self, number):
        for pid in self.residents():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def reboot(self, first_signal=signal.SIGKILL):
        """Every process ends, and the boot has another id."""
        for sent in (signal.SIGSTOP, first_signal, signal.SIGCONT):
            self.signal_all(sent)
        # A process that shows as dead may have threads that are still ending.
        wait_until(lambda: not self.residents() and not self.names())
        boot = uuid.uuid4()
        self.write(f"/mnt/{boot}", f"{boot}\n")
        assert self.run(f"mount --bind /mnt/{boot} /proc/sys/kernel/random/boot_id", user=ROOT).returncode == 0

    def close(self):
        if self.holder.returncode is not None:
            return
        os.kill(self.init, signal.SIGUSR1)  # it exits, and the kernel then kills all the others
        super().close()
        self.holder.finish()
