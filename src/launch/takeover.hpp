#pragma once

#include "launch/deposit.hpp"
#include "launch/supervisor.hpp"
#include "ledger/lease.hpp"

namespace gpuden::launch {

// What the front knows when its keeper is killed.
struct Legacy {
  Supervisor::Command command;
  std::optional<sys::Duration> extended_limit;
  std::size_t lease_size = 0;            // how many of the deposited descriptors are the lease's
  std::vector<sys::Process> bystanders;  // the front's children from before the job
};

// The job's processes have become the front's own, and it does the keeper's work from here on. `lease` has
// surrendered its descriptors.
Outcome take_over_from_keeper(const Job& job, ledger::Lease& lease, Deposit& deposit, const Legacy& legacy);

}  // namespace gpuden::launch
