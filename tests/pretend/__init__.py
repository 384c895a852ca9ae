"""A pretend GPU host at the real paths, in private mount, network and PID namespaces.

host = PretendHost(build, [Card(), Card(model="Tesla V100", display=1)])
host.run("gpuden run which-gpus", user=BOB).gpus  # the GPUs that the job ended up with
"""

from .cards import Card
from .host import ALICE, BOB, CAROL, ROOT, USERS, Host, PretendHost, namespaces_work
from .others import Amd, Intel
from .process import PATIENCE, Process, wait_until
from .submitter import Submitter, gate, without_usage

__all__ = [
    "ALICE",
    "BOB",
    "CAROL",
    "PATIENCE",
    "ROOT",
    "USERS",
    "Amd",
    "Card",
    "Host",
    "Intel",
    "PretendHost",
    "Process",
    "Submitter",
    "gate",
    "namespaces_work",
    "wait_until",
    "without_usage",
]
