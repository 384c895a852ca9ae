#pragma once

#include "reserve/reserve.hpp"
#include "store/description.hpp"

namespace gpuden::reserve {

// Leaves a process that keeps the booking until `start`, and then turns it into a reservation. Throws if too
// few GPUs are vacant for that time.
void book(state::Observation host, run::JobSpec spec, time_t start, const ReserveHooks& hooks);
// After a reboot, for what is left of its time. False if nothing is.
bool book_again(const store::Description& booking, const run::Listener& listener);

}  // namespace gpuden::reserve
