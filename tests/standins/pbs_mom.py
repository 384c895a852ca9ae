"""A stand-in for OpenPBS's MoM: it runs an execjob_launch hook, and then the job, with the module's known quirks.

pbs_mom.py HOOK JOB-AS-JSON
"""

import json
import os
import re
import sys
from types import SimpleNamespace as Object

job = json.loads(sys.argv[2])


class Resources:
    """Has no get(), contains everything, and gives None for what is unset."""

    def __init__(self, values):
        self._values = values

    def __getitem__(self, name):
        return self._values.get(name)

    def __contains__(self, name):
        return True


def chunk(entry):
    name, *amounts = entry.split(":")
    return Object(vnode_name=name, chunk_resources=Resources({a.split("=")[0]: int(a.split("=")[1]) for a in amounts}))


def vnode(name):
    return Object(resources_available=Resources({"host": name.split("[")[0]} | job["vnodes"].get(name, {})))


def accept():
    raise SystemExit


chunks = [chunk(entry) for entry in re.sub("[()]", "", job["exec_vnode"]).split("+")]
event = Object(
    job=Object(
        id=os.environ["PBS_JOBID"], exec_vnode=Object(chunks=chunks), Resource_List=Resources({"select": job["select"]})
    ),
    env=dict(os.environ),
    progname=job["argv"][0] if job["argv"] else "/bin/bash",
    argv=job["argv"],
    accept=accept,
)
sys.modules["pbs"] = Object(
    event=lambda: event,
    server=lambda: Object(vnode=vnode) if job["server_is_up"] else None,
    get_local_nodename=lambda: "node1",
    logmsg=lambda level, text: None,
    LOG_WARNING=1,
)
try:
    with open(sys.argv[1]) as hook:
        exec(hook.read(), {})
except SystemExit:
    pass

# What the hook sets is cut at its first bare comma.
for name, value in event.env.items():
    if os.environ.get(name) != value:
        os.environ[name] = re.split(r"(?<!\\),", value)[0].replace("\\,", ",")
if not job["argv"]:
    event.argv[0] = "-" + os.path.basename(event.progname)
os.execv(event.progname, event.argv)
