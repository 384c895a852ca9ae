"""One user's submitted jobs on a pretend host."""

import re

from .host import ALICE
from .process import wait_until


def gate(name="go"):
    """A command that ends once open_gate() is called."""
    return f"until [ -e /tmp/{name} ]; do sleep 0.02; done"


def without_usage(log):
    """Its lines. Whether a short job's log says what it has used depends on how long it took."""
    return [
        line for line in log.splitlines() if not re.match("gpuden: (mean GPU load|peak host|it was never seen)", line)
    ]


class Submitter:
    def __init__(self, host, user=ALICE, **how):
        self.host = host
        self.how = {"user": user} | how

    def gpuden(self, *words, given="", **how):
        """In /tmp. Text is split into words, and a list is not."""
        argv = [word for each in words for word in (each if isinstance(each, list) else each.split())]
        return self.host.run(["env", "-C", "/tmp", "gpuden", *argv], given=given, **(self.how | how))

    def id_from(self, *words, **how):
        result = self.gpuden(*words, **how)
        assert result.returncode == 0, result.err
        assert len(result.out) == 9, result.out
        return result.out.strip()

    def submit(self, script, options="", **how):
        return self.id_from("submit", options, ["sh", "-c", script], **how)

    def sweep(self, lines, options=""):
        return self.id_from("each --detach", options, given="".join(line + "\n" for line in lines))

    def jobs(self, options=""):
        return {job["id"]: job for job in self.gpuden("jobs --json", options).json["jobs"]}

    def job(self, job):
        return self.jobs(job)[job]

    def reaches(self, job, state):
        return wait_until(lambda: (found := self.job(job))["state"] == state and found)

    def wait(self, *jobs):
        return self.gpuden("wait", *jobs).returncode

    def log(self, job):
        return self.gpuden("logs", job).out

    def open_gate(self, name="go"):
        self.host.write(f"/tmp/{name}", "")

    def lines(self, name):
        path = self.host.path(f"/tmp/{name}")
        return path.read_text().split() if path.exists() else []

    def folder(self, job):
        return self.host.path(self.job(job)["log"]).parent
