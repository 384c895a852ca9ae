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
import pbs

GPUDEN = "@GPUDEN@"


def short(host):
    return str(host).split("[")[0].split(".")[0].lower()


def vnodes_here(job):
    """NCPUS:NGPUS:GPU_ID for each. NGPUS is empty where the site does not count GPUs."""
    here = short(pbs.get_local_nodename())
    asked = "ngpus=" in str(job.Resource_List["select"])
    for chunk in job.exec_vnode.chunks:
        ncpus, ngpus = chunk.chunk_resources["ncpus"], chunk.chunk_resources["ngpus"]
        available = pbs.server().vnode(chunk.vnode_name).resources_available
        if here not in (short(chunk.vnode_name), short(available["host"])):
            continue
        if ngpus is None:
            ngpus = "" if asked or available["ngpus"] is None else 0
        try:
            gpu_id = available["gpu_id"]
        except Exception:  # the site has no such resource
            gpu_id = None
        yield "%s:%s:%s" % (ncpus or 0, ngpus, "" if gpu_id is None else str(gpu_id).replace(" ", ""))


event = pbs.event()
try:
    vnodes = list(vnodes_here(event.job))
except Exception as error:  # rejecting would end the job without a word to its owner
    pbs.logmsg(pbs.LOG_WARNING, "gpuden: cannot read the vnodes: %s" % error)
    vnodes = ["?"]
event.env["GPUDEN_PBS_VNODES"] = " ".join([str(event.job.id)] + vnodes).replace(",", "\\,")
event.argv = [GPUDEN, "site", "exec", "pbs", "--", event.progname] + list(event.argv)[1:]
event.progname = GPUDEN
event.accept()
)py";

constexpr std::string_view kFluxHook = R"lua(-- @SIGNATURE@
local function quote(text)
  return "'" .. text:gsub("'", "'\\''") .. "'"
end

local function narrow_task()
  local command = "env -i"
  local names = { CUDA_VISIBLE_DEVICES = true, ROCR_VISIBLE_DEVICES = true, FLUX_JOB_ID = true, FLUX_JOB_TMPDIR = true }
  for name in pairs(shell.getenv()) do
    names[name] = name:match("^[%w_]+$")
  end
  for name in pairs(names) do
    local value = task.getenv(name)
    if value and #value < 1024 and (name:match("^[A-Z]")) then
      command = command .. " " .. quote(name .. "=" .. value)
    end
  end
  local output = io.popen(command .. " '@GPUDEN@' site exec flux 2>/dev/null && echo done")
  local problem = "gpuden: cannot run @GPUDEN@"
  for line in output:lines() do
    local name, value = line:match("^export ([%w_]+)=(.*)$")
    if name then
      task.setenv(name, value)
    end
    problem = line ~= "done" and (line:match("^print (.*)$") or problem) or nil
  end
  output:close()
  if problem then
    shell.die(problem)
  end
end

plugin.register { name = "gpuden", handlers = { { topic = "task.init", fn = narrow_task } } }
)lua";

}  // namespace gpuden::site
