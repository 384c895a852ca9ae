#pragma once

#include "history/timeline_reader.hpp"
#include "state/observation.hpp"

namespace gpuden::state {

// A lease as the history has it, up to now.
history::Entry to_entry(const ledger::RunningJob& job, const host::Host& host);

// Measures how much the caller has used lately.
class OwnUse {
 public:
  // From the history, and from those of the holders that are the caller's. It has the caller's weight in it.
  policy::RecentUse measure(const Observation& seen, const std::vector<ledger::Holder>& holders,
                            const sys::Chore& meanwhile);

 private:
  std::optional<history::TimelineReader> history_;
};

}  // namespace gpuden::state
