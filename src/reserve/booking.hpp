#pragma once

#include "reserve/reserve.hpp"

namespace gpuden::reserve {

// Leaves a process that keeps the booking until `start`, and then turns it into a reservation. Throws if too
// few GPUs are vacant for that time.
void book(state::Observation host, run::JobSpec spec, time_t start, const ReserveHooks& hooks);

}  // namespace gpuden::reserve
