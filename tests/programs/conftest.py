"""These tests run the programs of requirements.txt, which scripts/install-programs puts into build/programs."""

from pathlib import Path

import pytest
from test_python import install_package

PROGRAMS = Path(__file__).parents[2] / "build/programs"


@pytest.fixture
def make_python_host(make_host):
    """Its python3 has those programs, the system's PyTorch, and the gpuden package."""

    def make(cards, **options):
        host = make_host(cards, borrowed=next(PROGRAMS.glob("lib/*/site-packages")), **options)
        install_package(host)
        host.write("/etc/hosts", "127.0.0.1 localhost node1\n")
        host.environment |= {"PYTHONPATH": "/mnt/python:/mnt/borrowed", "HOME": "/var/tmp"}
        return host

    return make
