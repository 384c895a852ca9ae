#pragma once

#include "host/host.hpp"
#include "host/machine.hpp"
#include "sys/environment.hpp"

namespace gpuden::host {

Host survey(Machine& machine, const sys::Environment& environment);
// These cost several files for each GPU, so only a choice that depends on them asks.
void read_bridges(Machine& machine, Host& host);
void read_near_cpus(Machine& machine, Host& host, const std::vector<GpuIndex>& gpus);

}  // namespace gpuden::host
