#pragma once

#include "launch/channel.hpp"
#include "launch/job.hpp"
#include "ledger/lease.hpp"

namespace gpuden::launch {

// The life of the keeper: the job's parent, which holds the lease until the last of the job's processes has
// ended. It is a process apart from the one that the user started, so that killing that one changes nothing.
[[noreturn]] void keep(const Job& job, ledger::Lease& lease, Channel& front, pid_t front_pid);

}  // namespace gpuden::launch
