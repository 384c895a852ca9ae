#pragma once

#include "hold/detach.hpp"
#include "hold/fd_backup.hpp"
#include "hold/time_limit.hpp"
#include "ledger/lease.hpp"
#include "run/allotter.hpp"
#include "sys/process.hpp"

namespace gpuden::reserve {

struct Keeping {
  sys::Time arrival;
  std::function<void(const std::string&)> warn;
  std::optional<sys::Process> followed;    // the lease ends with it
  const hold::FdBackup* backup = nullptr;  // which holds copies of the lease
  std::function<void(const ledger::ControlMessage&)> on_obeyed;
};

ledger::Reply obey(const ledger::ControlMessage& message, hold::TimeLimit& limit, const Keeping& keeping);

// Holds the lease until its time is up, it is idle for too long, it is cancelled, or the process that it
// follows ends. All signals must be blocked.
void keep_reservation(ledger::Lease& lease, const run::Allotter& allotter, const Keeping& keeping,
                      const hold::Settled& settled);

}  // namespace gpuden::reserve
