#!/usr/bin/python3
"""Makes a tarball, a pip wheel and a .deb from a build folder.

    packaging/package.py BUILD-FOLDER OUTPUT-FOLDER [NEWEST-GLIBC]

It fails if the binary needs any library but glibc's, or a newer glibc than the one given.
"""

import base64
import email.utils
import gzip
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SUMMARY = "gives each job on a shared machine its own GPUs, CPU threads and temp folder"
DESCRIPTION = """Jobs of different users get different GPUs, or a place in a fair queue. Under
a batch scheduler, each job is kept to what it was given. When a GPU job
cannot run, gpuden says why. It is one binary, without a daemon."""
MAINTAINER = os.environ.get("DEB_MAINTAINER", "The gpuden authors <gpuden@packages.invalid>")
GLIBC_LIBRARIES = r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux.*"


@dataclass
class Release:
    prefix: Path  # where it is installed
    version: str
    glibc: tuple[int, int]


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, env=os.environ | {"LC_ALL": "C"})


def needed_glibc(binary: Path) -> tuple[int, int]:
    listing = output_of("readelf", "--wide", "--dynamic", "--version-info", binary)
    if re.search(r"\(R(UN)?PATH\)", listing):
        sys.exit(f"{binary.name} has a library search path of its own")
    for library in re.findall(r"Shared library: \[(.*)\]", listing):
        if not re.fullmatch(GLIBC_LIBRARIES, library):
            sys.exit(f"{binary.name} needs {library}, which is not part of glibc")
    return max((int(major), int(minor)) for major, minor in re.findall(r"GLIBC_(\d+)\.(\d+)", listing))


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def make_tarball(release: Release, output: Path) -> None:
    def as_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return entry

    name = f"gpuden-{release.version}-linux-{platform.machine()}"
    with tarfile.open(output / f"{name}.tar.gz", "w:gz") as archive:
        archive.add(release.prefix, name, filter=as_root)


def make_wheel(release: Release, output: Path) -> None:
    name = f"gpuden-{release.version}"
    platforms = [f"manylinux_{release.glibc[0]}_{release.glibc[1]}"]
    if release.glibc <= (2, 17):
        platforms = ["manylinux_2_17", "manylinux2014"]  # pip before 20.3 knows only the second
    tags = [f"{tag}_{platform.machine()}" for tag in platforms]
    members = {f"{name}.data/scripts/gpuden": (release.prefix / "bin/gpuden").read_bytes()}
    for path in files_in(release.prefix / "share"):
        members[f"{name}.data/data/{path.relative_to(release.prefix)}"] = path.read_bytes()
    members[f"{name}.dist-info/METADATA"] = (
        f"Metadata-Version: 2.1\nName: gpuden\nVersion: {release.version}\nSummary: gpuden {SUMMARY}\n"
        f"License: MIT\n\n{DESCRIPTION}\n"
    ).encode()
    members[f"{name}.dist-info/WHEEL"] = (
        "Wheel-Version: 1.0\nGenerator: gpuden\nRoot-Is-Purelib: false\n"
        + "".join(f"Tag: py3-none-{tag}\n" for tag in tags)
    ).encode()
    record = f"{name}.dist-info/RECORD"
    rows = []
    for member, content in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        rows.append(f"{member},sha256={digest},{len(content)}\n")
    members[record] = ("".join(rows) + f"{record},,\n").encode()
    with zipfile.ZipFile(output / f"{name}-py3-none-{'.'.join(tags)}.whl", "w") as wheel:
        for member, content in members.items():
            entry = zipfile.ZipInfo(member)
            entry.external_attr = (0o100755 if "/scripts/" in member else 0o100644) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)


def compress(path: Path) -> None:
    Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    path.unlink()


def make_deb(release: Release, output: Path, root: Path) -> None:
    share = shutil.copytree(release.prefix, root / "usr") / "share"
    docs = share / "doc/gpuden"
    (share / "zsh/site-functions").rename(share / "zsh/vendor-completions")
    (docs / "copyright").write_text((docs / "LICENSE").read_text() + "\n" + (docs / "NOTICE").read_text())
    for name in ("LICENSE", "NOTICE"):
        (docs / name).unlink()
    (docs / "changelog").write_text(
        f"gpuden ({release.version}) unstable; urgency=medium\n\n  * Version {release.version}.\n\n"
        f" -- {MAINTAINER}  {email.utils.formatdate(localtime=True)}\n"
    )
    for path in (docs / "changelog", share / "man/man1/gpuden.1"):
        compress(path)

    files = files_in(root)
    control = shutil.copytree(HERE / "deb", root / "DEBIAN")
    for path in (control, *control.iterdir()):
        path.chmod(0o755)
    sums = (f"{hashlib.md5(path.read_bytes()).hexdigest()}  {path.relative_to(root)}\n" for path in files)
    (control / "md5sums").write_text("".join(sums))
    fields = {
        "Package": "gpuden",
        "Version": release.version,
        "Architecture": output_of("dpkg", "--print-architecture").strip(),
        "Maintainer": MAINTAINER,
        "Installed-Size": sum(path.stat().st_size for path in files) // 1024,
        "Depends": f"libc6 (>= {release.glibc[0]}.{release.glibc[1]})",
        "Section": "utils",
        "Priority": "optional",
        "Description": "GPU leases and queue for a shared machine\n " + DESCRIPTION.replace("\n", "\n "),
    }
    (control / "control").write_text("".join(f"{key}: {value}\n" for key, value in fields.items()))
    output_of("dpkg-deb", "--root-owner-group", "-Zxz", "--build", root, output)


def main(build: str, output_name: str, newest_glibc: str | None = None) -> None:
    os.umask(0o022)
    output = Path(output_name)
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch, "prefix")
        output_of("cmake", "--install", build, "--strip", "--prefix", prefix)
        binary = prefix / "bin/gpuden"
        release = Release(prefix, output_of(binary, "--version").split()[1], needed_glibc(binary))
        if newest_glibc and release.glibc > tuple(map(int, newest_glibc.split("."))):
            sys.exit(f"gpuden needs glibc {release.glibc[0]}.{release.glibc[1]}, which is newer than {newest_glibc}")
        output.mkdir(parents=True, exist_ok=True)
        make_tarball(release, output)
        make_wheel(release, output)
        if shutil.which("dpkg-deb"):
            make_deb(release, output, Path(scratch, "deb"))
        else:
            print("There is no dpkg-deb here, and so no .deb.", file=sys.stderr)
    print(*files_in(output), sep="\n")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
