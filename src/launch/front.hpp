#pragma once

#include "launch/job.hpp"
#include "ledger/lease.hpp"

namespace gpuden::launch {

// Runs the job to its end. The calling process, the front, stands in for the job towards the caller: it
// passes signals on, and stops when the job does. It gives up the lease and the caller's descriptors but
// stderr.
Outcome run(const Job& job, ledger::Lease lease);

}  // namespace gpuden::launch
