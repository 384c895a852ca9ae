class Error(Exception):
    """gpuden could not do what was asked."""


class Busy(Error):
    """The GPUs did not come free within `wait`."""


class Impossible(Error):
    """No wait would help: this host, or the job around this process, lacks such GPUs or does not allow it."""


class UsageError(Error, ValueError):
    """An argument is wrong, or does not go with another."""


class BadCommand(Error):
    """The command to submit was not found, or cannot be run."""


class CudaStarted(Error):
    """CUDA or ROCm has chosen this process's GPUs already, and will not read a new mask."""
