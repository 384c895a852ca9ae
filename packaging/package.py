#!/usr/bin/python3
"""Makes a tarball, a pip wheel and a .deb from a build folder.

    packaging/package.py BUILD-FOLDER OUTPUT-FOLDER [NEWEST-GLIBC]

It fails if the binary needs any library but glibc's, or a newer glibc than the one given.
"""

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
import venv
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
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
    return sorted(path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())


def make_tarball(release: Release, output: Path) -> None:
    def as_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return entry

    name = f"gpuden-{release.version}-linux-{platform.machine()}"
    with tarfile.open(output / f"{name}.tar.gz", "w:gz") as archive:
        archive.add(release.prefix, name, filter=as_root)


def make_wheel(release: Release, output: Path) -> None:
    """By the back end that `pip install` uses, which is given the installed files in place of a second build."""
    platforms = [f"manylinux_{release.glibc[0]}_{release.glibc[1]}"]
    if release.glibc <= (2, 17):
        platforms = ["manylinux_2_17", "manylinux2014"]  # pip before 20.3 knows only the second
    places = {"bin/gpuden": "${SKBUILD_SCRIPTS_DIR}/gpuden", "share": "${SKBUILD_DATA_DIR}/share"}
    settings = {
        "SKBUILD_WHEEL_CMAKE": "false",
        "SKBUILD_WHEEL_PLATLIB": "true",
        "SKBUILD_WHEEL_TAGS": ";".join(f"py3-none-{each}_{platform.machine()}" for each in platforms),
        "SKBUILD_WHEEL_FORCE_INCLUDE": ";".join(f"{release.prefix / path}={place}" for path, place in places.items()),
    }
    with tempfile.TemporaryDirectory() as tools:
        venv.create(tools, with_pip=True)
        command = [f"{tools}/bin/pip", "wheel", "--quiet", "--disable-pip-version-check", "--wheel-dir", str(output)]
        subprocess.run([*command, HERE.parent], env=os.environ | settings, check=True)


def compress(path: Path) -> None:
    Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    path.unlink()


def make_deb(release: Release, output: Path, root: Path) -> None:
    share = shutil.copytree(release.prefix, root / "usr", symlinks=True) / "share"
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
        glibc = max(needed_glibc(binary), needed_glibc(prefix / "libexec/gpuden/gpuden-guard"))
        release = Release(prefix, output_of(binary, "--version").split()[1], glibc)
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
