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
# An execjob_launch hook for Python 2.7 and 3. It tells gpuden the job's vnodes and starts the job through it.
import os

import pbs

GPUDEN = "@GPUDEN@"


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
    yield "select=" + resource(job.Resource_List, "select")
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
    reason = "gpuden: this host has GPUs, but no %s" % GPUDEN
    for name in event.vnode_list.keys():
        if short(name) == short(pbs.get_local_nodename()):
            event.vnode_list[name].state = pbs.ND_OFFLINE
            event.vnode_list[name].comment = reason
    event.job.rerun()
    event.reject(reason)


event = pbs.event()
if os.access(GPUDEN, os.X_OK):
    start_through_gpuden(event)
elif os.path.exists("/dev/nvidiactl") or os.path.exists("/dev/kfd"):
    take_host_offline(event)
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
