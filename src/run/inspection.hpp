#pragma once

#include "plan/need.hpp"
#include "plan/request.hpp"
#include "state/observation.hpp"

namespace gpuden::run {

// Finds out enough about the offered GPUs to choose among them, from the driver: first about only those
// that the job would take, and if that is not enough about all. Returns those that it now knows.
std::vector<host::GpuIndex> inspect_offer(state::Observation& seen, const plan::Request& request,
                                          const plan::Need& need, const std::vector<host::GpuIndex>& offered);

}  // namespace gpuden::run
