#pragma once

#include <functional>

#include "ledger/lease.hpp"

namespace gpuden::ledger {

// This user's that have begun.
std::vector<RunningJob> own_reservations();

// Hands the lease to a detached process, which ends on time or on SIGTERM, and then calls `afterwards`.
void hold_reservation(Lease lease, const RunningJob& reservation, const std::function<void()>& afterwards);

}  // namespace gpuden::ledger
