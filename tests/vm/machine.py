"""A virtual machine with real systemd, logind, sshd and cron, whose GPUs are pretended."""

import io
import itertools
import json
import shlex
import subprocess
import tarfile
import tempfile
from pathlib import Path

from pretend import ALICE, ROOT, Amd, Card, PretendHost, wait_until
from pretend.cards import describe, place
from pretend.others import describe_others

CHECKOUT = Path(__file__).parents[2]
QEMU = """qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 2G -display none -serial file:/tmp/console
    -kernel /mnt/borrowed/kernel -initrd /mnt/borrowed/initrd
    -append 'root=/dev/vda rw console=ttyS0 quiet mitigations=off'
    -drive file=/mnt/borrowed/disk,format=raw,if=virtio,snapshot=on
    -nic user,model=virtio,restrict=on,hostfwd=tcp:127.0.0.1:22-:22"""
SSH = """ssh -F none -i /mnt/borrowed/key -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null -oLogLevel=ERROR
    -oConnectTimeout=20 -oServerAliveInterval=10 -oKexAlgorithms=curve25519-sha256"""
UNIT = """[Unit]
DefaultDependencies=no
After=systemd-udev-trigger.service
Before=sysinit.target
[Service]
Type=oneshot
ExecStart=/bin/sh /pretend/furnish
"""
# Each GPU's device file is an unused terminal, so that it has a number of its own and can be opened.
FURNISH = """
cp -a /sys/class /run/class 2>/dev/null
mount --bind /run/class /sys/class
mount -t tmpfs -o mode=755 pretend /sys/bus/pci
mount -t tmpfs -o mode=755 pretend /proc/driver
cp -r /pretend/proc/driver /proc; cp -r /pretend/sys/class /sys; cp -r /pretend/sys/bus /sys; mkdir -p /dev/dri
"""


def pack(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, text in files.items():
            content = text if isinstance(text, bytes) else text.encode()
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.size, entry.mode = len(content), 0o755 if "/bin/" in path else 0o644
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def describe_machine(build):
    """GPUs 0 to 3 are NVIDIA's, of which 3 has a display. GPU 4 is AMD's."""
    cards = [Card(), Card(), Card(), Card(display=1)]
    place(cards)
    files, _, nodes = describe(cards, "nvidia")
    other_files, other_nodes = describe_others([Amd("amd", "0000:c1:00.0", 128, unique_id=0xABC)])
    files = {
        (path if path.startswith("/mnt") else f"/pretend{path}"): text for path, text in (files | other_files).items()
    }
    making = (f"mknod -m 666 {path} c 4 {minor}\n" for path, minor in zip(nodes | other_nodes, itertools.count(20)))
    files |= {"/pretend/furnish": FURNISH + "".join(making), "/mnt/cards/nvml": "works"}
    files["/etc/systemd/system/pretend.service"] = UNIT
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        files[f"/usr/lib/{name}"] = (build / "standins" / name).read_bytes()
    files["/usr/local/bin/which-gpus"] = (build / "standins/which-gpus").read_bytes()
    files["/usr/local/bin/forge"] = Path(__file__).with_name("forge.py").read_bytes()
    files["/usr/local/bin/opens"] = Path(__file__).with_name("opens.py").read_bytes()
    for file in (CHECKOUT / "python/gpuden").glob("*.py"):
        files[f"/usr/lib/python3/dist-packages/gpuden/{file.name}"] = file.read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([CHECKOUT / "packaging/package.py", build, folder], check=True, capture_output=True)
        files["/root/gpuden.deb"] = next(Path(folder).glob("*.deb")).read_bytes()
    return files


class Machine:
    """It runs in a pretend host's network namespace, and has gpuden's .deb installed."""

    def __init__(self, build):
        self.outer = PretendHost(build, [], borrowed=CHECKOUT / "build/vm")
        self.outer.start(QEMU, user=ROOT, stderr=None)
        files = describe_machine(build)
        self.await_boot()
        self.put(files)
        self.admin("systemctl add-wants sysinit.target pretend; systemctl start pretend; dpkg -i /root/gpuden.deb")

    def await_boot(self, other_than=""):
        for _ in range(60):
            boot = self.sh(
                "systemctl is-system-running --wait >/dev/null; cat /proc/sys/kernel/random/boot_id", ROOT, True
            )
            if boot.returncode == 0 and boot.out != other_than:
                return
            self.outer.run("sleep 2")
        raise AssertionError(self.outer.path("/tmp/console").read_text(errors="replace"))

    def reboot(self, command="systemctl reboot"):
        before = self.admin("cat /proc/sys/kernel/random/boot_id")
        self.sh(f"systemd-run --quiet --on-active=1 --timer-property=AccuracySec=1ms sh -c '{command}'", ROOT)
        self.outer.sh("for each in /tmp/ssh-*; do ssh -F none -S $each -O exit host; done", user=ROOT)
        self.await_boot(other_than=before)

    def start(self, script, user=ALICE, own_login=False):
        """Unless it has its own, a user's commands share one login session."""
        name = "root" if user == ROOT else f"user{user - 2000}"
        sharing = [] if own_login else ["-oControlMaster=auto", "-oControlPersist=yes", "-oControlPath=/tmp/ssh-%r"]
        return self.outer.start([*shlex.split(SSH), *sharing, f"{name}@127.0.0.1", script], user=ROOT)

    def sh(self, script, user=ALICE, own_login=False):
        return self.start(script, user, own_login).finish()

    def do(self, script, user=ALICE):
        result = self.sh("set -e; " + script, user)
        assert result.returncode == 0, result.out + result.err
        return result.out

    def admin(self, script):
        return self.do(script, ROOT)

    def put(self, files):
        unpacking = self.start("tar -xmC / --keep-directory-symlink", ROOT)
        unpacking.communicate(pack(files))
        assert unpacking.returncode == 0

    def until(self, condition, user=ROOT):
        wait_until(lambda: self.sh(condition, user).returncode == 0)

    def opens(self, prefix="", user=ALICE):
        return json.loads(self.do(f"{prefix} opens", user))

    def running(self, options="", user=ALICE):
        job = self.start(f"gpuden run {options} opens --hold", user)
        job.got = job.started()
        return job

    def close(self):
        self.outer.close()
