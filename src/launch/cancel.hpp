#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "ledger/record.hpp"
#include "sys/clock.hpp"
#include "sys/process.hpp"

namespace gpuden::launch {

// Tells a keeper that its job is being cancelled. A keeper that does not know it ignores it.
constexpr int kCancelNotice = SIGURG;

struct CancelTarget {
  std::string id;
  uid_t user = 0;
  bool is_reservation = false;
  std::optional<sys::Process> waiter;  // the process that queues, if it does
  sys::Duration grace = config::kUsualGrace;
};

// Ends jobs and reservations, all at once but in this order, and returns when they have left the ledger. It
// needs nothing of a job's gpuden, which may be stopped, killed or of another release.
void cancel_jobs(const std::vector<CancelTarget>& targets);

}  // namespace gpuden::launch
