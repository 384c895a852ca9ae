#pragma once

#include "hold/fd_backup.hpp"
#include "launch/channel.hpp"
#include "launch/job.hpp"
#include "ledger/lease.hpp"

namespace gpuden::launch {

// The keeper's ties to the process that the user started.
struct Front {
  pid_t pid = 0;
  Channel& channel;
  hold::FdBackup& backup;  // it gets the lease, the tether and the temp folder's lock, in that order
  int lifeline = -1;       // to be kept open
};

// The life of the keeper: the job's parent, which holds the lease until the last of the job's processes has
// ended. It is a process apart from the one that the user started, so that killing that one changes nothing.
[[noreturn]] void keep(const Job& job, ledger::Lease& lease, const Front& front);

}  // namespace gpuden::launch
