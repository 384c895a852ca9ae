#pragma once

#include <string_view>

// The hooks decide nothing, so that an installed one keeps working with every later gpuden.
namespace gpuden::site {

constexpr std::string_view kShellHook = R"(#!/bin/bash -p
# @SIGNATURE@
# With -p, bash reads no start-up file of the job's, and unlike sh it passes exported functions on.
exec '@GPUDEN@' site exec @SCHEDULER@ -- "$@"
)";

constexpr std::string_view kPbsHook = R"py(# @SIGNATURE@
# For Python 2.7 and 3. At a launch it tells gpuden the job's vnodes, and starts the job through it. Before that, it
# refuses the jobs that PBS would alter on their way through any launch hook, or start without one.
import os
import re

import pbs

GPUDEN = "@GPUDEN@"
REFUSAL = "gpuden: PBS cannot start this job as it was given, since %s"


def short(host):
    return str(host).split("[")[0].split(".")[0].lower()


def text(value):
    return "" if value is None else "".join(str(value).split())


def resource(resources, name):
    try:
        return text(resources[name])
    except Exception:  # reading one that the site has not created raises
        return ""


def describe(job):
    here = short(pbs.get_local_nodename())
    yield "select=" + text(job.schedselect)
    yield "place=" + resource(job.Resource_List, "place")
    yield "assigns=%d" % any(resource(chunk.chunk_resources, "ngpus") for chunk in job.exec_vnode.chunks)
    for chunk in job.exec_vnode.chunks:
        vnode = pbs.server().vnode(chunk.vnode_name)
        given, offered = chunk.chunk_resources, vnode.resources_available
        if here in (short(chunk.vnode_name), short(resource(offered, "host"))):
            counts = [resource(given, "ncpus"), resource(given, "ngpus"), resource(offered, "ngpus")]
            yield "vnode=" + ":".join(counts + [text(getattr(vnode, "queue", None)), resource(offered, "gpu_id")])


def start_through_gpuden(event):
    try:
        words = list(describe(event.job))
    except Exception as error:  # rejecting would end the job without a word to its owner
        pbs.logmsg(pbs.LOG_WARNING, "gpuden: cannot read the vnodes: %s" % error)
        words = ["?"]
    # Not in event.env: once a hook changes that, PBS writes all of it to a log that every user can read.
    report = "GPUDEN_PBS_JOB=" + " ".join([str(event.job.id)] + words)
    event.argv = ["env", report, GPUDEN, "site", "exec", "pbs", "--", event.progname] + list(event.argv)[1:]
    event.progname = "/usr/bin/env"


def take_host_offline(event):
    """Else it would go on taking jobs, and fail each one."""
    reason = "gpuden: this host has GPUs, but no %s; install it, then run pbsnodes -r -C '' HOST" % GPUDEN
    for name in event.vnode_list.keys():
        if short(name) == short(pbs.get_local_nodename()):
            event.vnode_list[name].state = pbs.ND_OFFLINE
            event.vnode_list[name].comment = reason
    event.job.rerun()
    event.reject(reason)


def is_altered(word):
    """PBS passes a launch hook each word as a line, which it trims, and in which three quotes start a long text."""
    return "\n" in word or word != word.strip(" \t\r\f\v") or word.startswith('"""') or word.endswith('"""')


def find_alteration(job):
    listed = str(job.argument_list or "")
    escaped = re.findall("(?s)<jsdl-hpcpa:Argument>(.*?)</jsdl-hpcpa:Argument>", listed)
    words = [str(job.executable or "")] + [word.replace("&quot;", '"') for word in escaped]
    is_cut_short = len(escaped) < listed.count("<jsdl-hpcpa:Argument>")
    if is_cut_short or any(is_altered(word) for word in words):
        return "an argument has a line break, or blanks or three quotes at an end; put the command into a script"
    if re.search(r'(\\?"){3}\n', str(job.Variable_List)):
        return "a line of a variable ends in three quotes; set it in the job's script"
    return None


def find_lost_text(job):
    """What is not UTF-8 shows as unset, so the loss shows only in what qsub always sets."""
    is_from_qsub = job.Checkpoint is not None and job.Keep_Files is not None
    has_command = job.executable is not None or job.argument_list is not None
    if is_from_qsub and job.Variable_List is None:
        return "a variable, or the name of the working folder, is not UTF-8 text; rename it, or leave it out"
    if is_from_qsub and has_command and job.Submit_arguments is None:
        return "its command is not UTF-8 text; put the command into a script"
    return None


def find_raw_bytes():
    """On a host, the file that PBS has made the event from has every byte. Python 2 takes any."""
    with open("/proc/self/cmdline") as file:
        words = file.read().split("\0")
    with open(words[words.index("-i") + 1], "rb") as file:
        lines = [line for line in file if line.startswith(b"pbs.event().job.") or not line.startswith(b"pbs.")]
    is_text = all(line.decode("utf-8", "ignore").encode("utf-8") == line for line in lines)
    return None if is_text or str is bytes else "its command, a variable or an option is not UTF-8 text"


def refuse_at_submission(event):
    obstacle = find_lost_text(event.job) or find_alteration(event.job)
    if obstacle:
        event.reject(REFUSAL % obstacle)


def refuse_on_host(event):
    """For a job that was queued before this hook came, and for what only its host can tell."""
    obstacle = find_raw_bytes() or find_alteration(event.job)
    if obstacle:
        event.job.delete()
        event.reject(REFUSAL % obstacle)


def launch(event):
    if os.access(GPUDEN, os.X_OK):
        start_through_gpuden(event)
    elif os.path.exists("/dev/nvidiactl") or os.path.exists("/dev/kfd"):
        take_host_offline(event)


event = pbs.event()
{pbs.QUEUEJOB: refuse_at_submission, pbs.EXECJOB_BEGIN: refuse_on_host, pbs.EXECJOB_LAUNCH: launch}[event.type](event)
event.accept()
)py";

constexpr std::string_view kFluxHook = R"lua(-- @SIGNATURE@
local function quote(text)
  return "'" .. text:gsub("'", "'\\''") .. "'"
end

-- Not as arguments, which every user can read. os.tmpname() makes a file that only its owner can.
local function write_script()
  local path = os.tmpname()
  local script = assert(io.open(path, "w"))
  local names = { CUDA_VISIBLE_DEVICES = true, ROCR_VISIBLE_DEVICES = true, FLUX_JOB_ID = true, FLUX_JOB_TMPDIR = true }
  for name in pairs(shell.getenv()) do
    names[name] = name:match("^[%w_]+$")
  end
  for name in pairs(names) do
    local value = task.getenv(name)
    if value and name:match("^[A-Z][%w_]*$") then
      script:write("export ", quote(name .. "=" .. value), "\n")
    end
  end
  script:write("'@GPUDEN@' site exec flux 2>/dev/null && echo done\n")
  assert(script:close())
  return path
end

local function narrow_task()
  local script = write_script()
  local output = io.popen("env -i /bin/sh " .. quote(script))
  local problem = "gpuden: cannot run @GPUDEN@"
  for line in output:lines() do
    local name, value = line:match("^export ([%w_]+)=(.*)$")
    if name then
      task.setenv(name, value)
    end
    if line:match("^unset ") then
      task.unsetenv(line:sub(7))
    end
    problem = line ~= "done" and (line:match("^print (.*)$") or problem) or nil
  end
  output:close()
  os.remove(script)
  if problem then
    shell.die(problem)
  end
end

plugin.register { name = "gpuden", handlers = { { topic = "task.init", fn = narrow_task } } }
)lua";

}  // namespace gpuden::site
