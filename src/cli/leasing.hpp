#pragma once

#include "cli/allotter.hpp"
#include "ledger/group.hpp"

namespace gpuden::cli {

struct Patience {
  std::optional<sys::Duration> longest;
  bool quiet = false;
  std::function<void()> before_waiting;

  [[nodiscard]] sys::Deadline deadline() const {
    return longest ? sys::Deadline(sys::Clock::now() + *longest) : std::nullopt;
  }
};

// Queues, and tells the user why. Throws when the patience runs out.
ledger::Lease wait_for_lease(Situation& situation, Allotter& allotter, const Patience& patience);

// The same for a lease that several processes will share. `identity` has the program and the note.
ledger::Founding found_group(Situation& situation, const plan::Request& request, ledger::Record identity,
                             const Patience& patience);

}  // namespace gpuden::cli
