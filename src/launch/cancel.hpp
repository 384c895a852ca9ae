#pragma once

#include <csignal>
#include <string>

#include "sys/clock.hpp"
#include "sys/process.hpp"

namespace gpuden::launch {

// Tells a keeper that its job is being cancelled. A keeper that does not know it ignores it.
constexpr int kCancelNotice = SIGURG;

constexpr sys::Duration kGraceToEnd = std::chrono::seconds(10);

struct CancelTarget {
  std::string id;
  uid_t user = 0;
  bool is_reservation = false;
  std::optional<sys::Process> waiter;  // the process that queues, if it does
};

// Ends a job or a reservation, and returns once it has left the ledger. It needs nothing of the job's gpuden,
// which may be stopped, killed or of another release.
void cancel_job(const CancelTarget& target);

}  // namespace gpuden::launch
