#pragma once

#include "ledger/lease.hpp"
#include "run/allotter.hpp"
#include "run/events.hpp"

// What the guard, or else the user's own systemd, does for a job once it has its lease.
namespace gpuden::run {

// A process that stays behind in the login session. Once that is empty, logind stops the user's systemd and
// its scopes.
using Anchor = std::unique_ptr<sys::AskedChild>;

// Moves this process to the job's scope, with its GPUs and its memory limit. Throws if the guard keeps the
// GPUs closed, and tells the listener of anything else that could not be applied.
[[nodiscard]] Anchor confine_job(const Allotter& allotter, const plan::Request& request,
                                 const ledger::Lease& lease, const Listener& listener);
// Under the guard, opens the lease's GPUs to its user's processes outside any job.
void open_to_owner(const Allotter& allotter, const ledger::Lease& lease);
}  // namespace gpuden::run
