#pragma once

#include "hold/fd_backup.hpp"
#include "hold/idle_watch.hpp"
#include "ledger/lease.hpp"
#include "sys/process.hpp"

namespace gpuden::reserve {

struct ReservationHooks {
  hold::LoadProbe probe;
  std::function<void(const std::string&)> warn;
  std::function<void(policy::IdleTime)> record_end;
  std::optional<sys::Process> followed;    // the lease ends with it
  const hold::FdBackup* backup = nullptr;  // which holds copies of the lease
};

// Holds the lease until its time is up, it is idle for too long, it is cancelled, or the process that it
// follows ends. All signals must be blocked. It calls `settled` once that is sure.
void keep_reservation(ledger::Lease& lease, const ledger::RunningJob& reservation,
                      const ReservationHooks& hooks, const sys::Settled& settled);

}  // namespace gpuden::reserve
