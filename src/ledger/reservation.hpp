#pragma once

#include <functional>

#include "ledger/lease.hpp"

namespace gpuden::ledger {

// This user's, running or waiting.
std::vector<Record> own_reservations();

// Hands the lease to a detached process, which ends on time or on SIGTERM, and then calls `afterwards`.
void hold_reservation(Lease& lease, const Record& record, const std::function<void()>& afterwards);

}  // namespace gpuden::ledger
