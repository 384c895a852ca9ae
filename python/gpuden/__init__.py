"""Leases GPUs for this process, submits jobs, and reads the host's status, by way of the gpuden program."""

from ._errors import BadCommand, Busy, CudaStarted, Error, Impossible, UsageError
from ._lease import Lease, lease
from ._status import Gpu, Job, Status, status
from ._submit import Progress, Submitted, submit

__all__ = [
    "BadCommand",
    "Busy",
    "CudaStarted",
    "Error",
    "Gpu",
    "Impossible",
    "Job",
    "Lease",
    "Progress",
    "Status",
    "Submitted",
    "UsageError",
    "lease",
    "status",
    "submit",
]
