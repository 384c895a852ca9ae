#pragma once

#include "hold/fd_backup.hpp"
#include "launch/supervisor.hpp"
#include "ledger/lease.hpp"

namespace gpuden::launch {

// What the front knows when its keeper is killed.
struct TakeoverState {
  Supervisor::Command command;
  std::optional<sys::Duration> extended_limit;
  std::size_t lease_size = 0;            // how many of the backed-up descriptors are the lease's
  std::vector<sys::Process> bystanders;  // the front's children from before the job
};

// The job's processes have become the front's own, and it does the keeper's work from here on. `lease` has
// surrendered its descriptors.
Outcome take_over_from_keeper(const Job& job, ledger::Lease& lease, hold::FdBackup& backup,
                              const TakeoverState& takeover);

}  // namespace gpuden::launch
