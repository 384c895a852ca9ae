#pragma once

#include "launch/idle_watch.hpp"
#include "ledger/lease.hpp"

namespace gpuden::launch {

struct ReservationHooks {
  LoadProbe probe;
  std::function<void(const std::string&)> warn;
  std::function<void(policy::IdleTime)> record_end;
};

// Holds the lease until its time is up, it is idle for too long, or SIGTERM comes. All signals must be
// blocked. It calls `settled` once that is sure.
void keep_reservation(ledger::Lease& lease, const ledger::RunningJob& reservation,
                      const ReservationHooks& hooks, const sys::Settled& settled);

}  // namespace gpuden::launch
