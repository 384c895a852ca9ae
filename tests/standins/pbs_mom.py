"""A stand-in for OpenPBS, for Python 2.7 and 3: it runs a hook for each event in a job's life, and then the job.

pbs_mom.py HOOK JOB-AS-JSON -i EVENT-FILE

Its `pbs` module has the quirks of OpenPBS 23.06's. What PBS would log, or do to the job and the node, goes to LOG.
"""

import json
import os
import re
import sys
from argparse import Namespace

LOG = "/tmp/mom_log"
BUILT_IN = ["ncpus", "mem", "host", "select", "place"]
QUEUEJOB, EXECJOB_BEGIN, EXECJOB_LAUNCH = range(3)
REJECTED = 239  # PBS's own status, -17

job = json.loads(sys.argv[2])


def log(text):
    with open(LOG, "a") as file:
        file.write(text + "\n")


class Resources:
    """Has no get(), contains everything, gives None for what is unset, and raises for what the site never created."""

    def __init__(self, values):
        self._values = values

    def __getitem__(self, name):
        if name not in BUILT_IN + job["resources"]:
            raise AttributeError("'pbs_resource' object has no attribute " + repr(name))
        return self._values.get(name)

    def __contains__(self, name):
        return True


def chunk(entry):
    fields = entry.split(":")
    amounts = {field.split("=")[0]: int(field.split("=")[1]) for field in fields[1:]}
    return Namespace(vnode_name=fields[0], chunk_resources=Resources(amounts))


def vnode(name):
    facts = dict(job["vnodes"].get(name, {}), host=name.split("[")[0])
    return Namespace(queue=facts.get("queue"), resources_available=Resources(facts))


def raw(text):
    return text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape")


def decoded(text):
    """What is not UTF-8 is left unset, and so is what is empty."""
    try:
        return raw(text).decode("utf-8") or None
    except UnicodeDecodeError:
        return None


def as_line(text):
    """The MoM writes a value into a file, from which one line is read back."""
    return text.split("\n")[0].strip()


def accept():
    raise SystemExit


def reject(reason):
    for name, node in event.vnode_list.items():
        if node.state != "free":
            log(name + " " + node.state)
    log("rejected: " + reason)
    os._exit(REJECTED)


def as_xml(tag, word):
    escaped = word.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")
    return "<jsdl-hpcpa:" + tag + ">" + escaped + "</jsdl-hpcpa:" + tag + ">"


def run_hook(event_type, attributes):
    event.type = event_type
    for name, value in attributes.items():
        setattr(event.job, name, decoded(value))
    try:
        with open(sys.argv[1]) as hook:
            exec(hook.read(), {})
    except SystemExit:
        pass


submitted = {
    "executable": "".join(as_xml("Executable", word) for word in job["argv"][:1]),
    "argument_list": "".join(as_xml("Argument", word) for word in job["argv"][1:]),
    "Variable_List": ",".join(name + "=" + value for name, value in os.environ.items()),
    "Submit_arguments": " ".join(job["argv"]),
    "Checkpoint": "u",
    "Keep_Files": "n",
}
if job["client"] != "qsub":
    submitted.update(Variable_List="", Submit_arguments="", Checkpoint="", Keep_Files="")
on_host = dict(submitted, Submit_arguments="", argument_list=as_line(submitted["argument_list"]))
with open(sys.argv[4], "wb") as event_file:
    for name, value in on_host.items():
        event_file.write(raw("pbs.event().job." + name + "=") + raw(value) + b"\n")

chunks = [chunk(entry) for entry in re.sub("[()]", "", job["exec_vnode"]).split("+")]
event = Namespace(
    job=Namespace(
        id=os.environ["PBS_JOBID"],
        exec_vnode=Namespace(chunks=chunks),
        Resource_List=Resources({"place": job["place"]}),  # the MoM is not sent `select`
        schedselect=job["select"],
        rerun=lambda: log("rerun"),
        delete=lambda: log("deleted"),
    ),
    env=dict(os.environ),
    progname=job["argv"][0] if job["argv"] else "/bin/bash",
    argv=list(job["argv"]),
    vnode_list={each.vnode_name: Namespace(state="free") for each in chunks},
    accept=accept,
    reject=reject,
)
sys.modules["pbs"] = Namespace(
    event=lambda: event,
    server=lambda: Namespace(vnode=vnode) if job["server_is_up"] else None,
    get_local_nodename=lambda: "node1",
    logmsg=lambda level, text: log(text),
    LOG_WARNING=1,
    ND_OFFLINE="offline",
    QUEUEJOB=QUEUEJOB,
    EXECJOB_BEGIN=EXECJOB_BEGIN,
    EXECJOB_LAUNCH=EXECJOB_LAUNCH,
)
if not job["was_queued_before"]:
    run_hook(QUEUEJOB, submitted)
run_hook(EXECJOB_BEGIN, on_host)
if all(decoded(text) for text in job["argv"] + list(os.environ.values()) if text):
    event.argv = [as_line(word) for word in event.argv]
    run_hook(EXECJOB_LAUNCH, on_host)

if event.env != dict(os.environ):
    log("0100;pbs_python;Hook;pbs_python;env orig: " + repr(dict(os.environ)))
# What the hook sets is cut at its first bare comma.
for name, value in event.env.items():
    if os.environ.get(name) != value:
        os.environ[name] = re.split(r"(?<!\\),", value)[0].replace("\\,", ",")
if not job["argv"]:
    event.argv[0] = "-" + os.path.basename(event.progname)
os.execv(event.progname, event.argv)
