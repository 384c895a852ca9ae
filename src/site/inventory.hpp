#pragma once

#include "config/settings.hpp"
#include "host/host.hpp"

namespace gpuden::site {

// This host's `gpus` as the scheduler's configuration, with the steps that load it as comments if it can have
// any.
std::string make_inventory(std::string_view scheduler, const host::Host& host,
                           const std::vector<host::GpuIndex>& gpus, config::Bytes memory);

// A vnode file cannot hold comments: pbs_mom exits on reading one. So its steps are apart.
std::string pbs_inventory_steps(const host::Host& host, const std::vector<host::GpuIndex>& gpus);

}  // namespace gpuden::site
