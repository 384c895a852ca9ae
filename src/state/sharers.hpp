#pragma once

#include "policy/shares.hpp"
#include "state/host_status.hpp"

namespace gpuden::state {

std::vector<policy::Sharer> list_sharers(const HostStatus& host, GpuIndex gpu);
// Of its memory, by its sharers.
config::Bytes count_taken(const HostStatus& host, GpuIndex gpu);

}  // namespace gpuden::state
