#pragma once

#include "jobs/reserve.hpp"

namespace gpuden::jobs {

// Leaves a process that keeps the booking until `start`, and then turns it into a reservation. Throws if too
// few GPUs are vacant for that time.
void book(state::Observation host, JobSpec spec, time_t start, const ReserveHooks& hooks);

}  // namespace gpuden::jobs
