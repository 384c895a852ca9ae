import re
import shutil
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def test_the_include_check_notices_a_folder_that_reaches_down(tmp_path):
    def check():
        return subprocess.run([CHECKOUT / "scripts/check-includes", tmp_path], capture_output=True, text=True)

    for folder in ("src", "docs"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder)
    assert check().returncode == 0
    (tmp_path / "src/plan/stray.cpp").write_text('#include "ledger/queue.hpp"\n')
    assert check().returncode == 1 and "src/plan/stray.cpp:1" in check().stdout


def test_the_binary_needs_only_the_c_library(build):
    listing = subprocess.run(["readelf", "-d", build / "gpuden"], capture_output=True, text=True, check=True).stdout
    needed = set(re.findall(r"NEEDED.*\[(.*?)\.so", listing))
    for_sanitizers = {"libstdc++", "libm", "libgcc_s"} if build.name == "sanitize" else set()
    assert "libc" in needed
    assert {name for name in needed if not name.startswith("ld-")} <= {"libc", "libdl", "librt"} | for_sanitizers
