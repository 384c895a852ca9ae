#pragma once

#include "hold/group.hpp"
#include "run/allotter.hpp"
#include "run/preparation.hpp"

namespace gpuden::run {

struct Patience {
  std::optional<sys::Duration> longest;
  Listener listener;
  std::function<void()> before_waiting;

  [[nodiscard]] sys::Deadline deadline() const {
    return longest ? sys::Deadline(sys::Clock::now() + *longest) : std::nullopt;
  }
};

// What the job would wait for. It takes nothing, and throws what the job would fail with before it queues.
ledger::WaitingJob check_job(const PreparedJob& job);

// Queues, and tells the listener why. Throws Busy when the patience runs out.
ledger::Lease wait_for_lease(Allotter& allotter, const Patience& patience);

// The same for a lease that several processes will share.
hold::Founding found_group(const state::Observation& seen, const plan::Request& request,
                           const Identity& identity, const Patience& patience);

}  // namespace gpuden::run
