#pragma once

#include "host/host.hpp"

namespace gpuden::site {

// This host's `gpus` as the scheduler's configuration, with the steps that load it as comments if it can have
// any.
std::string make_inventory(std::string_view scheduler, const host::Host& host,
                           const std::vector<host::GpuIndex>& gpus, config::Bytes memory);

// A vnode file cannot hold comments: pbs_mom exits on reading one.
constexpr std::string_view kPbsInventorySteps =
    R"(To load this vnode file, saved as FILE. Once, on the server:
  qmgr -c 'create resource ngpus type=long,flag=nh'
  qmgr -c 'create resource gpu_id type=string,flag=h'
  add ngpus and gpu_id to `resources:` in sched_priv/sched_config, and send pbs_sched SIGHUP
On this host:
  pbs_mom -s insert gpuden FILE
  send pbs_mom SIGHUP)";

}  // namespace gpuden::site
